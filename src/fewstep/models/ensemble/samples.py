"""Real transitions as the neural learner reads them, and the scales that free it of their units."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fewstep.core.arrays import Array

RECENT, _RECENT_SHARE = 1000, 0.25
_LEAST_REACH = 0.002
_RUNAWAY = 4.0
_SLACK = 1.5
_WIDEST = 12  # the most spreads that a range may span


class ActionLayout(NamedTuple):
    """An action is a vector: its real parts on [-1, 1], then a one-hot for each discrete part."""

    reals: int
    choices: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return self.reals + sum(self.choices)

    @property
    def one_hots(self) -> list[slice]:
        """Where each discrete part lies among the entries that follow the real parts."""
        ends = np.cumsum(self.choices, dtype=int).tolist()
        return [slice(end - count, end) for count, end in zip(self.choices, ends, strict=True)]


class Samples(NamedTuple):
    """Real steps, in the order in which they were taken."""

    states: Array
    actions: Array
    rewards: Array
    successors: Array
    terminated: Array
    truncated: Array
    first: Array
    """Whether the step began an episode."""
    masks: Array
    """Which entries of the one-hots each successor allowed."""

    @property
    def reals(self) -> int:
        return int(self.actions.shape[-1] - self.masks.shape[-1])

    def action_terms(self) -> Array:
        """A constant, the actions and their squares, in which most costs of acting are linear."""
        return np.column_stack([np.ones_like(self.rewards), self.actions, self.actions**2])

    def rows(self, index: Array) -> Samples:
        return Samples(*(column[index] for column in self))

    def first_rows(self) -> NDArray[np.intp]:
        """The rows at which episodes began."""
        return np.flatnonzero(np.append(True, self.first[1:]))

    def reach(self) -> Array:
        """The share of each real action's range, about its middle, that was lately used."""
        latest = self.actions[-min(RECENT, len(self.actions) // 4 + 1) :, : self.reals]
        return (
            (3 * np.quantile(np.abs(latest), 0.7, axis=0)).clip(_LEAST_REACH, 1).astype(np.float32)
        )

    def runaway_rows(self) -> NDArray[np.bool_]:
        """The rows that cost far more than the worst step of a typical recent episode.

        A plant that once ran away would set every scale, and take the precision that is needed
        where a good policy lives. Where episodes terminate, that already bounds the states.
        """
        shortfalls = self.rewards.max() - self.rewards
        worst = np.maximum.reduceat(shortfalls, self.first_rows())
        typical = np.median(worst[-max(len(worst) // 4, 3) :])
        return np.asarray(
            (shortfalls > _RUNAWAY * typical) & (typical > 0) & ~self.terminated.any()
        )


def replay_rows(count: int, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.int64]:
    """Row numbers below ``count``, of which a share are among the latest."""
    reach = np.where(rng.random(shape) < _RECENT_SHARE, min(RECENT, count // 4 + 1), count)
    return np.asarray(count - 1 - (rng.random(shape) * reach).astype(np.int64))


class Scale(NamedTuple):
    """The centre and spread of some columns, and bounds a little outside the values seen."""

    centre: Array
    spread: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array, widest: float = _WIDEST) -> Self:
        values = np.asarray(values, float)
        low, high = values.min(axis=0), values.max(axis=0)
        # A column that seldom moves would otherwise be huge when it does.
        spread = np.maximum(values.std(axis=0), (high - low) / widest)
        # Past a hard stop, no data would ever correct the model, so the slack dwindles.
        slack = min(_SLACK / len(values) ** 0.5, 0.15) * (high - low)
        parts = values.mean(axis=0), spread, low - slack, high + slack
        return cls(*(np.asarray(part, np.float32) for part in parts))

    def no_wider_than(self, earlier: Scale) -> Self:
        """Columns that have spread out keep their earlier scale, if their values still fit it."""
        least = np.minimum((self.high - self.low) / _WIDEST, self.spread)
        kept = (earlier.spread < self.spread) & (earlier.spread > 0)
        return self._replace(
            centre=np.where(kept, earlier.centre, self.centre),
            spread=np.where(kept, np.maximum(earlier.spread, least), self.spread),
        )

    def standardise(self, values: Array) -> Array:
        """A column that has never varied gives zero."""
        return (values - self.centre) * self._per(self.spread)

    def restore(self, standard: Array) -> Array:
        return self.centre + self.spread * standard

    def reached(self, values: Array) -> Array:
        """Whether each row is at a bound in some column."""
        return (((values <= self.low) | (values >= self.high)) & (self.spread > 0)).any(axis=-1)

    def overshoot(self, values: Array) -> Array:
        """How far each row lies outside the bounds, summed over the columns, in their widths."""
        return (abs(values - self.clip(values)) * self._per(self.high - self.low)).sum(axis=-1)

    def clip(self, values: Array) -> Array:
        return values.clip(self.low, self.high)

    def _per(self, unit: Array) -> Array:
        varies = self.spread > 0
        return varies / (unit + ~varies)
