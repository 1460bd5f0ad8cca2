"""Tuning a controller that will be put to work at once, with nobody to read a report first."""

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.log import RewardFormula
from fewstep.core.reading_limits import Limits
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import Windows
from fewstep.models.loops.replay import Played
from fewstep.planning.tuning import Tuner

_TRAVEL = 0.5  # the mean steps that a move across the action's range costs, which curbs chatter
_OFFSET, _SMALL = 0.7, 0.05  # the same for an error that is not small, as a share of the range
_WINDOWS, _HARSH, _SETTLED = 32, 0.4, 0.003


class LiveTuner(Tuner):
    """Small ``errors`` count for more than the reward says, so that none is left standing.

    Where there are limits, some more windows only test those. In them the set points swing between
    the ends of their ranges, since the worst step is seldom among the few that have been seen.
    """

    nudges, leeway = (0.01, 0.001), 0.15
    breach, clearance = 0.012, 0.03  # The descent would stall at a steeper wall.

    def __init__(
        self,
        plant: Plant,
        reward: RewardFormula,
        limits: Limits,
        windows: Windows,
        errors: Floats | None,
        effort: float,
        rng: np.random.Generator,
    ) -> None:
        record = plant.record
        changes = record.successors - record.readings
        is_target = plant.outside & record.is_held
        paid = int(np.clip(_WINDOWS * effort, 6, 4 * _WINDOWS))
        self._harsh = int(_HARSH * paid) * bool(is_target.any() and limits.given.any())
        self.count, self.settled = paid + self._harsh, min(_SETTLED / effort**2, 0.1)
        super().__init__(plant, reward, limits, windows, rng)
        self._errors = np.zeros((0, 1 + len(is_target))) if errors is None else errors
        low, high = record.readings.min(axis=0), record.readings.max(axis=0)
        self._small = _SMALL * np.abs(self._errors[:, 1:]) @ ((high - low) * ~plant.outside)
        self.shifts = np.zeros((self.count, *changes.shape))
        """What to add to the readings that the controller is shown, by window and row."""
        turns = np.cumsum(np.roll(changes != 0, 1, axis=0), axis=0)
        for at in range(self._harsh):
            is_high = (turns + rng.integers(2, size=len(low))) % 2
            self.shifts[at] = (np.where(is_high, high, low) - record.readings) * is_target

    def _penalised(self, played: Played) -> Floats:
        unpaid = played.rewards.copy()
        unpaid[:, : self._harsh] = self._plant.record.rewards.max()
        return super()._penalised(played._replace(rewards=unpaid))

    def _faults(self, played: Played) -> list[Floats]:
        record, size = self._plant.record, len(self._plant.outside)
        _, straying, breaches = super()._faults(played)
        span = np.ptp(record.actions, axis=0) + 1e-300
        travel = (np.abs(played.signals - played.earlier)[..., size:] / span).sum(axis=-1)
        errors = self._errors[:, 0] + played.signals[..., :size] @ self._errors[:, 1:].T
        offsets = (errors**2 / (errors**2 + self._small**2)).sum(axis=-1)
        usual = straying + _TRAVEL * travel + _OFFSET * offsets
        usual[:, : self._harsh] = 0
        return [usual, breaches]
