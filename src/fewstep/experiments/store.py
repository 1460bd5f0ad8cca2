"""Finished runs, kept in SQLite so that a kill at any moment leaves them whole."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fewstep.core.errors import DataError
from fewstep.experiments.cells import Cell
from fewstep.experiments.protocol import COLUMNS
from fewstep.experiments.trial import BATCH_SECONDS, Batch, Record

STORE_FILE = "runs.sqlite"
_FORMAT = 1
_PATIENCE = 60.0  # seconds to wait for another study that is writing to the same folder


class Store:
    """Without a ``folder``, it lasts only until it is closed."""

    def __init__(self, folder: Path | None) -> None:
        self._unwritten: list[tuple[str, str, bytes]] = []
        self._due = 0.0
        self._path = ":memory:" if folder is None else str(folder.resolve() / STORE_FILE)
        with self._explained():
            self._database = sqlite3.connect(self._path, timeout=_PATIENCE)
            if (found := self._database.execute("PRAGMA user_version").fetchone()[0]) > _FORMAT:
                raise DataError(f"{self._path} has format {found}, from a newer fewstep.")
            self._database.executescript(
                f"""BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS batches (cell TEXT, runs TEXT, curves BLOB);
                CREATE INDEX IF NOT EXISTS by_cell ON batches (cell);
                PRAGMA user_version = {_FORMAT};
                COMMIT;"""
            )

    def close(self) -> None:
        self._database.close()

    def add(self, batch: Batch, records: Sequence[Record]) -> None:
        runs = [(seed, *record[1:]) for seed, record in zip(batch.seeds, records, strict=True)]
        curves = np.array([record.curve for record in records], "<f8")
        self._unwritten.append((batch.cell.key, json.dumps(runs), curves.tobytes()))

    def flush(self, *, if_due: bool = False) -> None:
        """Each write waits for the disk, so one is due only a moment after the last."""
        if self._unwritten and not (if_due and time.monotonic() < self._due):
            with self._explained(), self._database:
                self._database.executemany("INSERT INTO batches VALUES (?, ?, ?)", self._unwritten)
            self._unwritten, self._due = [], time.monotonic() + BATCH_SECONDS / 2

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

    def forget(self) -> None:
        with self._explained(), self._database:
            self._database.execute("DELETE FROM batches")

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
