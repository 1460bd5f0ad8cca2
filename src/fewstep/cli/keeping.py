"""Keeping what ``fewstep train`` has learned and recorded, however the training ended."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fewstep.core.errors import DataError

if TYPE_CHECKING:
    from fewstep.training.run import Run


class Kept(NamedTuple):
    paths: dict[str, str]
    """Where the run was "saved", and where its "log" is."""
    errors: list[Exception]


def keep(run: "Run", out: Path | None, log: Path | None) -> Kept:
    """Write both files. Trouble with one, such as a diverged learner, does not cost the other."""
    kept = Kept({}, [])
    if out is not None:
        _write(kept, "saved", out, run.save)
    if log is not None:
        from fewstep.logs.writing import write_log

        _write(kept, "log", log, lambda path: write_log(run.log, path))
    return kept


def spare_path(suffix: str, folder: Path = Path()) -> Path:
    paths = (folder / f"interrupted-{number}{suffix}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _write(kept: Kept, name: str, path: Path, write: Callable[[Path], None]) -> None:
    """If the place has filled up or gone since it was checked, use another."""
    for folder in (None, Path, lambda: Path(tempfile.mkdtemp(prefix="fewstep-"))):
        try:
            write(target := spare_path(path.suffix, folder()) if folder else path)
            kept.paths[name] = str(target)
            return
        except Exception as error:
            kept.errors.append(error)
            if not isinstance(error, DataError):
                return
