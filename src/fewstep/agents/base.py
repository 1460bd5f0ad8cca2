"""What the settings of every agent provide."""

from typing import Protocol, Self, runtime_checkable

from fewstep.core.learner import Learner
from fewstep.core.task import Task
from fewstep.opposition import Opposition


@runtime_checkable
class Agent(Protocol):
    """A description of a learner. It holds no state, so one can start any number of runs."""

    @property
    def name(self) -> str: ...

    @property
    def gamma(self) -> float: ...

    @property
    def opposition(self) -> Opposition | str | None: ...

    @property
    def on_policy(self) -> bool:
        """Whether it learns state values, so that extra backups must cover all actions."""

    @property
    def remedy(self) -> str:
        """Which setting to change if it diverges."""

    def settled(self, task: Task) -> Self:
        """These settings with every default that depends on the spaces filled in."""

    def build(self, task: Task) -> Learner:
        """The untrained learner for settled settings."""
