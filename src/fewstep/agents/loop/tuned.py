"""What a refit leaves for a loop to act on."""

from typing import NamedTuple

from fewstep.core.guard import Guard
from fewstep.core.task import NO_BOUND

TRUSTS = (0.0, 0.1, 0.3, NO_BOUND)
"""The largest correction at each level of trust, as a share of the action's range."""
RATES = (1 / 4, 1 / 16)  # of the controller's fading averages
UPSET_RATE = 0.01


def reading_lags(lags: int | str) -> int:
    return 1 if isinstance(lags, str) else min(lags, 2)


class Tuned(NamedTuple):
    """It holds plain floats, so that a loop takes it over from another process in a moment."""

    weights: list[list[float]]  # by actuator, of [1, y, m]
    resting: list[list[float]]  # as in ``History``
    trust: list[float]  # These four are as in ``Guard``.
    known: list[list[float]]
    fade: list[float]
    band: list[float]
    forecasts: list[
        list[float]
    ]  # by reading, of [1, y, m, u]; zero if the action has no sure effect
    margins: list[float]  # by which those are kept within the limits
    dither: list[float]  # its largest size, or zero until a model has set that
    step: int = 0  # at which it was made
    level: int = 0  # of trust
    lags: int = 0  # the earlier actions that have weights
    saving: float = 0.0  # the share of the old controller's cost that it saved in the model
    upset: float = -NO_BOUND  # A fading mean of the rewards under this is unlike any before.

    @classmethod
    def blank(cls, guard: Guard, inputs: int) -> Tuned:
        """It holds the middle of the action's range."""
        size, count = len(guard.band), len(guard.whole)
        weights = [
            [(low + high) / 2] + [0.0] * inputs for low, high in zip(*guard.bounds, strict=True)
        ]
        resting, forecasts = (
            [it[: 1 + size] for it in weights],
            [[0.0] * (1 + inputs + count)] * size,
        )
        learned = guard.trust, guard.known, guard.fade, guard.band
        return cls(weights, resting, *learned, forecasts, [0.0] * size, [0.0] * count)

    def distrusted(self) -> Tuned:
        return self._replace(level=0, trust=[0.0] * len(self.trust))

    def guard(self, given: Guard) -> Guard:
        return given._replace(
            trust=self.trust,
            known=self.known,
            fade=self.fade,
            band=self.band,
            overrides=given.overriding(self.forecasts, self.margins),
        )
