"""Any policy as a table of the chance of each action in each state."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.envs.tables import Tables


def chances_of(policy: Any, tables: Tables) -> Floats:
    """``policy`` is a table, a function of the state, or has either as its ``policy``."""
    states, actions = tables.states, tables.actions
    policy = getattr(policy, "policy", policy)
    if isinstance(policy, Mapping):
        policy = policy.get
    choices = _ask_everywhere(policy, tables) if callable(policy) else policy
    try:
        table = np.asarray(choices, float)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape == (states,):
        for state in np.flatnonzero(~np.isin(table, np.arange(actions)))[:1]:
            raise SettingError(
                f"In state {state} the policy gives {table[state]:g}, which is not one of the "
                f"actions 0 to {actions - 1}."
            )
        table = 1.0 * (table[:, None] == np.arange(actions))
    if table.shape != (states, actions):
        raise SettingError(
            f"A policy must give each of the {states:,} states an action, or the chances of "
            f"all {actions} actions."
        )
    totals = table.sum(axis=1)
    for state in np.flatnonzero((table < 0).any(axis=1) | ~np.isclose(totals, 1))[:1]:
        raise SettingError(f"The policy's chances in state {state} are not a distribution.")
    if tables.forbidden is not None:
        for state, action in np.argwhere(tables.forbidden & (table > 0))[:1]:
            raise SettingError(f"The policy's action {action} is not admissible in state {state}.")
    return np.asarray(table / totals[:, None])


def _ask_everywhere(policy: Callable[..., Any], tables: Tables) -> list[Any]:
    if tables.forbidden is not None and _takes_mask(policy):
        return [policy(state, mask=mask) for state, mask in enumerate(~tables.forbidden)]
    return [policy(state) for state in range(tables.states)]


def _takes_mask(policy: Callable[..., Any]) -> bool:
    try:
        return "mask" in inspect.signature(policy).parameters
    except ValueError:  # Some built-in functions have no signature.
        return False
