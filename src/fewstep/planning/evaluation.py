"""Scoring any policy exactly, with no sampling."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fewstep.core.errors import ConvergenceError, SettingError, TaskError
from fewstep.core.settings import fraction
from fewstep.planning.chains import Process
from fewstep.planning.graphs import can_reach
from fewstep.planning.horizons import horizon_of, returns_over, warn_of_time_limit
from fewstep.planning.policies import ByStep, chances_of
from fewstep.planning.problem import FiniteEnv, problem_for
from fewstep.planning.results import PolicyValue


def policy_value(
    env: FiniteEnv,
    policy: Any,
    gamma: float = 0.99,
    *,
    steps: float | None = None,
    env_options: Mapping[str, Any] | None = None,
) -> PolicyValue:
    """The expected discounted return of ``policy`` from every state, and from the start.

    ``policy`` gives each state an action or the chances of the actions. It is an array, a function
    of the state, or anything with one of those as its ``policy``, such as a run or a solution.
    An array may also have a row for each of ``steps``. With ``gamma=1``, a policy that pays or
    earns for ever has an infinite value.

    ``steps`` counts only that many rewards, as a time limit does. There is a warning if the task's
    own time limit would change the return, unless ``steps=math.inf``.

    >>> policy_value("fewstep/BoyanChain-v0", lambda state: 0, gamma=1).start_value
    -24.0
    """
    gamma, problem = fraction("gamma", gamma), problem_for(env, env_options)
    horizon = horizon_of(steps, least=0)
    chances = chances_of(policy, problem.mdp, horizon)
    if isinstance(chances, ByStep):
        horizon = len(chances) if steps is None else horizon
        if horizon is None or horizon > len(chances):
            raise SettingError(f"The policy covers {len(chances):,} steps, not {steps:,}.")
    if horizon is not None:
        values, later = returns_over(problem, chances, gamma, horizon)
    else:
        values = later = Process.under(np.asarray(chances), problem).returns(gamma)
    for state in np.flatnonzero(np.isnan(values))[:1]:
        raise ConvergenceError(
            f"From state {state} the policy earns and pays for ever, so its return has no limit. "
            "Use a gamma below 1, or give a number of steps."
        )
    scored = PolicyValue(values, problem.from_start(values), gamma, horizon, problem.mdp, later)
    if steps != math.inf:
        warn_of_time_limit(problem, chances, scored)
    return scored


def average_reward(
    env: FiniteEnv, policy: Any, *, env_options: Mapping[str, Any] | None = None
) -> float:
    """The reward per step in the long run, from the start of a task that never terminates.

    ``policy`` is as for :func:`policy_value`. Seasons and other cycles are averaged over.
    """
    problem = problem_for(env, env_options)
    chances = chances_of(policy, problem.mdp)
    if isinstance(chances, ByStep):
        raise SettingError(f"The policy covers {len(chances):,} steps, so there is no long run.")
    process = Process.under(chances, problem)
    if can_reach(process.moves, process.ends)[problem.start > 0].any():
        raise TaskError(
            "Under this policy an episode can end, so there is no long run. For the return of an "
            "episode, use policy_value with gamma=1."
        )
    return problem.from_start(process.gains())
