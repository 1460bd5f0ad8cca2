"""The optimum of a finite environment."""

import math
from collections.abc import Mapping
from typing import Any

from fewstep.core.settings import fraction, number, one_of, whole
from fewstep.planning.horizons import horizon_of, warn_of_time_limit
from fewstep.planning.methods import METHODS
from fewstep.planning.optimum import MAX_ITERATIONS, backward_induction, optimum
from fewstep.planning.policies import chances_of
from fewstep.planning.problem import FiniteEnv, problem_for
from fewstep.planning.results import Solution


def solve(
    env: FiniteEnv,
    gamma: float = 0.99,
    *,
    steps: float | None = None,
    method: str = "auto",
    tolerance: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    env_options: Mapping[str, Any] | None = None,
) -> Solution:
    """The optimal values and policy of a finite environment.

    ``steps`` asks for the best over that many steps, by backward induction, and ``policy[t]`` then
    holds the actions to take after t steps. Without it time is unlimited, and there is a warning if
    the task's own time limit would change the return. ``steps=math.inf`` does without the warning.

    With unlimited time, ``method`` is ``"auto"``, ``"value-iteration"``, ``"policy-iteration"`` or
    ``"modified-policy-iteration"``. ``tolerance`` bounds the error in every state, and is by
    default 1e-10 of the largest value. Failing to meet it raises :class:`ConvergenceError`.

    >>> solve("CliffWalking-v1", gamma=1).start_value
    -13.0
    """
    gamma, max_iterations = fraction("gamma", gamma), whole("max_iterations", max_iterations)
    method = one_of("method", method, METHODS)
    tolerance = None if tolerance is None else number("tolerance", tolerance, above=0)
    problem, horizon = problem_for(env, env_options), horizon_of(steps, least=1)
    if horizon is None:
        solution = optimum(problem, gamma, method, tolerance, max_iterations)
    else:
        solution = backward_induction(problem, gamma, horizon)
    if problem.time_limit is not None and steps != math.inf:
        chances = chances_of(solution, problem.mdp)
        warn_of_time_limit(problem, chances, solution, solution.error_bound)
    return solution
