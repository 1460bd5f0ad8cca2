"""The optimum of an MDP that is given as arrays. Nothing here knows of environments."""

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats
from fewstep.core.errors import ConvergenceError
from fewstep.planning.criteria import Discounted
from fewstep.planning.episodic import Episodic
from fewstep.planning.iteration import Iteration
from fewstep.planning.linear import ROUNDING
from fewstep.planning.mdp import MDP, Problem, action_values, sweep
from fewstep.planning.methods import METHODS
from fewstep.planning.results import Solution

MAX_ITERATIONS = 100_000


def optimal_values(mdp: MDP, gamma: float, guess: Floats | None = None) -> Floats:
    """V* for a ``gamma`` below 1, sooner if the ``guess`` is near. The arrays are not checked."""
    unpaid = mdp._replace(reward=np.zeros(len(mdp.reward)))
    going_on = action_values(unpaid, 1.0, np.ones(mdp.states))
    ends = (going_on < 1 - ROUNDING) & mdp.admissible
    iteration = Iteration(Discounted(mdp, ends, gamma), None, guess)
    iteration.run(METHODS["auto"](iteration), MAX_ITERATIONS)
    return iteration.values


def optimum(
    problem: Problem, gamma: float, method: str, tolerance: float | None, max_iterations: int
) -> Solution:
    """The best policy when time is unlimited."""
    mdp, ends = problem.mdp, problem.ends
    criterion = Discounted(mdp, ends, gamma) if gamma < 1 else Episodic(mdp, ends, problem.start)
    iteration = Iteration(criterion, tolerance)
    bound = iteration.run(METHODS[method](iteration), max_iterations)
    values, policy = iteration.values, iteration.policy.astype(np.int64)
    if isinstance(criterion, Episodic):
        doomed = criterion.doomed
        values[doomed], policy[doomed] = -np.inf, mdp.admissible[doomed].argmax(axis=1)
    returns = values, problem.from_start(values), gamma, None, mdp, values
    return Solution(*returns, policy, method, iteration.count, bound)


def backward_induction(problem: Problem, gamma: float, steps: int) -> Solution:
    """The best policy for each of so many steps, from the last to the first (Puterman, 1994)."""
    mdp = problem.mdp
    limits.refuse_past(limits.TABLE_ENTRIES, steps * mdp.states, "pairs of a step and a state")
    policy, choices = np.empty((steps, mdp.states), np.int64), np.zeros(mdp.states, np.uint32)
    values, later, bound = np.zeros(mdp.states), np.zeros(mdp.states), 0.0
    for step in reversed(range(steps)):
        values, later = later, values
        changes = sweep(mdp, gamma, later, values, choices, False)
        policy[step], bound = choices, gamma * bound + ROUNDING * np.abs(values).max()
        if not bound < np.inf:
            raise ConvergenceError("The values overflow. Scale the rewards down.")
        if changes == (0.0, 0.0):  # Every earlier step would repeat this one.
            policy[:step] = choices
            break
    returns = values, problem.from_start(values), gamma, steps, mdp, later
    return Solution(*returns, policy, "backward-induction", steps - step, float(bound))
