"""The contract between a learner and the loop that trains it."""

from typing import Any, Protocol, Self, runtime_checkable

from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Action, Floats, State
from fewstep.core.rng import Rng
from fewstep.core.task import Transition

NO_ACTION = -1


class Learner(Protocol):
    """A part that learns to act. ``t`` is always the number of real steps already learned from.

    An episode is ``begin``, ``act``, then ``learn`` and ``act`` in turn.
    """

    @property
    def admissible(self) -> Admissible: ...

    def begin(self, state: State, t: int) -> None:
        """Start an episode in ``state``."""

    def act(self, state: State, t: int, rng: Rng) -> Action:
        """Choose an admissible action, exploring, in the state that was seen last."""

    def action_at(self, state: State, level: int) -> Action:
        """The action to take where ``level`` has been chosen."""

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        """Learn from a real step.

        Return its TD error, and the next level if the update committed to one, as Sarsa's does.
        Otherwise return ``NO_ACTION``, and ``act`` will choose after the update.
        """

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        """Learn from one step that was not taken, leaving the real trajectory's trace alone."""

    def reflect(self, step: Transition, real_action: Action, t: int, rng: Rng) -> None:
        """Learn from the mirror image of the latest real step. Images form a trajectory too."""

    def score(self, state: State, scores: Floats) -> None:
        """Write a score for each level, admissible or not. The greedy one scores highest."""

    def value(self, state: State, admissible: Admissible) -> float:
        """The estimated discounted return. Like ``score``, this leaves training untouched."""

    def ready(self, t: int) -> bool:
        """Whether it can take another step without being ``serviced``."""

    def parameters(self) -> tuple[Floats, ...]:
        """Python only: the arrays whose settling means convergence."""


@runtime_checkable
class HandsOver(Protocol):
    """A learner whose refits a copy of it can make, in another process. It is for Python only."""

    def is_due(self, t: int) -> bool: ...

    def has_room(self) -> bool: ...

    def with_room(self) -> Self: ...

    def handover(self, t: int) -> Any:
        """What the copy gives to the learner that acts."""

    def adopt(self, handover: Any, t: int, /) -> Self: ...


class Serviceable(Protocol):
    """A part whose ``ready`` can be false."""

    def serviced(self, t: int) -> Self:
        """Python only: do what compiled code cannot, such as growing an array or calling BLAS.

        Ctrl-C may cut this short, so the part must stay unready until the work is done.
        """
