"""The claims of Mahootchi, Tizhoosh and Ponnambalam (2014), and figures that bear on them."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from fewstep.core.arrays import Floats
from fewstep.envs import Reservoir
from fewstep.experiments.figures import View, curves_figure, sensitivity_figure
from fewstep.experiments.gallery import Gallery, Plate
from fewstep.experiments.reproductions.claims import Cases, Check, Claim, pooled
from fewstep.experiments.results import Results
from fewstep.experiments.scores import Scores, measured
from fewstep.planning.solving import solve

SOURCE = """Mahootchi, Tizhoosh and Ponnambalam (2014) also update the opposites of each state and
action that a learner tries. Only the paper's opening was available, so the algorithms are a
reconstruction and the tasks are ours: open grids, and a synthetic reservoir. The verdicts are on
that reconstruction. The scheme "random" is a control with as many extra updates, and "all", which
updates every pair that a step tells about, goes beyond the paper."""
MEASURE = """A gain is a ratio of costs, seed by seed. On a grid the cost is the real steps until
the greedy path is a shortest one, or all the run's steps if it never is. On the reservoir it is
what the learned rule loses in shortfalls, after 50 years and after 1,000. Every agent's step size
was tuned for each task, on other seeds."""
ASIDES = "Beyond the paper: which type helps, and is it just the extra updates?"

_LEARNERS = ("q-learning", "q-lambda", "sarsa", "sarsa-lambda")
_FITTING = ("q-learning", "sarsa-lambda")  # Fitted values are slow, and these two differ most.
_PLAIN, _FITTED, _TYPES = "none", "type-2, fitted", ("type-1", "type-2")
_SCHEMES = (_PLAIN, *_TYPES, "random", _FITTED, "all")
_GRIDS = {side: f"{side}x{side} grid" for side in (6, 10, 20)}
_FEW, _SOME, _MANY = (f"reservoir, {years:,} years" for years in (50, 1_000, 100_000))
_PAPERS_TASKS = {"grids": [*_GRIDS.values()], "reservoir": [_FEW, _SOME]}
_TASKS = {"grids": [*_GRIDS.values()], _FEW: [_FEW], _SOME: [_SOME]}
_TWO_READINGS = """The paper does not say whether a gain is a ratio of costs or the cost saved, so
there is a verdict only if the two agree."""


def claims(results: Results) -> list[Claim]:
    def gain(task: str, learner: str, scheme: str) -> Floats:
        return _gain(results, task, learner, scheme, _PLAIN)

    def saving(task: str, learner: str, scheme: str) -> Floats:
        return _cost(results, task, learner, _PLAIN) - _cost(results, task, learner, scheme)

    def larger(settings: Mapping[str, tuple[str, str]], than: str) -> list[Check]:
        """Each of the ``settings`` is a task and a learner."""
        ratios: dict[tuple[str, ...], Floats] = {}
        savings: dict[tuple[str, ...], Floats] = {}
        for (name, (task, one)), kind in itertools.product(settings.items(), _TYPES):
            ratios[name, kind] = gain(task, one, kind) / gain(than, one, kind)
            savings[name, kind] = saving(task, one, kind) - saving(than, one, kind)
        return [
            *pooled("as a ratio", "all cases", ratios),
            *pooled("as a saving", "all cases", savings, ratios=False),
        ]

    def speeds_up(learner: str, name: str, tasks: Sequence[str]) -> list[Check]:
        cases: Cases = {(kind, t): gain(t, learner, kind) for kind in _TYPES for t in tasks}
        return pooled(name, learner, cases)

    return [
        Claim(
            "Opposition speeds up each of Q-learning, Q(λ), Sarsa and Sarsa(λ).",
            "Each learner's gain over its plain form, over the paper's two types of opposite.",
            [
                check
                for name, tasks in _PAPERS_TASKS.items()
                for learner in _LEARNERS
                for check in speeds_up(learner, name, tasks)
            ],
        ),
        Claim(
            "The gain is larger when observations are few.",
            "Q-learning's gain on the reservoir after 50 and 1,000 years, against 100,000. "
            + _TWO_READINGS,
            larger({task: (task, _LEARNERS[0]) for task in (_FEW, _SOME)}, than=_MANY),
            ambiguous=True,
        ),
        Claim(
            "The gain is larger when states are many.",
            f"The gain on the 20x20 grid, against the 6x6 one. {_TWO_READINGS}",
            larger({one: (_GRIDS[20], one) for one in _LEARNERS}, than=_GRIDS[6]),
            ambiguous=True,
        ),
        Claim(
            "Type-II opposites suit such problems better than type-I.",
            "The gain of type-2 over type-1.",
            _beats(results, "type-2", "type-1", _PAPERS_TASKS),
        ),
        Claim(
            "Finding opposites by function approximation speeds up learning.",
            "The gain of fitted values over the table's, under type-2, in Q-learning and Sarsa(λ).",
            _beats(results, _FITTED, "type-2", _PAPERS_TASKS),
        ),
    ]


def asides(results: Results) -> list[Claim]:
    return [
        Claim(text, f"The gain of {scheme} over {rival}.", _beats(results, scheme, rival, _TASKS))
        for text, scheme, rival in [
            ("Type-1 alone speeds up learning.", "type-1", _PLAIN),
            ("Type-2 alone speeds up learning.", "type-2", _PLAIN),
            ("Random extra updates speed up learning too.", "random", _PLAIN),
            ("Type-1 opposites beat as many random pairs.", "type-1", "random"),
            ("Type-2 opposites beat as many random pairs.", "type-2", "random"),
            ("Updating all pairs beats type-1.", "all", "type-1"),
        ]
    ]


def _schemes(task: str, learner: str) -> list[str]:
    """Those that the study runs."""
    left_out = {_FITTED: learner not in _FITTING, "all": task == _SOME}
    return [scheme for scheme in _SCHEMES if not left_out.get(scheme)]


def _scores(results: Results, task: str, learner: str, scheme: str) -> Scores:
    spelled = scheme if scheme == _FITTED else f"opposition={scheme}"
    return results.cell(task, f"{learner} ({spelled})")


def _cost(results: Results, task: str, learner: str, scheme: str) -> Floats:
    scores = _scores(results, task, learner, scheme)
    if task not in _GRIDS.values():
        return -scores.final
    return np.maximum(measured([scores], "steps_to_threshold").ravel(), 1.0)


def _gain(results: Results, task: str, learner: str, scheme: str, rival: str) -> Floats:
    return _cost(results, task, learner, rival) / _cost(results, task, learner, scheme)


def _beats(
    results: Results, scheme: str, rival: str, groups: Mapping[str, Sequence[str]]
) -> list[Check]:
    checks = []
    for name, tasks in groups.items():
        cases: Cases = {
            (learner, task): _gain(results, task, learner, scheme, rival)
            for learner, task in itertools.product(_LEARNERS, tasks)
            if scheme in _schemes(task, learner)
        }
        if cases:
            checks += pooled(name, "all learners", cases)
    return checks


def gallery(results: Results) -> Gallery:
    def by_side(measure: Callable[[str, str, str], Floats], what: str, *skipped: str) -> Figure:
        panels = {
            learner: {
                scheme: [(side, measure(grid, learner, scheme)) for side, grid in _GRIDS.items()]
                for scheme in _schemes(_GRIDS[6], learner)
                if scheme not in skipped
            }
            for learner in _LEARNERS
        }
        return sensitivity_figure(panels, "side of the grid", what, "log")

    steps = by_side(functools.partial(_cost, results), "real steps to a shortest path")
    gains = by_side(
        lambda grid, learner, scheme: _gain(results, grid, learner, scheme, _PLAIN),
        "times fewer steps than with none",
        "all",
    )
    plates = {
        "": [
            Plate("grids", steps, "The geometric mean of the runs, with each step size tuned."),
            Plate("grid-gains", gains, 'The same as gains, without "all".'),
        ]
    }
    view = View("cost over the optimum", _over_optimum(), scale="log", level=1.0)
    caption = "The interquartile mean, with step sizes tuned for the end. A step is a month."
    for task, name in ((_FEW, "50"), (_SOME, "1000")):
        panels = {
            learner: {s: _scores(results, task, learner, s) for s in _schemes(task, learner)}
            for learner in _LEARNERS
        }
        plates[task] = [Plate(f"reservoir-{name}-years", curves_figure(panels, view, 2), caption)]
    lines = {scheme: _scores(results, _MANY, _LEARNERS[0], scheme) for scheme in (_PLAIN, *_TYPES)}
    figure = curves_figure({_LEARNERS[0]: lines}, view)
    return plates | {_MANY: [Plate("reservoir-100000-years", figure, caption)]}


def _over_optimum() -> Callable[[Scores], Floats]:
    env = Reservoir()
    best = solve(env, gamma=1, steps=env.max_steps).start_value
    return lambda scores: scores.score / best
