"""Any policy as a table of the chance of each action in each state."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.policies import policy_table
from fewstep.planning.model import Model


def chances_of(policy: Any, model: Model) -> Floats:
    """``policy`` is a table, a function of the state, or has either as its ``policy``."""
    policy = getattr(policy, "policy", policy)
    if isinstance(policy, Mapping):
        policy = policy.get
    admissible = model.admissible
    choices = _ask_everywhere(policy, admissible) if callable(policy) else policy
    try:
        table = np.asarray(choices, float)
    except (TypeError, ValueError):
        table = np.empty(0)  # It is then refused like any other misshapen table.
    return policy_table(table, (model.states, model.actions), ~admissible)


def _ask_everywhere(policy: Callable[..., Any], admissible: Flags) -> list[Any]:
    if not admissible.all() and _takes_mask(policy):
        return [policy(state, mask=mask) for state, mask in enumerate(admissible)]
    return [policy(state) for state in range(len(admissible))]


def _takes_mask(policy: Callable[..., Any]) -> bool:
    try:
        return "mask" in inspect.signature(policy).parameters
    except ValueError:  # Some built-in functions have no signature.
        return False
