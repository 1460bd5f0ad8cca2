"""The claims and figures of Yang (2014)."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.experiments import statistics
from fewstep.experiments.figures import View, curves_figure, sensitivity_figure
from fewstep.experiments.gallery import Gallery, Plate
from fewstep.experiments.reproductions.claims import Cases, Check, Claim, majority, pooled, ratio
from fewstep.experiments.results import Results
from fewstep.experiments.scores import Scores

SOURCE = """Yang (2014) puts recursive and incremental least-squares critics into an actor-critic,
as Cheng, Feng and Wang (2013) did first. These runs use its settings on its pendulum as printed,
which starts upright and has no noise, so that doing nothing balances it for ever; on the noisy
pendulum of Lagoudakis and Parr (2003), from which it comes; and on the standard mountain car, for
which it gives no set-up. Its figures were not available, so its words are what is checked.
iLSTD's step is capped, since the printed schedule turns unstable."""
MEASURE = """An agent's performance is the steps for which its Gibbs policy balances, averaged over
training. That is the policy that the paper learns, and its ten tests from one start without noise
differ only if actions are drawn from it. Each verdict is on the paper's own task. The noisy
pendulum shows whether the claim carries over. The greedy policy says little on the printed
pendulum, where preferring 0 N at the start, however slightly, balances for ever."""
ASIDES = "The same claims, judged by the greedy policy"

_PENDULUMS, _CAR = ("printed pendulum", "noisy pendulum"), "mountain car"
_TD, _RLSTD, _GREEDY, _RANDOM = "AC-TD", "AC-RLSTD", "AC-iLSTD-greedy", "AC-iLSTD-random"
_CRITICS, _LAMBDAS, _RHOS = (_TD, _RLSTD, _GREEDY, _RANDOM), (0.2, 0.5, 0.8, 1), (0.1, 0.5, 500)
_ALIKE = (1 / 1.05, 1.05)
_FOR_LONGER = {task: f"{task}, AC-TD for longer" for task in _PENDULUMS}


def claims(results: Results) -> list[Claim]:
    car = [
        ratio(_CAR, f"ρ = {rho} against 500", _cost(results, 500) / _cost(results, rho))
        for rho in _RHOS[:2]
    ]
    reading = "ρ = 0.1 and 0.5 each take fewer steps an episode than 500, averaged over training."
    small_rho = Claim("On the mountain car a small ρ is better.", reading, car)
    return [*_pendulum_claims(results, "training_length"), small_rho]


def asides(results: Results) -> list[Claim]:
    return _pendulum_claims(results, "length")


def _cost(results: Results, rho: float) -> Floats:
    return -results.cell(_CAR, _with_rho(rho)).average


def _at(critic: str, lam: float) -> str:
    return f"{critic} (lam={lam})"


def _with_rho(rho: float) -> str:
    return f"{_RLSTD} (rho={rho})"


def _pendulum_claims(results: Results, column: str) -> list[Claim]:
    def lead(task: str, agent: str, rival: str) -> Floats:
        ours, theirs = (results.cell(task, a).filled(column)[:, 1:].mean(1) for a in (agent, rival))
        return np.asarray(ours / theirs)

    def beat(pairs: list[tuple[str, str]], **bounds: tuple[float, float]) -> list[Check]:
        return [
            ratio(task, f"{a} against {b}", lead(task, a, b), **bounds)
            for task in _PENDULUMS
            for a, b in pairs
        ]

    def beat_below_one(pairs: list[tuple[str, str]]) -> list[Check]:
        checks = []
        for task, (a, b) in itertools.product(_PENDULUMS, pairs):
            cases: Cases = {
                (f"λ = {lam}",): lead(task, _at(a, lam), _at(b, lam)) for lam in _LAMBDAS[:3]
            }
            checks += pooled(task, f"{a} against {b}", cases)
        return checks

    order = [(_RLSTD, _GREEDY), (_RLSTD, _RANDOM), (_RLSTD, _TD), (_GREEDY, _TD), (_RANDOM, _TD)]
    unstable = [
        majority(task, f"λ = {lam}", _unstable(results.cell(longer, _at(_TD, lam)), column))
        for task, longer in _FOR_LONGER.items()
        for lam in _LAMBDAS
    ]
    claim = functools.partial(Claim, apart=_PENDULUMS[1:])
    return [
        claim(
            "AC-RLSTD beats AC-iLSTD, and both beat AC-TD, for 0 < λ < 1.",
            "Each of those pairs, with either selection in iLSTD, over λ = 0.2, 0.5 and 0.8.",
            beat_below_one(order),
        ),
        claim(
            "The least-squares agents improve as λ grows. At λ = 1, RLSTD and greedy iLSTD dip, "
            "and random iLSTD leads.",
            "Each is better at λ = 0.8 than at 0.2. RLSTD and greedy iLSTD are better at 0.8 than "
            "at 1, where random iLSTD beats both.",
            beat(
                [(_at(critic, 0.8), _at(critic, 0.2)) for critic in _CRITICS[1:]]
                + [(_at(critic, 0.8), _at(critic, 1)) for critic in (_RLSTD, _GREEDY)]
                + [(_at(_RANDOM, 1), _at(critic, 1)) for critic in (_RLSTD, _GREEDY)]
            ),
        ),
        claim(
            "Below λ = 1, greedy selection beats random selection in iLSTD.",
            "Over λ = 0.2, 0.5 and 0.8.",
            beat_below_one([(_GREEDY, _RANDOM)]),
        ),
        claim(
            "AC-TD is unstable at every λ.",
            "Most runs diverge, or at some checkpoint fall below half of their best so far. AC-TD "
            "gets 500,000 steps for this, since it has little to lose before it has learned.",
            unstable,
        ),
        claim(
            "On the pendulum ρ = 500 beats 0.1 and 0.5, and behaves like AC-LSTD.",
            "At λ = 0.8. AC-LSTD has no ridge, and to behave like it is to perform within 5%.",
            beat([(_with_rho(500), _with_rho(rho)) for rho in _RHOS[:2]])
            + beat([(_with_rho(500), "AC-LSTD")], between=_ALIKE),
        ),
    ]


def _unstable(scores: Scores, column: str) -> Flags:
    curve = scores.filled(column)[:, 1:]
    return scores.failed | (curve < np.maximum.accumulate(curve, axis=1) / 2).any(axis=1)


def gallery(results: Results) -> Gallery:
    rhos = {f"ρ = {rho}": results.cell(_CAR, _with_rho(rho)) for rho in _RHOS}
    car = curves_figure({_CAR: rhos}, _view("training_return", "return in training"))
    return {
        "": [_by_lambda(results)],
        **{task: [*_pendulum_plates(results, task)] for task in _PENDULUMS},
        **{longer: [_td_plate(results, longer)] for longer in _FOR_LONGER.values()},
        _CAR: [Plate("mountain-car", car, "AC-RLSTD at λ = 0.8: the mean of the runs.")],
    }


def _view(column: str, name: str, scale: str = "linear") -> View:
    return View(name, lambda scores: scores.filled(column), statistics.mean, scale)


def _pendulum_plates(results: Results, task: str) -> Iterator[Plate]:
    critics = {
        f"λ = {lam}": {critic: results.cell(task, _at(critic, lam)) for critic in _CRITICS}
        for lam in _LAMBDAS
    }
    rhos = {f"AC-RLSTD, ρ = {rho}": results.cell(task, _with_rho(rho)) for rho in _RHOS}
    rhos["AC-LSTD"] = results.cell(task, "AC-LSTD")
    scale, name = "log" if task == _PENDULUMS[0] else "linear", task.split()[0]
    returns = _view("discounted_return", "discounted return, greedy")
    drawn = _view("training_length", "steps balanced, Gibbs", scale)
    greedy = _view("length", "steps balanced, greedy", scale)
    for number, view, caption in [
        ("3", returns, "the greedy policy's discounted return in tests"),
        ("4", drawn, "the steps for which the Gibbs policy balances"),
        ("4-greedy", greedy, "the steps for which the greedy policy balances"),
    ]:
        text = f"After the paper's figure {number[0]}: {caption}. A line is the mean of the runs."
        yield Plate(f"{name}-figure-{number}", curves_figure(critics, view, columns=2), text)
    for letter, view in zip("ab", (returns, drawn), strict=True):
        text = f"After the paper's figure 5{letter}, at λ = 0.8. Lines may coincide."
        yield Plate(f"{name}-figure-5{letter}", curves_figure({task: rhos}, view), text)


def _td_plate(results: Results, task: str) -> Plate:
    lines = {f"λ = {lam}": results.cell(task, _at(_TD, lam)) for lam in _LAMBDAS}
    figure = curves_figure({task: lines}, _view("training_length", "steps balanced, Gibbs"))
    return Plate(f"{task.split()[0]}-ac-td", figure, "A line is the mean of the runs.")


def _by_lambda(results: Results) -> Plate:
    panels: dict[str, dict[str, list[tuple[float, Floats]]]] = {task: {} for task in _PENDULUMS}
    for task, critic in itertools.product(_PENDULUMS, _CRITICS):
        panels[task][critic] = [
            (lam, results.cell(task, _at(critic, lam)).average) for lam in _LAMBDAS
        ]
    figure = sensitivity_figure(panels, "λ", "steps balanced, averaged over training")
    return Plate("critics-by-lambda", figure, "Every critic at every λ: the mean of the runs.")
