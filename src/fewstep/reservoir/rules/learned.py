"""The learned rule: the library's replay learner, or any of its agents by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewstep.agents import agent
from fewstep.agents.names import AGENTS
from fewstep.agents.replay import Replay
from fewstep.core.arrays import Floats
from fewstep.core.settings import call_with, one_of, whole
from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.rules.base import Rule, Training
from fewstep.reservoir.rules.environment import RecordedYears
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import Curves
from fewstep.reservoir.study_settings import Learner
from fewstep.schedules import Harmonic
from fewstep.training.api import train

_TD_CONTROL = ("q-learning", "sarsa", "q-lambda", "sarsa-lambda")
_LEAST_SQUARES_CRITICS = ("ac-lstd", "ac-rlstd", "ac-ilstd")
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
