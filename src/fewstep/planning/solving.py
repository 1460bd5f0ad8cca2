"""The optimum of a finite MDP."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewstep.core.settings import fraction, number, one_of, whole
from fewstep.planning.criteria import Discounted
from fewstep.planning.episodic import Episodic
from fewstep.planning.iteration import Iteration
from fewstep.planning.methods import METHODS
from fewstep.planning.problem import FiniteEnv, problem_for
from fewstep.planning.results import Solution


def solve(
    env: FiniteEnv,
    gamma: float = 0.99,
    *,
    method: str = "auto",
    tolerance: float | None = None,
    max_iterations: int = 100_000,
    env_options: Mapping[str, Any] | None = None,
) -> Solution:
    """The optimal values and policy of a finite environment, ignoring any time limit.

    ``method`` is ``"auto"``, ``"value-iteration"``, ``"policy-iteration"`` or
    ``"modified-policy-iteration"``. ``tolerance`` bounds the error in every state, and is by
    default 1e-10 of the largest value. Failing to meet it raises :class:`ConvergenceError`.

    >>> solve("CliffWalking-v1", gamma=1).start_value
    -13.0
    """
    gamma, max_iterations = fraction("gamma", gamma), whole("max_iterations", max_iterations)
    method = one_of("method", method, METHODS)
    tolerance = None if tolerance is None else number("tolerance", tolerance, above=0)
    problem = model, ends, start = problem_for(env, env_options)
    criterion = Discounted(model, ends, gamma) if gamma < 1 else Episodic(model, ends, start)
    iteration = Iteration(criterion, tolerance)
    bound = iteration.run(METHODS[method](iteration), max_iterations)
    values, policy = iteration.values, iteration.policy.astype(np.int64)
    if isinstance(criterion, Episodic):
        doomed = criterion.doomed
        values[doomed], policy[doomed] = -np.inf, model.admissible[doomed].argmax(axis=1)
    start_value = problem.from_start(values)
    return Solution(values, start_value, gamma, model, policy, method, iteration.count, bound)
