"""Settings as plain JSON data, and back. Only the library's own classes can be named.

There are two spellings. People read and write ``{"kind": "linear", "start": 1, ...}``, in study
files, commands and tables. A saved run tags each table, so that it can hold any key and any array.
"""

import json
import math
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import coo_array

from fewstep.core.settings import KNOWN_SETTINGS, call_with, fields_of, is_settings, one_of

USER_CODE = "user code"


class UserCodeError(Exception):
    """A setting was a class or a function of the user's, which a file does not hold."""


def strict_json(data: Any, indent: int | None = None) -> str:
    """``data`` as JSON that any parser reads. A number that is not finite becomes null."""
    lenient = json.dumps(data, default=lambda array: array.tolist())
    return json.dumps(json.loads(lenient, parse_constant=lambda name: None), indent=indent)


def to_description(value: Any, identify: Callable[[Any], str]) -> Any:
    """``value`` as people spell it. What ``identify`` returns stands for an array or for code."""

    def other(item: Any) -> Any:
        return {"array" if isinstance(item, np.ndarray) else USER_CODE: identify(item)}

    return _plain(value, other, tagged=False)


def from_description(name: str, value: Any) -> Any:
    """Let a file or a command line spell a part as a table, with its class under ``kind``.

    ``{"kind": "linear", "start": 1, "end": 0.1, "steps": 1000}`` is ``Linear(1, 0.1, 1000)``.
    """
    if not isinstance(value, Mapping):
        return value
    kinds = {key.lower(): cls for key, cls in KNOWN_SETTINGS.items()}
    kind = one_of(f"kind of {name}", str(value.get("kind")).lower().replace("-", ""), kinds)
    given = {key: from_description(key, item) for key, item in value.items() if key != "kind"}
    return call_with(kinds[kind], kind, given)


def to_data(value: Any, arrays: MutableMapping[str, NDArray[Any]]) -> Any:
    """``value`` as a saved run spells it, with any arrays in it moved into ``arrays``."""

    def other(item: Any) -> Any:
        if isinstance(item, tuple):
            return to_data([*item], arrays)
        if isinstance(item, Mapping):
            return {"mapping": {key: to_data(inner, arrays) for key, inner in item.items()}}
        if hasattr(item, "tocoo"):
            matrix = item.tocoo()
            return {"sparse": to_data([matrix.data, matrix.row, matrix.col, matrix.shape], arrays)}
        if not hasattr(item, "__array__"):
            return {USER_CODE: type(item).__name__}
        name, array = f"setting.{len(arrays)}", np.asarray(item)
        if array.dtype == object:
            return to_data(array.tolist(), arrays)
        arrays[name] = array
        return {"array": name}

    return _plain(value, other, tagged=True)


def from_data(data: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    match data:
        case list():
            return tuple(from_data(item, arrays) for item in data)
        case {"mapping": items}:
            return {key: from_data(item, arrays) for key, item in items.items()}
        case {"kind": kind, "fields": fields}:
            given = {name: from_data(item, arrays) for name, item in fields.items()}
            return KNOWN_SETTINGS[kind](**given)
        case {"sparse": pieces}:
            values, rows, columns, shape = from_data(pieces, arrays)
            return coo_array((values, (rows, columns)), shape=shape)
        case {"array": name}:
            return arrays[name]
        case {"user code": name}:
            raise UserCodeError(name)
    return data


def _plain(value: Any, other: Callable[[Any], Any], tagged: bool) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if not tagged and isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # The text "Infinity", since strict JSON has no such number.
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range) or type(value) is tuple:
        return [_plain(item, other, tagged) for item in value]
    if is_settings(value):
        fields = {name: _plain(item, other, tagged) for name, item in fields_of(value).items()}
        return {"kind": type(value).__name__, **({"fields": fields} if tagged else fields)}
    if not tagged and isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(item, other, tagged) for key, item in value.items()}
    return other(value)
