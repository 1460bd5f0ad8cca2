"""How a run on a plant is doing."""

from dataclasses import dataclass

from fewstep.agents.loop.learner import LoopLearner
from fewstep.agents.loop.tuned import TRUSTS
from fewstep.training.live.incidents import Incidents
from fewstep.training.loop.session import Session


@dataclass(frozen=True)
class Status:
    """The counts and the time are those since the run was made or loaded."""

    trust: float | None
    """The largest correction, as a share of the action's range. 1 is any; None has no baseline."""
    saving: float | None
    """The share of the baseline's cost that the tuned controller saved in the latest replay."""
    refitted_at: int | None
    breaches: int
    """The steps that ended past a limit."""
    overruns: int
    """The steps that took longer than the deadline."""
    slowest: float
    """The longest step, in seconds."""


def status_of(session: Session, incidents: Incidents) -> Status:
    learner: object = session.trainee.learner
    trust = saving = step = None
    if isinstance(learner, LoopLearner):
        step = learner.tuned.step or None
        if learner.guard.baseline != "none":
            trust, saving = min(TRUSTS[learner.tuned.level], 1.0), step and learner.tuned.saving
    return Status(trust, saving, step, incidents.breaches, incidents.overruns, incidents.slowest)
