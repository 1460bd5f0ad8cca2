"""Returns over a number of steps, and whether a task's own time limit cuts a return short."""

import math
import warnings

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.settings import whole
from fewstep.planning.chains import Process
from fewstep.planning.mdp import Problem, action_values
from fewstep.planning.policies import Chances
from fewstep.planning.results import PolicyValue

_NEGLIGIBLE, _ROUNDING = 1e-6, 1e-9  # beside a state's own value, and beside the largest
_STEPS_CHECKED = 100_000


def horizon_of(steps: float | None, least: int) -> int | None:
    """``steps`` as a whole number, or None if there is no end to them."""
    return None if steps is None or steps == math.inf else whole("steps", steps, least=least)


def returns_over(
    problem: Problem, chances: Chances, gamma: float, steps: int
) -> tuple[Floats, Floats]:
    """The returns of the first ``steps`` steps, and of all those but the very first."""
    if isinstance(chances, np.ndarray):
        return Process.under(chances, problem).returns_over(steps, gamma)
    values = later = np.zeros(problem.mdp.states)
    for step in reversed(range(steps)):
        q = np.where(problem.mdp.admissible, action_values(problem.mdp, gamma, values), 0.0)
        values, later = (chances[step] * q).sum(axis=1), values
    return values, later


def warn_of_time_limit(
    problem: Problem, chances: Chances, reported: PolicyValue, error: float = 0.0
) -> None:
    """Warn if the policy earns something else, from any start, before its episode is truncated."""
    limit, values, starts = problem.time_limit, reported.values, problem.start > 0
    if limit is None or (reported.steps is not None and reported.steps <= limit):
        return
    largest = np.abs(values[np.isfinite(values)]).max(initial=0.0)
    slack = error + _ROUNDING * largest
    if reported.gamma < 1 and reported.gamma**limit * largest <= slack:
        return
    counted = min(limit, _STEPS_CHECKED)
    earned, _ = returns_over(problem, chances, reported.gamma, counted)
    if not np.allclose(values[starts], earned[starts], rtol=_NEGLIGIBLE, atol=slack):
        warnings.warn(
            f"A start_value of {reported.start_value:.7g} ignores the task's time limit of "
            f"{limit:,} steps. In its first {counted:,} steps the policy earns "
            f"{problem.from_start(earned):.7g}. Give steps={limit} to count only the steps within "
            "the limit, or steps=math.inf to ignore it on purpose.",
            stacklevel=3,
        )
