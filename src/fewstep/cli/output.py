"""What the commands share when they print."""

import shutil
import textwrap
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from fewstep.core.descriptions import strict_json

JsonFlag = Annotated[
    bool, typer.Option("--json", help="Print one JSON object and nothing else on standard output.")
]


def print_json(result: dict[str, Any]) -> None:
    print(strict_json(result))


def print_rows(rows: Mapping[str, object], indent: int = 0) -> None:
    """Print labels and their texts as two columns."""
    margin = indent + max(map(len, rows)) + 2
    width = max(shutil.get_terminal_size((100, 24)).columns, margin + 30)
    for label, text in rows.items():
        lines = textwrap.wrap(
            str(text), width - margin, break_long_words=False, break_on_hyphens=False
        )
        print(f"{' ' * indent + label:{margin}}" + f"\n{' ' * margin}".join(lines))
