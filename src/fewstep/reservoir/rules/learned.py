"""The learned rule: the library's replay learner, or any of its agents by name."""

from fewstep.agents.replay import Replay
from fewstep.core.settings import call_with
from fewstep.reservoir.rules.base import Rule, Tabulated, Training
from fewstep.reservoir.study import Learner


def replay_of(learner: Learner) -> Replay:
    """Return the replay settings, which also fix what every rival is told about past inflow."""
    if learner.name != "replay":
        return Replay()
    return call_with(Replay, "learner", learner.model_extra or {})


def fit_learned(training: Training, learner: Learner, seed: int) -> Rule:
    return Tabulated(training.solve(training.tuned))
