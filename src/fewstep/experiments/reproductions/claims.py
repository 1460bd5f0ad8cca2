"""Verdicts on a paper's claims, computed from runs.

A claim is one or more *checks*. A check may pool *cases* that the claim's words do not single out.
The claim does not hold if a check is against it. It holds if every check is for it and no case is
against it. Otherwise it is inconclusive.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from fewstep.core.arrays import Flags, Floats
from fewstep.experiments.statistics import FEWEST_SEEDS

HOLDS, FAILS, OPEN = "holds", "does not hold", "inconclusive"
_RISK = 0.05

Cases = Mapping[tuple[str, ...], Floats]
"""For each case, named by its factors (such as a learner and a grid), one number a seed."""


class Check(NamedTuple):
    """That a quantity, which was measured on each of some seeds, lies ``between`` two bounds."""

    task: str
    text: str
    value: float
    interval: Callable[[float], tuple[float, float]]
    """For a level of confidence."""
    between: tuple[float, float]
    seeds: int
    needed: bool = True
    """False for one case of a pooled check, which alone has too few runs to ask much of."""

    def verdict(self, among: int = 1) -> str:
        """A claim needs all its checks, so only a contradiction is adjusted for their number."""
        if self.seeds < FEWEST_SEEDS:
            return OPEN
        (least, most), (low, high) = self.between, self.interval(1 - _RISK)
        if least < low and high < most:
            return HOLDS
        low, high = self.interval(1 - _RISK / among)
        return FAILS if high <= least or most <= low else OPEN


def excess(task: str, text: str, differences: Floats) -> Check:
    """That the mean of one difference a seed is above zero, with Student's interval."""
    count, mean = len(differences), float(differences.mean())

    def interval(level: float) -> tuple[float, float]:
        if count < FEWEST_SEEDS:
            return math.nan, math.nan
        reach = stats.t.ppf((1 + level) / 2, count - 1) * differences.std(ddof=1) / count**0.5
        return mean - reach, mean + reach

    return Check(task, text, mean, interval, (0, math.inf), count)


def ratio(
    task: str, text: str, ratios: Floats, between: tuple[float, float] = (1, math.inf)
) -> Check:
    """The same on a log scale, so for the geometric mean."""
    logs = excess(task, text, np.log(ratios))

    def interval(level: float) -> tuple[float, float]:
        low, high = logs.interval(level)
        return math.exp(low), math.exp(high)

    return Check(task, text, math.exp(logs.value), interval, between, len(ratios))


def pooled(task: str, text: str, cases: Cases, *, ratios: bool = True) -> list[Check]:
    """One check of all the ``cases`` together, and then every way to single some of them out.

    Each value of a factor is listed, and so is each case, so that no loss hides in an average.
    """
    check: Callable[[str, str, Floats], Check] = ratio if ratios else excess
    mean: Any = stats.gmean if ratios else np.mean
    names = {tuple(cases): text}
    for factors in [*((factor,) for case in cases for factor in case), *cases]:
        members = tuple(case for case in cases if {*factors} <= {*case})
        names.setdefault(members, ", ".join(factors))
    together, *parts = (
        check(task, name, mean([cases[case] for case in members], axis=0))
        for members, name in names.items()
    )
    parts.sort(key=lambda part: part.text)
    return [together, *(part._replace(needed=False) for part in parts)]


def majority(task: str, text: str, flags: Flags) -> Check:
    """That something happens on most seeds, with Clopper and Pearson's interval."""

    def interval(level: float) -> tuple[float, float]:
        low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(level)
        return float(low), float(high)

    return Check(task, text, float(flags.mean()), interval, (0.5, math.inf), len(flags))


@dataclass(frozen=True, repr=False)
class Claim:
    """A paper's words, and the checks that decide them."""

    text: str
    reading: str
    """How the words were turned into checks."""
    checks: Sequence[Check]
    apart: Collection[str] = ()
    """Tasks that are not the paper's, whose verdicts leave the claim's alone."""
    ambiguous: bool = False
    """Whether its tasks are rival readings of its words, which must agree to give a verdict."""

    def __repr__(self) -> str:
        return f"<{self.verdict}: {self.text}>"

    @cached_property
    def findings(self) -> list[str]:
        """A case can only withhold "holds", so its interval is not widened."""
        sizes = Counter(check.task in self.apart for check in self.checks if check.needed)
        return [
            check.verdict(sizes[check.task in self.apart] if check.needed else 1)
            for check in self.checks
        ]

    @property
    def verdict(self) -> str:
        if self.ambiguous and len({*self.by_task.values()}) > 1:
            return OPEN
        return self._verdict_on(self.by_task.keys() - self.apart)

    @property
    def by_task(self) -> dict[str, str]:
        return {check.task: self._verdict_on([check.task]) for check in self.checks}

    @property
    def tally(self) -> str:
        count, cases = self._counts(self.by_task.keys() - self.apart)
        odd = f" Single cases against: {cases[FAILS]}." if cases[FAILS] and not count[FAILS] else ""
        return f"Checks: {count[HOLDS]} for, {count[FAILS]} against, {count[OPEN]} open.{odd}"

    def as_data(self) -> dict[str, Any]:
        checks = [
            {"task": check.task, "check": check.text, "value": check.value}
            | dict(zip(("low", "high"), check.interval(1 - _RISK), strict=True))
            | {"needed": check.needed, "verdict": finding}
            for check, finding in zip(self.checks, self.findings, strict=True)
        ]
        verdicts = {"verdict": self.verdict, "by_task": self.by_task}
        return {"claim": self.text, **verdicts, "reading": self.reading, "checks": checks}

    def _counts(self, tasks: Collection[str]) -> tuple[Counter[str], Counter[str]]:
        """The findings of the needed checks, and those of the single cases."""
        needed, cases = Counter[str](), Counter[str]()
        for check, finding in zip(self.checks, self.findings, strict=True):
            if check.task in tasks:
                (needed if check.needed else cases)[finding] += 1
        return needed, cases

    def _verdict_on(self, tasks: Collection[str]) -> str:
        needed, cases = self._counts(tasks)
        if needed[FAILS]:
            return FAILS
        return HOLDS if needed[HOLDS] and not needed[OPEN] and not cases[FAILS] else OPEN
