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
ASIDES = "Beyond the paper: which type helps, and is it just the extra updates?"

_LEARNERS = ("q-learning", "q-lambda", "sarsa", "sarsa-lambda")
_PLAIN, _FITTED, _TYPES = "none", "type-2, fitted", ("type-1", "type-2")
_SCHEMES = {learner: [_PLAIN, *_TYPES, "random", "all"] for learner in _LEARNERS} | {
    # Fitted values are slow, so only the two learners that differ most get them.
    learner: [_PLAIN, *_TYPES, "random", "all", _FITTED]
    for learner in _LEARNERS[::3]
}
_GRIDS = {side: f"{side}x{side} grid" for side in (5, 10, 20)}
_FEW, _MANY = "reservoir, 50 years", "reservoir, 3,000 years"
_TASKS = {"grids": [*_GRIDS.values()], _FEW: [_FEW], _MANY: [_MANY]}


def claims(results: Results) -> list[Claim]:
    def gain(tasks: Sequence[str], learner: str) -> Floats:
        return _pooled([_gain(results, tasks, learner, scheme, _PLAIN) for scheme in _TYPES])

    def larger(task: str, there: str, here: str) -> list[Check]:
        return [ratio(task, one, gain([there], one) / gain([here], one)) for one in _LEARNERS]

    return [
        Claim(
            "Opposition speeds up each of Q-learning, Q(λ), Sarsa and Sarsa(λ).",
            "The gain over the plain learner, with the paper's two types pooled.",
            [ratio(name, one, gain(on, one)) for name, on in _TASKS.items() for one in _LEARNERS],
        ),
        Claim(
            "The gain is larger when observations are few.",
            "On the reservoir, that gain after 50 years over the same after 3,000.",
            larger("reservoir", _FEW, _MANY),
        ),
        Claim(
            "The gain is larger when states are many.",
            "That gain on the 20x20 grid over the same on the 5x5 one.",
            larger("grids", _GRIDS[20], _GRIDS[5]),
        ),
        Claim(
            "Type-II opposites suit such problems better than type-I.",
            "Type-2 gains over type-1.",
            _beats(results, "type-2", "type-1"),
        ),
        Claim(
            "Finding opposites by function approximation speeds up learning.",
            "The gain of fitted values over the table's, under type-2, in Q-learning and Sarsa(λ).",
            _beats(results, _FITTED, "type-2"),
        ),
    ]


def asides(results: Results) -> list[Claim]:
    return [
        Claim(text, f"The gain of {scheme} over {rival}.", _beats(results, scheme, rival))
        for text, scheme, rival in [
            ("Type-1 alone speeds up each learner.", "type-1", _PLAIN),
            ("Type-2 alone speeds up each learner.", "type-2", _PLAIN),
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


def _pooled(gains: Sequence[Floats]) -> Floats:
    return np.asarray(np.exp(np.log(gains).mean(axis=0)))


def _gain(results: Results, tasks: Sequence[str], learner: str, scheme: str, rival: str) -> Floats:
    return _pooled(
        [_cost(results, t, learner, rival) / _cost(results, t, learner, scheme) for t in tasks]
    )


def _beats(results: Results, scheme: str, rival: str) -> list[Check]:
    return [
        ratio(name, learner, _gain(results, tasks, learner, scheme, rival))
        for name, tasks in _TASKS.items()
        for learner in _LEARNERS
        if scheme in _SCHEMES[learner]
    ]


def gallery(results: Results) -> Gallery:
    sizes = {
        learner: {
            scheme: [(side, _cost(results, grid, learner, scheme)) for side, grid in _GRIDS.items()]
            for scheme in _SCHEMES[learner]
        }
        for learner in _LEARNERS
    }
    steps = sensitivity_figure(sizes, "side of the grid", "real steps to a shortest path", "log")
    plates = {"": [Plate("grids", steps, "The mean of the runs, with each step size tuned.")]}
    view = View("cost over the optimum", _over_optimum(), scale="log", level=1.0)
    for task, name in ((_FEW, "50"), (_MANY, "3000")):
        panels = {
            learner: {
                scheme: _scores(results, task, learner, scheme) for scheme in _SCHEMES[learner]
            }
            for learner in _LEARNERS
        }
        caption = "The interquartile mean, with step sizes tuned for the end. A step is a month."
        plates[task] = [Plate(f"reservoir-{name}-years", curves_figure(panels, view, 2), caption)]
    return plates


def _over_optimum() -> Callable[[Scores], Floats]:
    env = Reservoir()
    best = policy_value(env, solve(env, gamma=0.9999), gamma=1, steps=env.max_steps).start_value
    return lambda scores: scores.score / best
