"""The learned rule: the library's replay learner, or any of its agents by name.

The rule that heeds a forecast, and the stages, both follow from it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewstep.agents import agent
from fewstep.agents.names import AGENTS
from fewstep.agents.replay import Replay
from fewstep.agents.td.settings import TDControl
from fewstep.core.arrays import Floats
from fewstep.core.settings import call_with, one_of, whole
from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.rules.base import Informed, Rule, Tabulated, Training
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import Curves, part_of
from fewstep.reservoir.stage_search import StageSearch
from fewstep.reservoir.stages import Stages
from fewstep.reservoir.study_settings import Learner
from fewstep.reservoir.synthetic import synthetic_months
from fewstep.schedules import Harmonic
lazy from fewstep.reservoir.rules.environment import RecordedYears
lazy from fewstep.training.api import train

_TD_CONTROL = [name for name, named in AGENTS.items() if isinstance(named.make(), TDControl)]
_LEAST_SQUARES_CRITICS = ("ac-lstd", "ac-rlstd", "ac-ilstd")
_TUNING_YEARS, _TRIALS = 1_000, 400
_CHEAP_STEPS, _COSTLY_STEPS = 5_000_000, 200_000


def replay_of(learner: Learner) -> Replay:
    """Return the replay settings, which also fix what every rival is told about past inflow."""
    if one_of("learner", learner.name, ["replay", *AGENTS]) != "replay":
        return Replay()
    return call_with(Replay, "learner", learner.others)


def fit_learned(training: Training, learner: Learner, seed: int) -> Rule:
    if learner.name == "replay":
        return training.solve(training.tuned)
    steps, settings = _with_defaults(learner)
    env = RecordedYears(training)
    run = train(env, agent(learner.name, **settings), steps=steps, seed=seed, progress=False)
    actions = np.reshape([run.policy(state) for state in range(np.prod(env.shape))], (SEASONS, -1))
    releases = np.take_along_axis(env.releases[:SEASONS], actions, axis=1)
    return _ByClass(env, releases.reshape(-1, len(env.storages)))


def _with_defaults(learner: Learner) -> tuple[int, dict[str, Any]]:
    """Return the steps and the agent's settings. The defaults take a few seconds."""
    settings, steps = dict(learner.others), _CHEAP_STEPS
    if learner.name in _TD_CONTROL:
        settings.setdefault("opposition", "all")
    elif learner.name in _LEAST_SQUARES_CRITICS:
        settings.setdefault("features", "fourier")  # A weight for every state would be too many.
    if settings.get("opposition") == "all" or learner.name not in (*_TD_CONTROL, "ac-td"):
        steps = _COSTLY_STEPS
    steps = whole("steps", settings.pop("steps", steps))
    if learner.name in _TD_CONTROL:
        settings.setdefault("alpha", Harmonic(0.5, steps / 30))
    return steps, settings


@dataclass(frozen=True)
class _ByClass:
    env: RecordedYears
    releases: Floats

    def curves(self, known: Contexts) -> Curves:
        return Curves(self.env.storages[None, :], self.releases[self.env.groups(known)])


def fit_informed(training: Training, record: Floats, signals: Floats) -> Informed | None:
    """Return the rule that heeds the forecast, unless the training years show it to be of no use.

    ``record`` and ``signals`` are those that it will be run on.
    """
    predictor, inflow = training.predictor, training.months.inflow
    if predictor is None or training.signals is None or not predictor.is_useful:
        return None
    problem = training.simulator.problem(training.months, training.inflow_known)
    policy = training.replay.fit_informed(
        problem, inflow, training.first_month, predictor, training.signals
    )
    return Informed(Tabulated(policy), predictor, signals, np.append(np.nan, record))


def fit_stages(training: Training, learned: Rule | Stages, seed: int) -> Stages:
    """Tune the stages on synthetic years, which are not those of the stress test."""
    simulator = training.simulator
    years = synthetic_months(training.months, _TUNING_YEARS, seed + 1)
    works, ahead, targets = simulator.works, part_of(years, 1), training.targets(simulator)
    full = np.array([simulator.full(month) for month in range(SEASONS)])
    run = training.operate(learned, years, 1, full[ahead.period[0]])

    def penalty(stages: Stages) -> float:
        zones = stages.zones(works, simulator.calendar, targets)
        return float(simulator.run_zones(ahead, zones, run["storage"][0])["penalty"].sum())

    cut, wanted = run["deficit"], targets[ahead.period]
    if not works.demand.any():
        cut = 1 - np.divide(run["release"], wanted, out=np.ones_like(wanted), where=wanted > 0)
    search = StageSearch(penalty, works.dead, full, 1, np.ones(1), works.smallest_cut, _TRIALS)
    return search.fit(ahead.period, run["storage"], cut)
