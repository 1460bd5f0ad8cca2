"""Scoring any policy exactly, with no sampling."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewstep.core.errors import ConvergenceError, TaskError
from fewstep.core.settings import fraction, whole
from fewstep.planning.chains import Process
from fewstep.planning.graphs import can_reach
from fewstep.planning.policies import chances_of
from fewstep.planning.problem import FiniteEnv, problem_for
from fewstep.planning.results import PolicyValue


def policy_value(
    env: FiniteEnv,
    policy: Any,
    gamma: float = 0.99,
    *,
    steps: int | None = None,
    env_options: Mapping[str, Any] | None = None,
) -> PolicyValue:
    """The expected discounted return of ``policy`` from every state, and from the start.

    ``policy`` gives each state an action or the chances of the actions. It is an array, a function
    of the state, or anything with one of those as its ``policy``, such as a run or a solution.
    ``steps`` counts only that many rewards, as a time limit does. With ``gamma=1``, a policy that
    pays or earns for ever has an infinite value.

    >>> policy_value("fewstep/BoyanChain-v0", lambda state: 0, gamma=1).start_value
    -24.0
    """
    gamma, problem = fraction("gamma", gamma), problem_for(env, env_options)
    process = Process.under(chances_of(policy, problem.model), problem.model, problem.ends)
    if steps is None:
        values = process.returns(gamma)
    else:
        values = process.returns_over(whole("steps", steps, least=0), gamma)
    for state in np.flatnonzero(np.isnan(values))[:1]:
        raise ConvergenceError(
            f"From state {state} the policy earns and pays for ever, so its return has no limit. "
            "Use a gamma below 1, or give a number of steps."
        )
    return PolicyValue(values, problem.from_start(values), gamma, problem.model)


def average_reward(
    env: FiniteEnv, policy: Any, *, env_options: Mapping[str, Any] | None = None
) -> float:
    """The reward per step in the long run, from the start of a task that never terminates.

    ``policy`` is as for :func:`policy_value`. Seasons and other cycles are averaged over.
    """
    problem = problem_for(env, env_options)
    process = Process.under(chances_of(policy, problem.model), problem.model, problem.ends)
    if can_reach(process.moves, process.ends)[problem.start > 0].any():
        raise TaskError(
            "Under this policy an episode can end, so there is no long run. For the return of an "
            "episode, use policy_value with gamma=1."
        )
    return problem.from_start(process.gains())
