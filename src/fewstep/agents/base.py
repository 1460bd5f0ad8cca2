"""What the settings of every agent provide."""

from collections.abc import Collection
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
    def learns_state_values(self) -> bool:
        """If so, extra backups must cover all of a state's actions, or they would bias it."""

    @property
    def interpolates_actions(self) -> bool:
        """Whether it learns a continuous action as a curve, and so can use many levels."""

    @property
    def remedy(self) -> str:
        """Which setting to change if it diverges."""

    def settled(self, task: Task) -> Self:
        """These settings with every default that depends on the spaces filled in."""

    def build(self, task: Task) -> Learner:
        """The untrained learner for settled settings."""


@runtime_checkable
class Staged(Protocol):
    """An agent whose learner may give way to one of another kind, as the data come in."""

    def successor(self, task: Task, learner: Learner, t: int) -> Learner:
        """The learner to go on with once ``learner`` has been serviced, which is usually itself."""

    def build_for(self, task: Task, saved: Collection[str]) -> Learner:
        """The untrained learner of the kind that saves arrays with these names."""
