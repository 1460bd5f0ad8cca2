"""Policies over discrete states, as users give them."""

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError


def policy_table(policy: ArrayLike, shape: tuple[int, int], forbidden: ArrayLike = False) -> Floats:
    """π(a | s) from an action's number, or a row of probabilities, for each state."""
    given, (states, actions) = np.asarray(policy), shape
    if given.shape == (states,) and np.isin(given, np.arange(actions)).all():
        table = np.zeros(shape)
        table[np.arange(states), given.astype(int)] = 1.0
    elif given.shape == shape and (given >= 0).all() and np.allclose(given.sum(axis=1), 1.0):
        table = given / given.sum(axis=1, keepdims=True)
    else:
        raise SettingError(
            f"A policy gives each of the {states} states an action from 0 to {actions - 1}, or "
            f"{actions} probabilities that sum to 1."
        )
    for state, action in np.argwhere((table > 0) & np.asarray(forbidden, bool))[:1]:
        raise SettingError(f"The policy takes action {action} in state {state}: not admissible.")
    return table
