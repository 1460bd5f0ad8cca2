"""What either way of judging a policy finds, before it is put into words."""

import math
from typing import NamedTuple

from fewstep.core.arrays import Flags, Floats

SHOWN = 1500  # steps, in a figure
_STRAY = 1e-4  # A few of very many modelled steps go anywhere.


class Stretch(NamedTuple):
    """Mean returns in a part of the log."""

    label: str
    logged: float
    modelled: float
    """Of the logged behaviour, in a model."""
    policy: float = math.nan


class Traces(NamedTuple):
    """One stretch, as rows of [observation, action]."""

    first_line: int
    logged: Floats
    modelled: Floats
    policy: Floats


class Evidence(NamedTuple):
    """What a report shows. Steps are rows of [observation, action]."""

    stretches: list[Stretch]
    logged_steps: Floats
    policy_steps: Floats
    covered: Flags
    traces: Traces | None = None


class Estimate(NamedTuple):
    imitates: bool
    varied: bool
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    gain: float = math.nan
    """Over the logged behaviour, where both meet the same luck."""
    gain_low: float = math.nan
    gain_high: float = math.nan
    coverage: float = math.nan
    held_out: int = 0
    modelled_return: float = math.nan
    reproduced: bool = False
    breaches: float = math.nan
    """The share of the policy's steps that end past a limit."""
    evidence: Evidence | None = None

    @property
    def verdict(self) -> str:
        if self.gain_low > 0 and not self.imitates:
            return "better"
        return "worse" if self.gain_high < 0 else "unclear"

    def keeps_limits(self, logged_breaches: float) -> bool:
        return not self.breaches > logged_breaches + _STRAY
