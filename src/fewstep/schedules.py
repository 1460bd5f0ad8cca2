"""Step sizes and exploration rates as functions of the step count t."""

import math
from typing import NamedTuple, Protocol

from fewstep.core.jit import part
from fewstep.core.settings import number, settings


class Rate(Protocol):
    def at(self, t: int) -> float:
        """The value after ``t`` steps."""


@settings
class Harmonic:
    """``start * scale / (scale + t ** power)``"""

    start: float
    scale: float
    power: float = 1.0

    def build(self, name: str, most: float) -> Rate:
        start = number(name, self.start, least=0, most=most)
        scale = number(f"{name}'s scale", self.scale, above=0)
        return _Harmonic(start, scale, number(f"{name}'s power", self.power, above=0))


@settings
class Linear:
    """A straight line from ``start`` to ``end`` over ``steps`` steps, then ``end``."""

    start: float
    end: float
    steps: float

    def build(self, name: str, most: float) -> Rate:
        return _Linear(*_ends(self, name, most), number(f"{name}'s steps", self.steps, above=0))


@settings
class Exponential:
    """From ``start`` toward ``end``, halving the distance every ``half_life`` steps."""

    start: float
    end: float
    half_life: float

    def build(self, name: str, most: float) -> Rate:
        half_life = number(f"{name}'s half_life", self.half_life, above=0)
        return _Exponential(*_ends(self, name, most), half_life)


Schedule = float | Harmonic | Linear | Exponential


def rate(name: str, schedule: Schedule, most: float = math.inf) -> Rate:
    """Check ``schedule``, which is the setting called ``name``, and make it fit to compile."""
    if isinstance(schedule, Harmonic | Linear | Exponential):
        return schedule.build(name, most)
    return _Constant(number(name, schedule, least=0, most=most))


def _ends(schedule: Linear | Exponential, name: str, most: float) -> tuple[float, float]:
    start, end = (number(name, end, least=0, most=most) for end in (schedule.start, schedule.end))
    return start, end


@part
class _Constant(NamedTuple):
    value: float

    def at(self, t: int) -> float:
        return self.value


@part
class _Harmonic(NamedTuple):
    start: float
    scale: float
    power: float

    def at(self, t: int) -> float:
        elapsed = float(t) if self.power == 1.0 else math.pow(t, self.power)
        return self.start * self.scale / (self.scale + elapsed)


@part
class _Linear(NamedTuple):
    start: float
    end: float
    steps: float

    def at(self, t: int) -> float:
        return self.start + (self.end - self.start) * min(t / self.steps, 1.0)


@part
class _Exponential(NamedTuple):
    start: float
    end: float
    half_life: float

    def at(self, t: int) -> float:
        return self.end + (self.start - self.end) * math.pow(0.5, t / self.half_life)
