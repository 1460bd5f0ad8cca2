"""Verdicts on a paper's claims, computed from runs."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from fewstep.core.arrays import Flags, Floats
from fewstep.experiments.statistics import FEWEST_SEEDS

HOLDS, FAILS, OPEN = "holds", "does not hold", "inconclusive"
_RISK = 0.05


class Check(NamedTuple):
    """That a quantity, which was measured on each of some seeds, lies ``between`` two bounds."""

    task: str
    text: str
    value: float
    interval: Callable[[float], tuple[float, float]]
    """For a level of confidence."""
    between: tuple[float, float]
    seeds: int

    def verdict(self, among: int) -> str:
        """A claim needs all its checks, so only a contradiction is adjusted for their number."""
        if self.seeds < FEWEST_SEEDS:
            return OPEN
        (least, most), (low, high) = self.between, self.interval(1 - _RISK)
        if least < low and high < most:
            return HOLDS
        low, high = self.interval(1 - _RISK / among)
        return FAILS if high <= least or most <= low else OPEN


def ratio(
    task: str, text: str, ratios: Floats, between: tuple[float, float] = (1, math.inf)
) -> Check:
    """The geometric mean of one ratio a seed, with Student's interval."""
    logs = np.log(ratios)

    def interval(level: float) -> tuple[float, float]:
        if len(logs) < FEWEST_SEEDS:
            return math.nan, math.nan
        reach = stats.t.ppf((1 + level) / 2, len(logs) - 1) * logs.std(ddof=1) / len(logs) ** 0.5
        return math.exp(logs.mean() - reach), math.exp(logs.mean() + reach)

    return Check(task, text, math.exp(logs.mean()), interval, between, len(logs))


def majority(task: str, text: str, flags: Flags) -> Check:
    """That something happens on most seeds, with Clopper and Pearson's interval."""

    def interval(level: float) -> tuple[float, float]:
        low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(level)
        return float(low), float(high)

    return Check(task, text, float(flags.mean()), interval, (0.5, math.inf), len(flags))


@dataclass(frozen=True, repr=False)
class Claim:
    """It holds if every check does, and does not hold if any check is contradicted."""

    text: str
    reading: str
    """How the words were turned into checks."""
    checks: Sequence[Check]
    apart: Collection[str] = ()
    """Tasks that are not the paper's, whose verdicts leave the claim's alone."""

    def __repr__(self) -> str:
        return f"<{self.verdict}: {self.text}>"

    @cached_property
    def findings(self) -> list[str]:
        sizes = Counter(check.task in self.apart for check in self.checks)
        return [check.verdict(sizes[check.task in self.apart]) for check in self.checks]

    @property
    def verdict(self) -> str:
        return _overall(self._findings_on(self.by_task.keys() - self.apart))

    @property
    def by_task(self) -> dict[str, str]:
        return {check.task: _overall(self._findings_on([check.task])) for check in self.checks}

    @property
    def tally(self) -> str:
        count = Counter(self._findings_on(self.by_task.keys() - self.apart))
        return f"Checks: {count[HOLDS]} for, {count[FAILS]} against, {count[OPEN]} open."

    def as_data(self) -> dict[str, Any]:
        checks = [
            {"task": check.task, "check": check.text, "value": check.value}
            | dict(zip(("low", "high"), check.interval(1 - _RISK), strict=True))
            | {"verdict": finding}
            for check, finding in zip(self.checks, self.findings, strict=True)
        ]
        verdicts = {"verdict": self.verdict, "by_task": self.by_task}
        return {"claim": self.text, **verdicts, "reading": self.reading, "checks": checks}

    def _findings_on(self, tasks: Collection[str]) -> list[str]:
        pairs = zip(self.checks, self.findings, strict=True)
        return [finding for check, finding in pairs if check.task in tasks]


def _overall(findings: Iterable[str]) -> str:
    found = set(findings)
    return FAILS if FAILS in found else HOLDS if found == {HOLDS} else OPEN
