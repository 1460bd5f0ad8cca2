"""What the commands share when they print."""

import json
import math
import shutil
import textwrap
from collections.abc import Mapping
from typing import Annotated, Any

import typer

JsonFlag = Annotated[
    bool, typer.Option("--json", help="Print one JSON object and nothing else on standard output.")
]


def print_json(result: dict[str, Any]) -> None:
    """Print ``result`` as strict JSON, in which a number that is not finite becomes null."""
    print(json.dumps(_plain(result), allow_nan=False))


def print_rows(rows: Mapping[str, object], indent: int = 0) -> None:
    """Print labels and their texts as two columns."""
    margin = indent + max(map(len, rows)) + 2
    width = max(shutil.get_terminal_size((100, 24)).columns, margin + 30)
    for label, text in rows.items():
        lines = textwrap.wrap(
            str(text), width - margin, break_long_words=False, break_on_hyphens=False
        )
        print(f"{' ' * indent + label:{margin}}" + f"\n{' ' * margin}".join(lines))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
