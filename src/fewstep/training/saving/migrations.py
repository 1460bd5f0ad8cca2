"""Bringing the contents of an older run file up to the current format, one version at a time."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]

# Format 1 named each array by its path through the parts' fields. These apply in turn.
_RENAMED = {
    r"^trainee\.(learner\.)?": "",
    r"^recorder\.": "recording.",
    r"^opposer\.": "opposition.",
    r"^weights$": "action_values",
    r"^policy$": "pending_policy",
    r"^errors$": "error_moments",
    r"^scaled$": "features_scaled",
    r"^(\w*trace)\.z\.": r"\1.",
    r"^actor\.theta$": "actor.weights",
    r"^actor\.gradient\.fisher\.": "actor.inverse_fisher.",
    r"^opposition\.opposites\.values\.": "opposition.approximator.",
    r"^opposition\.outcomes\.": "opposition.model.",
    r"^policies\.champion\.": "policies.best.",
    r"^policies\.challenger\.": "policies.behaviour.",
    r"^policies\.scout\.": "policies.exploration.",
    r"^method\.pupil\.": "policies.learning.",
    r"^(policies\.\w+)\.basis\.(frame\.)?": r"\1.",
    r"^memory\.": "buffer.",
}


def _from_format_1(header: Header, arrays: Arrays) -> None:
    for name in list(arrays):
        renamed = name
        for pattern, replacement in _RENAMED.items():
            renamed = re.sub(pattern, replacement, renamed)
        arrays[renamed] = arrays.pop(name)
    if "action_values" in arrays:
        arrays["pending_values"] = arrays.pop("values")
        arrays["initial_value"] = np.zeros(1)  # It was put into the weights.


MIGRATIONS: dict[int, Callable[[Header, Arrays], None]] = {1: _from_format_1}
"""For each older version, what turns it into the next one, in place."""
