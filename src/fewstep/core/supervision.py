"""What the user asks of a run on a plant, as far as that is data."""

from typing import NamedTuple

from fewstep.core.actions import Actions
from fewstep.core.arrays import Floats
from fewstep.core.guard import Guard
from fewstep.core.history import History
from fewstep.core.reading_limits import Limits
from fewstep.core.task import NO_BOUND


class Supervision(NamedTuple):
    limits: Limits
    max_move: Floats
    baseline: str  # as in ``Guard``
    history: History | None
    """What a state holds after the readings."""
    is_loop: bool
    """Whether a linear controller is tuned in replays, in place of the agent's usual learning."""

    def guard(self, actions: Actions) -> Guard:
        """The one that applies before anything has been learned."""
        size, count = len(self.limits.low), len(actions.low)
        return Guard(
            bounds=[actions.low.tolist(), actions.high.tolist()],
            whole=actions.whole.tolist(),
            max_move=self.max_move.tolist(),
            trust=[0.0] * count,
            known=[[-NO_BOUND] * size, [NO_BOUND] * size],
            fade=[1.0] * size,
            limits=[it.tolist() for it in self.limits],
            band=[1.0] * size,
            overrides=[],
            baseline=self.baseline,
        )

    def is_stricter_than(self, other: Supervision) -> bool:
        (low, high), (other_low, other_high) = self.limits, other.limits
        is_narrower = (low > other_low) | (high < other_high)
        return bool(is_narrower.any() or (self.max_move < other.max_move).any())

    @property
    def is_paced(self) -> bool:
        return bool((self.max_move < NO_BOUND).any())

    @property
    def has_state(self) -> bool:
        """Whether the action depends on more than the present observation."""
        remembers = self.history is not None or self.baseline in ("stateful", "tracking")
        return self.is_paced or remembers
