"""An operating rule's file: versioned JSON, checked as it is read."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fewstep.agents.replay.context import ContextGrid
from fewstep.core.errors import DataError
from fewstep.core.files import FileKind, PathLike, as_path, write_text
from fewstep.core.settings import number
from fewstep.reservoir.units import parse_unit
from fewstep.tables.text import read_text

RULE_FILE = "rule.json"
_FORMAT = 1
_MAX_BYTES = 200_000_000


def _is_rule(path: Path) -> bool:
    saved = path.stat().st_size <= _MAX_BYTES and json.loads(path.read_bytes())
    return isinstance(saved, dict) and {"format", "method", "recommended"} <= saved.keys()


_KIND = FileKind("an operating rule", _is_rule)


def write_rule(path: PathLike, fields: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": _FORMAT, **fields}, default=np.ndarray.tolist), _KIND)


def read_rule(path: PathLike) -> dict[str, Any]:
    """Return the fields of the rule in a file, or in a study's output folder."""
    file = as_path(path) / RULE_FILE if as_path(path).is_dir() else as_path(path)
    if file.suffix == ".csv" or not file.exists():
        raise DataError(
            f"{path} holds no {RULE_FILE}. Give the folder that a reservoir study wrote."
        )
    text = read_text(file, max_bytes=_MAX_BYTES)
    try:
        return _checked(json.loads(text))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DataError(f"{file} is not a rule that this fewstep can read: {cause}.") from None


def _checked(saved: dict[str, Any]) -> dict[str, Any]:
    if saved["format"] != _FORMAT:
        raise ValueError(f"its format is {saved['format']}, not {_FORMAT}")
    _, averages, levels, storages = np.shape(saved["releases"])
    if not storages or np.any(np.diff(saved["storages"]) <= 0):
        raise ValueError("'storages' is damaged")

    def array(source: dict[str, Any], name: str, *shape: int) -> Any:
        values = np.array(source[name], dtype=float)
        if values.shape != shape or not np.isfinite(values).all():
            raise ValueError(f"'{name}' is damaged")
        return values

    context = saved["context"]
    return {
        "method": str(saved["method"]),
        "recommended": str(saved["recommended"]),
        "unit": parse_unit(str(saved["unit"]), "volume").name,
        "inflow_known": bool(saved["inflow_known"]),
        "dead_storage": number("dead_storage", saved["dead_storage"], least=0),
        "demand": array(saved, "demand", 12),
        "smallest_cut": number("smallest_cut", saved["smallest_cut"], least=0, most=1),
        "gauge": array(saved, "gauge", 2, len(saved["gauge"][0])),
        "flood_curve": array(saved, "flood_curve", 12),
        "context": ContextGrid(
            array(context, "levels", 12, levels),
            array(context, "averages", 12, averages),
            array(context, "usual_averages", 12, levels),
            number("memory", context["memory"], least=1),
        ),
        "storages": array(saved, "storages", storages),
        "releases": array(saved, "releases", 12, averages, levels, storages),
    }
