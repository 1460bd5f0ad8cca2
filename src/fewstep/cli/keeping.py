"""Keeping what ``fewstep train`` has learned and recorded, however the training ended."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from fewstep.core.errors import DataError
lazy from fewstep.logs.writing import write_log
lazy from fewstep.training.run import Run


class Kept(NamedTuple):
    paths: dict[str, str]
    """Where the run was "saved", and where its "log" is."""
    errors: list[Exception]


def keep(run: Run, out: Path | None, log: Path | None, start: Path) -> Kept:
    """Write both files. Trouble with one, such as a diverged learner, does not cost the other.

    The paths count from the folder ``start``, which the environment may have left.
    """
    kept = Kept({}, [])

    def write(name: str, asked: Path, writer: Callable[[Path], None]) -> None:
        for path in _places(asked, start):
            try:
                writer(start / path)
                kept.paths[name] = str(path)
                return
            except Exception as error:
                kept.errors.append(error)
                if not isinstance(error, DataError):
                    return

    if out is not None:
        write("saved", out, run.save)
    if log is not None:
        write("log", log, lambda path: write_log(run.log, path))
    return kept


def spare_name(suffix: str, folder: Path) -> Path:
    names = (Path(f"interrupted-{number}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not (folder / name).exists())


def _places(asked: Path, start: Path) -> Iterator[Path]:
    """The place may have filled up or gone since it was checked."""
    yield asked
    yield spare_name(asked.suffix, start)
    yield Path(tempfile.mkdtemp(prefix="fewstep-"), f"interrupted-1{asked.suffix}")
