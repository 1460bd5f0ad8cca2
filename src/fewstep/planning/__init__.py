"""Exact dynamic programming on finite MDPs, so that learners can be scored against the optimum."""

from fewstep.planning.evaluation import average_reward, policy_value
from fewstep.planning.results import PolicyValue, Solution
from fewstep.planning.solving import solve

__all__ = ["PolicyValue", "Solution", "average_reward", "policy_value", "solve"]
