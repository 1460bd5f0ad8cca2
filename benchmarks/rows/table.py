"""One row of the table, and the timing of our side."""

from functools import partial
from typing import NamedTuple

from peers.timing import best_of

import fewstep as fs

HEADING = "| Work | fewstep | Beside | Ratio | Target | Verdict |\n|---|---|---|---|---|---|"


class Row(NamedTuple):
    work: str
    ours: str = ""
    beside: str = ""
    ratio: str = ""
    target: str = ""
    verdict: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


class DifferentWorkError(Exception):
    """Two sides of a comparison did not learn or solve the same thing."""


def at_least(target, ratio, work, ours, beside):
    return Row(work, ours, beside, times(ratio), f"at least {target:,g}x", verdict(ratio >= target))


def at_most(target, ratio, work, ours, beside):
    return Row(
        work, ours, beside, times(ratio), f"at most {target:,.3g}x", verdict(ratio <= target)
    )


def within(target, figure, unit, work, beside=""):
    ours, limit = f"{figure:.3g} {unit}".strip(), f"at most {target:g} {unit}".strip()
    return Row(work, ours, beside, "", limit, verdict(figure <= target))


def skipped(work, reason):
    return Row(work, beside=str(reason), verdict="skipped")


def verdict(met):
    return "met" if met else "**missed**"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def speed(rate):
    return f"{rate / 1e6:.3g}M steps/s" if rate >= 1e6 else f"{rate:,.0f} steps/s"


def training_rate(env, agent, steps, repeats=5):
    """Steps per CPU second of a whole call to ``fs.train``, once compiled, and its run."""
    fs.train(env, agent, steps=100)
    seconds, run = best_of(repeats, partial(fs.train, env, agent, steps=steps), patience=3)
    return steps / seconds, run
