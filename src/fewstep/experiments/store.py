"""Finished runs, kept in SQLite so that a kill at any moment leaves them whole."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from fewstep.core.errors import DataError
from fewstep.core.files import FileKind, check_writable, write_errors
from fewstep.experiments.cells import Cell
from fewstep.experiments.inputs import UNWATCHED
from fewstep.experiments.protocol import COLUMNS
from fewstep.experiments.trial import BATCH_SECONDS, Batch, Record

_FILE = "runs.sqlite"
_FORMAT = 1
_NOTE_INPUT = "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?)"
_PATIENCE = 60.0  # seconds to wait for another study that is writing to the same folder


def _is_store(path: Path) -> bool:
    with path.open("rb") as file:
        first_page = file.read(4096)
    return first_page.startswith(b"SQLite") and b"TABLE batches (cell TEXT, runs" in first_page


_KIND = FileKind("a study's store of runs", _is_store)


class Store:
    """Without a ``folder``, it lasts only until it is closed."""

    def __init__(self, folder: Path | None) -> None:
        self._unwritten: list[tuple[str, str, bytes]] = []
        self._inputs: set[tuple[str, bytes, str]] = set()
        self._due = 0.0
        self._path = ":memory:" if folder is None else str(folder.resolve() / _FILE)
        if folder is not None:
            check_writable(folder / _FILE, _KIND)
            with write_errors(folder):
                folder.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._database = sqlite3.connect(self._path, timeout=_PATIENCE)
            if (found := self._database.execute("PRAGMA user_version").fetchone()[0]) > _FORMAT:
                raise DataError(f"{self._path} has format {found}, from a newer fewstep.")
            self._database.executescript(
                f"""BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS batches (cell TEXT, runs TEXT, curves BLOB);
                CREATE INDEX IF NOT EXISTS by_cell ON batches (cell);
                CREATE TABLE IF NOT EXISTS inputs (
                    origin TEXT, name BLOB, state TEXT, UNIQUE (origin, name, state));
                PRAGMA user_version = {_FORMAT};
                COMMIT;"""
            )

    def close(self) -> None:
        self._database.close()

    def add(self, batch: Batch, records: Sequence[Record]) -> None:
        runs = [(seed, *record[1:4]) for seed, record in zip(batch.seeds, records, strict=True)]
        curves = np.array([record.curve for record in records], "<f8")
        self._unwritten.append((batch.cell.key, json.dumps(runs), curves.tobytes()))
        self._inputs |= {(batch.cell.user_code, os.fsencode(n), s) for n, s in records[0].inputs}

    def flush(self, *, if_due: bool = False) -> None:
        """Each write waits for the disk, so one is due only a moment after the last."""
        if self._unwritten and not (if_due and time.monotonic() < self._due):
            with self._explained(), self._database:
                self._database.executemany("INSERT INTO batches VALUES (?, ?, ?)", self._unwritten)
                self._database.executemany(_NOTE_INPUT, self._inputs)
            self._unwritten, self._inputs = [], set()
            self._due = time.monotonic() + BATCH_SECONDS / 2

    def find(self, cell: Cell) -> dict[int, Record]:
        """The runs of a cell, by seed."""
        found, shape = {}, (len(cell.place.protocol.marks), len(COLUMNS))
        with self._explained():
            query = "SELECT runs, curves FROM batches WHERE cell = ? ORDER BY rowid"
            for text, numbers in self._database.execute(query, (cell.key,)).fetchall():
                runs = json.loads(text)
                curves = np.frombuffer(numbers, "<f8").reshape(len(runs), *shape)
                for (seed, failure, training, testing), curve in zip(runs, curves, strict=True):
                    found[seed] = Record(curve, str(failure), float(training), float(testing))
        return found

    def inputs(self) -> list[tuple[str, str, str]]:
        """What kept runs read: the digest of their code, a name, and its state at the time."""
        with self._explained():
            rows = self._database.execute("SELECT origin, name, state FROM inputs")
            return [(origin, os.fsdecode(name), state) for origin, name, state in rows]

    def forget(self, origin: str = "") -> None:
        """Discard the runs of the user's code with this digest, or else all."""
        self.flush()
        with self._explained(), self._database:
            self._database.execute("DELETE FROM batches WHERE cell LIKE ? || '%'", (origin,))
            self._database.execute("DELETE FROM inputs WHERE origin LIKE ? || '%'", (origin,))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DataError:
            raise
        except sqlite3.OperationalError as error:
            raise DataError(f"Cannot keep runs in {self._path}: {error}.") from error
        except (sqlite3.Error, ValueError, TypeError) as error:
            raise DataError(
                f"{self._path} is damaged ({error}). Delete it to run the study afresh."
            ) from error


def close_study(folder: Path) -> None:
    """Runs whose inputs cannot all be watched serve only to finish the study that made them."""
    with closing(Store(folder)) as store:
        for origin in {origin for origin, name, _ in store.inputs() if name == UNWATCHED}:
            store.forget(origin)
