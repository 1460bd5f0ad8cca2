"""The claims of Mahootchi, Tizhoosh and Ponnambalam (2014), and figures that bear on them."""

from collections.abc import Callable, Sequence

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.envs import Reservoir
from fewstep.experiments.figures import View, curves_figure, sensitivity_figure
from fewstep.experiments.gallery import Gallery, Plate
from fewstep.experiments.reproductions.claims import Check, Claim, ratio
from fewstep.experiments.results import Results
from fewstep.experiments.scores import Scores, measured
from fewstep.planning import policy_value, solve

SOURCE = """Mahootchi, Tizhoosh and Ponnambalam (2014) also update the opposites of each state and
action that a learner tries. Only the paper's opening was available, so the algorithms are a
reconstruction and the tasks are ours: open grids, and a synthetic reservoir. The verdicts are on
that reconstruction. The scheme "random" is a control with as many extra updates, and "all", which
updates every pair that a step tells about, goes beyond the paper."""
MEASURE = """A gain is a ratio of costs, seed by seed. On a grid the cost is the real steps until
the greedy path is a shortest one, and the three sizes are pooled. On the reservoir it is what the
learned rule loses in shortfalls. Every agent's step size was tuned for each task, on other
seeds."""
ASIDES = "Beyond the paper: is it the opposites, or just the extra updates?"

_LEARNERS = ("q-learning", "q-lambda", "sarsa", "sarsa-lambda")
_PLAIN, _FITTED, _TYPES = "none", "type-2, fitted", ("type-1", "type-2")
_SCHEMES = (_PLAIN, *_TYPES, _FITTED, "random", "all")
_GRIDS = {side: f"{side}x{side} grid" for side in (5, 10, 20)}
_FEW, _MANY = "reservoir, 50 years", "reservoir, 3,000 years"
_TASKS = {"grids": [*_GRIDS.values()], _FEW: [_FEW], _MANY: [_MANY]}


def claims(results: Results) -> list[Claim]:
    def larger(task: str, there: str, here: str) -> list[Check]:
        return [
            ratio(
                task,
                f"{learner}, {scheme}",
                _gain(results, [there], learner, scheme) / _gain(results, [here], learner, scheme),
            )
            for learner in _LEARNERS
            for scheme in _TYPES
        ]

    return [
        Claim(
            "Opposition speeds up each of Q-learning, Q(λ), Sarsa and Sarsa(λ).",
            "Type-1 and type-2 each gain over the plain learner.",
            _beats(results, _TYPES, _PLAIN),
        ),
        Claim(
            "The gain is larger when observations are few.",
            "On the reservoir, the gain after 50 years over the gain after 3,000.",
            larger("reservoir", _FEW, _MANY),
        ),
        Claim(
            "The gain is larger when states are many.",
            "The gain on the 20x20 grid over the gain on the 5x5 one.",
            larger("grids", _GRIDS[20], _GRIDS[5]),
        ),
        Claim(
            "Type-II opposites suit such problems better than type-I.",
            "Type-2 gains over type-1.",
            _beats(results, ["type-2"], "type-1"),
        ),
        Claim(
            "Finding opposites by function approximation speeds up learning.",
            "Type-2 with fitted values gains over type-2 with the table's.",
            _beats(results, [_FITTED], "type-2"),
        ),
    ]


def asides(results: Results) -> list[Claim]:
    return [
        Claim(text, f"{scheme.capitalize()} gains over {rival}.", _beats(results, [scheme], rival))
        for text, scheme, rival in [
            ("Random extra updates speed up each learner too.", "random", _PLAIN),
            ("Type-1 opposites beat as many random pairs.", "type-1", "random"),
            ("Type-2 opposites beat as many random pairs.", "type-2", "random"),
            ("Updating all pairs beats type-1.", "all", "type-1"),
        ]
    ]


def _scores(results: Results, task: str, learner: str, scheme: str) -> Scores:
    spelled = scheme if scheme == _FITTED else f"opposition={scheme}"
    return results.cell(task, f"{learner} ({spelled})")


def _cost(results: Results, task: str, learner: str, scheme: str) -> Floats:
    scores = _scores(results, task, learner, scheme)
    if task in (_FEW, _MANY):
        return -scores.final
    return np.maximum(measured([scores], "steps_to_threshold").ravel(), 1.0)


def _gain(
    results: Results, tasks: Sequence[str], learner: str, scheme: str, rival: str = _PLAIN
) -> Floats:
    gains = [_cost(results, t, learner, rival) / _cost(results, t, learner, scheme) for t in tasks]
    return np.asarray(np.exp(np.log(gains).mean(axis=0)))


def _beats(results: Results, schemes: Sequence[str], rival: str) -> list[Check]:
    return [
        ratio(name, f"{learner}, {scheme}", _gain(results, tasks, learner, scheme, rival))
        for name, tasks in _TASKS.items()
        for learner in _LEARNERS
        for scheme in schemes
    ]


def gallery(results: Results) -> Gallery:
    sizes = {
        learner: {
            scheme: [(side, _cost(results, grid, learner, scheme)) for side, grid in _GRIDS.items()]
            for scheme in _SCHEMES
        }
        for learner in _LEARNERS
    }
    steps = sensitivity_figure(sizes, "side of the grid", "real steps to a shortest path", "log")
    plates = {"": [Plate("grids", steps, "The mean of the runs, with each step size tuned.")]}
    view = View("cost over the optimum", _over_optimum(), scale="log", level=1.0)
    for task, name in ((_FEW, "50"), (_MANY, "3000")):
        panels = {
            learner: {scheme: _scores(results, task, learner, scheme) for scheme in _SCHEMES}
            for learner in _LEARNERS
        }
        caption = "The interquartile mean, with step sizes tuned for the end. A step is a month."
        plates[task] = [Plate(f"reservoir-{name}-years", curves_figure(panels, view, 2), caption)]
    return plates


def _over_optimum() -> Callable[[Scores], Floats]:
    env = Reservoir()
    best = policy_value(env, solve(env, gamma=0.9999), gamma=1, steps=env.max_steps).start_value
    return lambda scores: scores.score / best
