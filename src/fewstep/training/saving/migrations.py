"""Bringing the contents of an older run file up to the current format, one version at a time."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewstep.core.actions import Actions
from fewstep.core.buffer import labels_from
from fewstep.core.rows import transitions_of
from fewstep.training.bridge.spaces import bounds_of, from_described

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
    if header["agent"].get("kind") == "Auto":
        header["agent"]["fields"]["networks"] = False  # It goes on as the agent that it was.
    if header["agent"].get("kind") == "ActorCritic":
        header["agent"]["fields"]["curiosity"] = 0.0
    if "action_values" in arrays:
        arrays["pending_values"] = arrays.pop("values")
        arrays["initial_value"] = np.zeros(1)  # It was put into the weights.
    if "counts.used" in arrays:
        arrays["counts.used"], arrays["clock"] = np.split(arrays["counts.used"], [2])
        arrays["counts.totals"], arrays["best_value"] = np.split(arrays["counts.totals"], [4])
    if "buffer.rows" in arrays:
        arrays["clock"] = np.delete(arrays["clock"], 2)
        arrays["networks_tried"] = np.zeros(1, bool)
    for name in ("buffer", "recording"):
        if f"{name}.rows" in arrays:
            _label_rows(name, header, arrays)


def _label_rows(name: str, header: Header, arrays: Arrays) -> None:
    """Rows had no labels, so imagined ones go on counting as real. Their actions were levels."""
    rows = arrays[f"{name}.rows"][: arrays.pop(f"{name}.used")[0]]
    steps = transitions_of(rows, 0)
    if name == "buffer":
        starts = arrays.pop("buffer.opening")[: len(rows)]
        arrays["buffer.forbidden"] = arrays["buffer.forbidden"][: len(rows)]
    else:
        starts = np.ones(len(rows), bool)
        abandoned = (steps.states[1:] != steps.successors[:-1]).any(axis=1)
        starts[1:] = (steps.terminated | steps.truncated)[:-1] | abandoned
        arrays["recording.forbidden"] = np.zeros((len(rows), 0), bool)
    arrays[f"{name}.labels"] = labels = labels_from(starts)
    episode, step, _ = labels[-1] if len(rows) else (0, -1, 0)
    arrays[f"{name}.cursor"] = np.array([episode, step + 1, len(rows)])

    fine = header["agent"].get("kind") == "Auto" and header["shape"] is None
    actions = Actions.cut(*bounds_of(from_described(header["action_space"])), fine)
    taken = actions.numbers(steps.actions) if actions.is_vector else steps.actions
    arrays[f"{name}.rows"] = steps._replace(actions=taken).rows()


MIGRATIONS: dict[int, Callable[[Header, Arrays], None]] = {1: _from_format_1}
"""For each older version, what turns it into the next one, in place."""
