"""The small random moves by which a loop finds out what its action does."""

from collections.abc import Sequence

from fewstep.core.guard import Guard, within

_SWITCH = 0.3  # the chance of a new value
_OF_THE_USED, _WAIT = 0.06, 20  # a share of the range that the baseline has used, and steps
_STEADY, _MOST, _LOUDEST, _BLIND = 0.01, 0.04, 0.1, 0.3  # of the action's range
_LOUDER = 3
_CLEAR = 0.25  # of a reading's range; nearer than that to a limit, the dither fades
_WORD = 2**64


class Dither:
    def __init__(self, guard: Guard) -> None:
        self._guard, self._size = guard, len(guard.band)
        self.spans = [high - low for low, high in zip(*guard.bounds, strict=True)]
        self.noise = [0.0] * len(self.spans)
        self.ranges = [[end] * (self._size + len(self.spans)) for end in (1e300, -1e300)]
        """The least and the most of [y, u] so far, without the dither."""

    def added(
        self, state: Sequence[float], action: list[float], tuned: list[float], seed: int, t: int
    ) -> list[float]:
        (least, most), (low, high), room = self.ranges, self._guard.limits, 1.0
        for at, value in enumerate((*state[: self._size], *action)):
            if value < least[at]:
                least[at] = value
            if value > most[at]:
                most[at] = value
            if at < self._size:
                clear = _CLEAR * (most[at] - least[at]) + 1e-12
                room = within(min(value - low[at], high[at] - value) / clear, 0.0, room)
        dithered, key = [], seed + 2 * t * len(action)
        for at, size in enumerate(self.sizes(tuned, t)):
            if (draw := _uniform(key + 2 * at)) < _SWITCH:
                self.noise[at] = 2 * draw / _SWITCH - 1
            dither = self.noise[at] * size * room
            if self._guard.whole[at]:  # Rounding at random keeps a small dither from vanishing.
                dither = (dither + _uniform(key + 2 * at + 1)) // 1
            dithered.append(action[at] + dither)
        return dithered

    def sizes(self, tuned: list[float], t: int) -> list[float]:
        """Until a refit has ``tuned`` them they go by the baseline's own moves, since a range that
        is far wider than those says nothing of what a dither would cost.
        """
        if any(tuned):
            return tuned
        if self._guard.baseline == "none":
            return [_BLIND * span for span in self.spans]
        (least, most), sizes = self.ranges, []
        for at, span in enumerate(self.spans, self._size):
            size = within(_OF_THE_USED * (most[at] - least[at]), 0.0, _MOST * span)
            sizes.append(size if size or t < _WAIT else _STEADY * span)
        return sizes

    def louder(self, tuned: list[float], t: int) -> list[float]:
        """For when no reading has been seen to answer."""
        pairs = zip(self.sizes(tuned, t), self.spans, strict=True)
        return [within(_LOUDEST * span, size, _LOUDER * size) for size, span in pairs]


def _uniform(key: int) -> float:
    """SplitMix64's draw at this count (Steele, Lea and Flood, 2014), so there is no state."""
    bits = key * 0x9E3779B97F4A7C15 % _WORD
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % _WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % _WORD
    return (bits >> 11) * 2.0**-53
