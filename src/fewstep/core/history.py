"""What a controller remembers of earlier steps. Exports hold this code, so it is NumPy only."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class History(NamedTuple):
    """A memory m beside the readings y and the action u. After each step, every entry becomes

        m[i] + rates[i] * ([y, u, m][sources[i]] - m[i]).

    With a rate of 1 that is its source one step earlier, and with less it is a fading average.
    An entry's source comes before it.
    """

    sources: list[int]
    rates: list[float]
    resting: list[list[float]]
    """For each dimension of the action, the weights of [1, y] that give its usual value."""

    @classmethod
    def of(cls, reading_lags: int, action_lags: int, rates: Any, resting: Any) -> "History":  # noqa: UP037
        """So many earlier values of each signal in turn, and its fading averages at these rates."""
        readings, sources, paces = len(resting[0]) - 1, list[int](), list[float]()
        for signal in range(size := readings + len(resting)):
            lags = reading_lags if signal < readings else action_lags
            chain = [signal, *range(size + len(sources), size + len(sources) + lags)]
            sources += chain[:-1] + [signal] * len(rates)
            paces += [1.0] * lags + list(rates)
        return cls(sources, paces, resting)

    @property
    def readings(self) -> int:
        return len(self.resting[0]) - 1

    def roots(self) -> list[int]:
        """The place in [y, u] of the signal that each entry remembers."""
        roots = list(range(signals := self.readings + len(self.resting)))
        for source in self.sources:
            roots.append(roots[source])
        return roots[signals:]

    def first(self, readings: Any, action: Any = None) -> Any:
        """The memory if these readings and this action, or the usual one, had always held.

        It takes one step's vectors, or rows of them.
        """
        if action is None:
            weights = np.array(self.resting)
            action = weights[:, 0] + readings @ weights[:, 1:].T
        return np.concatenate([readings, action], axis=-1)[..., self.roots()]

    def after(self, memory: Any, readings: Any, action: Any) -> Any:
        """The next memory, for each row of these arrays."""
        news = np.concatenate([readings, action, memory], axis=-1)[..., self.sources] - memory
        return memory + np.array(self.rates) * news

    def stepped(self, memory: Sequence[float], readings: Any, action: Any) -> list[float]:
        """The same for one step in plain floats, which are far quicker when the caches are cold."""
        last, sources, rates = [*readings, *action, *memory], self.sources, self.rates
        return [it + rates[at] * (last[sources[at]] - it) for at, it in enumerate(memory)]


class Controller:
    """A policy and its history. Call it once a step, and reset it after any break."""

    def __init__(
        self,
        policy: Callable[[Any, Any], Any],
        history: History | None,
        names: list[str] | None = None,
    ) -> None:
        self._policy, self._history, self._names = policy, history, names
        self.reset()

    def reset(self) -> None:
        self._last: tuple[Any, Any, Any] | None = None

    def __call__(self, observation: Any, mask: Any = None, *, applied: Any = None) -> Any:
        """The action. If the plant got another one at the step before, say what was ``applied``."""
        if (history := self._history) is None:
            return self._policy(observation, mask)
        if self._names and hasattr(observation, "keys"):
            if missing := [name for name in self._names if name not in observation]:
                raise ValueError(f"The observation lacks {missing}.")
            observation = [observation[name] for name in self._names]
        readings = finite_numbers(observation, history.readings, "observation")
        applied = (
            None if applied is None else finite_numbers(applied, len(history.resting), "action")
        )
        if self._last is None:
            memory = history.first(readings, applied).tolist()
        else:
            memory, earlier, chosen = self._last
            memory = history.stepped(memory, earlier, chosen if applied is None else applied)
        action = self._policy(np.array(readings + memory), mask)
        self._last = memory, readings, _flat(action)
        return action


def _flat(value: Any) -> list[float]:
    if isinstance(value, (dict, tuple)):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in _flat(part)]
    return list(np.asarray(value, float).ravel().tolist())


def finite_numbers(value: Any, count: int, what: str) -> list[float]:
    numbers = _flat(value)
    if len(numbers) != count or not math.isfinite(sum(numbers)):
        raise ValueError(f"The {what} {value!r} does not fit: it needs {count} finite numbers.")
    return numbers
