"""What the commands that run studies share."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

from fewstep.cli.options import look_here_for_modules
from fewstep.core.errors import SettingError

Workers = Annotated[int | None, typer.Option(help="Runs at a time. By default, one a core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
]
Imports = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="MODULE", help="A module that registers your environment."),
]

_INTERRUPTED = 130
_MOST_ROWS = 60


@contextmanager
def running_study(out: Path | None, imports: list[str] | None = None) -> Iterator[None]:
    """Keep standard output for the result, and say what Ctrl-C has left."""
    try:
        with redirect_stdout(sys.stderr):
            for name in imports or []:
                _import(name.removesuffix(".py"))
            yield
    except KeyboardInterrupt:
        kept = f" The finished runs are in {out}, and the same command goes on from there."
        print(f"Interrupted.{kept if out else ''}", file=sys.stderr)
        sys.exit(_INTERRUPTED)


def print_table(table: pd.DataFrame, indent: int = 2) -> None:
    rows = [list(table.columns), *table.head(_MOST_ROWS).astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(" " * indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def _import(name: str) -> None:
    look_here_for_modules()
    try:
        importlib.import_module(name)
    except (ImportError, TypeError, ValueError) as error:
        raise SettingError(f"Cannot import {name}: {error}.") from error
