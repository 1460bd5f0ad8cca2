"""Any policy as a table of the chance of each action in each state."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.policies import policy_table
from fewstep.planning.mdp import MDP
from fewstep.planning.results import Solution


@dataclass(frozen=True)
class ByStep:
    """A policy with a row for each step, which becomes a table only when it is wanted."""

    rows: Any
    admissible: Flags

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, step: int) -> Floats:
        return policy_table(self.rows[step], self.admissible.shape, ~self.admissible)


Chances = Floats | ByStep


def chances_of(policy: Any, mdp: MDP, steps: int | None = None) -> Chances:
    """``policy`` is a table, a function of the state, or has either as its ``policy``.

    An array has a row for each step only if it has ``steps`` rows, since it could be a slip.
    """
    admissible, shape = mdp.admissible, (mdp.states, mdp.actions)
    if isinstance(policy, Solution) and policy.steps is not None:
        return ByStep(policy.policy, admissible)
    policy = getattr(policy, "policy", policy)
    if isinstance(policy, Mapping):
        policy = policy.get
    choices = _ask_everywhere(policy, admissible) if callable(policy) else policy
    try:
        table = np.asarray(choices, float)
    except TypeError, ValueError:
        table = np.empty(0)  # It is then refused like any other misshapen table.
    if table.shape != shape and table.shape in ((steps, *shape), (steps, mdp.states)):
        return ByStep(table, admissible)
    return policy_table(table, shape, ~admissible)


def _ask_everywhere(policy: Callable[..., Any], admissible: Flags) -> list[Any]:
    if not admissible.all() and _takes_mask(policy):
        return [policy(state, mask=mask) for state, mask in enumerate(admissible)]
    return [policy(state) for state in range(len(admissible))]


def _takes_mask(policy: Callable[..., Any]) -> bool:
    try:
        return "mask" in inspect.signature(policy).parameters
    except ValueError:  # Some built-in functions have no signature.
        return False
