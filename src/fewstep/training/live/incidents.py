"""Counting the steps that pass a limit or the deadline. The first of each draws a warning."""

import math
import warnings
from dataclasses import dataclass


@dataclass
class Incidents:
    deadline: float = math.inf
    breaches: int = 0
    overruns: int = 0
    slowest: float = 0.0

    def breach(self, step: int) -> None:
        self.breaches += 1
        if self.breaches == 1:
            _warn(
                f"Step {step:,} ended past a limit. The run holds a limit only once it has a "
                "model, and only as far as that foresees."
            )

    def timed(self, step: int, seconds: float) -> None:
        self.slowest = max(self.slowest, seconds)
        if seconds > self.deadline:
            self.overruns += 1
            if self.overruns == 1:
                _warn(f"Step {step:,} took {1000 * seconds:.3g} ms, which is past the deadline.")


def _warn(message: str) -> None:
    warnings.warn(f"{message} run.status counts any more.", stacklevel=5)
