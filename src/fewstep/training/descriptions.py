"""Settings as plain JSON data, and back. Only the library's own classes can be named."""

import dataclasses
from collections.abc import Mapping, MutableMapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewstep.core.settings import KNOWN_SETTINGS


class UserCodeError(Exception):
    """A setting was a class or a function of the user's, which a file does not hold."""


def to_data(value: Any, arrays: MutableMapping[str, NDArray[Any]]) -> Any:
    """Describe ``value``, moving any arrays in it into ``arrays``."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        return [to_data(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"mapping": {key: to_data(item, arrays) for key, item in value.items()}}
    if (kind := KNOWN_SETTINGS.get(type(value).__name__)) is type(value) and kind is not None:
        names = [field.name for field in dataclasses.fields(kind)]
        fields = {name: to_data(getattr(value, name), arrays) for name in names}
        return {"kind": type(value).__name__, "fields": fields}
    if hasattr(value, "tocoo"):
        matrix = value.tocoo()
        return {"sparse": to_data([matrix.data, matrix.row, matrix.col, matrix.shape], arrays)}
    if hasattr(value, "__array__"):
        name, array = f"setting.{len(arrays)}", np.asarray(value)
        if array.dtype == object:
            return to_data(array.tolist(), arrays)
        arrays[name] = array
        return {"array": name}
    return {"user code": type(value).__name__}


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
            from scipy.sparse import coo_array

            values, rows, columns, shape = from_data(pieces, arrays)
            return coo_array((values, (rows, columns)), shape=shape)
        case {"array": name}:
            return arrays[name]
        case {"user code": name}:
            raise UserCodeError(name)
    return data
