"""What stands between a policy and a plant. Exports hold this code, so it is NumPy only."""

# One step is reckoned in plain floats. A loop that has slept since its last step finds the caches
# cold, and each kind of NumPy call then costs as much as all this arithmetic.

from collections.abc import Sequence
from operator import mul, sub
from typing import Any, NamedTuple


def within(value: Any, low: float, high: float) -> Any:
    return low if value < low else high if value > high else value


def affine(weights: Sequence[float], values: Sequence[float]) -> float:
    """The weights are those of [1, values]."""
    return sum(map(mul, weights[1:], values), weights[0])


class Override(NamedTuple):
    """A forecast of a reading some steps on, if the action were held, and what that must keep."""

    reading: int
    low: float
    high: float
    weights: list[float]  # of [1, y, m]
    gains: list[float]  # of the action
    moves: list[float]  # the change of the action that raises the forecast by one


class Guard(NamedTuple):
    """The action is the baseline's, plus a share of the correction that the policy proposes, and
    then as little more as keeps every forecast within its limits.

    A pair of lists holds the low ends and then the high ones. With an array's ``clip``, each number
    that ``held`` and ``allowed`` take may be an array of many.
    """

    bounds: list[list[float]]  # of the action
    whole: list[bool]
    max_move: list[float]
    trust: list[float]  # the largest correction
    known: list[
        list[float]
    ]  # Beyond these the correction fades, and a ``fade`` further it is gone.
    fade: list[float]
    limits: list[list[float]]  # Two ``band`` within these it begins to fade, and at one it is gone.
    band: list[float]
    overrides: list[Override]
    baseline: str  # "none", "stateless", "tracking", or "stateful" if its state may have wound up

    @property
    def passes(self) -> int:
        """Over the overrides. What a saturated actuator cannot give is asked of the others."""
        return 4 if len(self.whole) > 1 else 1

    def overriding(self, forecasts: list[list[float]], margins: list[float]) -> list[Override]:
        """For each reading that has a forecast, which is the weights of [1, y, m, u].

        An override moves the actuators as little as it can, in shares of their ranges.
        """
        spans, found = list(map(sub, *self.bounds[::-1])), []
        for at, (low, high, row) in enumerate(zip(*self.limits, forecasts, strict=True)):
            weights, gains = row[: -len(spans)], row[-len(spans) :]
            moves = [gain * span**2 for gain, span in zip(gains, spans, strict=True)]
            if rise := sum(map(mul, gains, moves)):
                margin, moves = min(margins[at], (high - low) / 4), [it / rise for it in moves]
                found.append(Override(at, low + margin, high - margin, weights, gains, moves))
        return found

    def wanted(self, state: Sequence[float], proposal: Any, baseline: Any) -> list[float]:
        """``state`` is [y, m]."""
        action = list(map(within, proposal, *self.bounds))
        if baseline is not None:
            action = self._corrected(state, action, baseline)
        return self.held([affine(it.weights, state) for it in self.overrides], action)

    def _corrected(self, state: Sequence[float], proposal: Any, baseline: Any) -> list[float]:
        gap, nearest, side, known = 2.0, -1, 0, 1.0
        (low, high), (least, most) = self.limits, self.known
        for at, band in enumerate(self.band):
            reading = state[at]
            for own_gap, own_side in ((reading - low[at], -1), (high[at] - reading, 1)):
                if own_gap < gap * band:
                    gap, nearest, side = own_gap / band, at, own_side
            if not least[at] <= reading <= most[at]:
                beyond = max(least[at] - reading, reading - most[at])
                known = within(1 - beyond / self.fade[at], 0.0, known)
        nearness, action = within(2 - gap, 0.0, 1.0), []
        for at, trust in enumerate(self.trust):
            correction = within(proposal[at] - baseline[at], -trust, trust)
            share = within(1 - nearness, 0.0, known)
            # An integrator that has not been in charge may be far off, so the safer action wins.
            for it in self.overrides if self.baseline == "stateful" else ():
                if it.reading == nearest and side * it.moves[at] * correction < 0:
                    share = within(known, nearness, 1.0)
            action.append(baseline[at] + correction * share)
        return action

    def held(self, foreseen: list[Any], action: list[Any], clip: Any = within) -> list[Any]:
        """``foreseen`` has the part of each override's forecast that the state gives."""
        for _ in range(self.passes):
            for at, it in enumerate(self.overrides):
                forecast = sum(map(mul, it.gains, action), foreseen[at])
                lack = clip(forecast, it.low, it.high) - forecast
                moved = [action[k] + lack * move for k, move in enumerate(it.moves)]
                action = list(map(clip, moved, *self.bounds))
        return action

    def allowed(self, action: Sequence[Any], previous: Any, clip: Any = within) -> list[Any]:
        """The nearest that the actuators can take, after the ``previous`` one if that is known."""
        (low, high), taken = self.bounds, []
        for at, value in enumerate(action):
            if previous is not None:
                move = self.max_move[at]
                value = clip(value, previous[at] - move, previous[at] + move)
            taken.append(clip((value + 0.5) // 1 if self.whole[at] else value, low[at], high[at]))
        return taken
