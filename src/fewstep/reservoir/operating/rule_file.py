"""An operating rule's file: versioned JSON, checked as it is read."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fewstep.core.errors import DataError
from fewstep.core.files import FileKind, PathLike, as_path, write_text
from fewstep.reports.folder import settle
from fewstep.reservoir.units import parse_unit
from fewstep.tables.text import read_text

RULE_FILE = "rule.json"
_MAX_BYTES = 200_000_000


def _is_rule(path: Path) -> bool:
    saved = path.stat().st_size <= _MAX_BYTES and json.loads(path.read_bytes())
    return isinstance(saved, dict) and {"format", "method", "recommended"} <= saved.keys()


_KIND = FileKind("an operating rule", _is_rule)


def write_rule(path: PathLike, text: str) -> None:
    write_text(path, text, _KIND)


def read_rule[T](path: PathLike, parse: Callable[[dict[str, Any]], T]) -> T:
    """Return what ``parse`` makes of the rule in a file, or in a study's output folder."""
    file = as_path(path) / RULE_FILE if as_path(path).is_dir() else as_path(path)
    settle(file.parent)
    if file.suffix == ".csv" or not file.exists():
        raise DataError(
            f"{path} holds no {RULE_FILE}. Give the folder that a reservoir study wrote."
        )
    text = read_text(file, max_bytes=_MAX_BYTES)
    try:
        return parse(json.loads(text))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DataError(f"{file} is not a rule that this fewstep can read: {cause}.") from None


def is_network(saved: dict[str, Any]) -> bool:
    return "layout" in saved


def labels(saved: dict[str, Any], latest_format: int) -> dict[str, Any]:
    """Return the fields that a dam's rule and a network's share."""
    if saved["format"] != latest_format:
        raise ValueError(f"its format is {saved['format']!r}, not {latest_format} or earlier")
    rate = parse_unit(str(saved["rate"]), "volume").name if saved.get("rate") else None
    return {"method": str(saved["method"]), "recommended": str(saved["recommended"]), "rate": rate}


def checked_array(source: dict[str, Any], name: str, *shape: int) -> Any:
    values = np.array(source[name], dtype=float)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"'{name}' is damaged")
    return values
