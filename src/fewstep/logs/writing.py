"""Writing a recorded log."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import FileKind, PathLike, as_path, atomic_writer, check_writable

_OWN_HEADER = re.compile(
    r"episode,step,(obs(_\d+)?,)+(action(_\d+)?,)+reward,(next_obs(_\d+)?,)+terminated,truncated"
)


def _header(path: Path) -> str:
    if path.suffix.lower() == ".parquet":
        return ",".join(parquet.read_schema(path).names)
    with path.open(encoding="ascii", errors="replace") as file:
        return file.readline(100_000).strip()


RECORDING = FileKind("a recorded log", lambda path: _OWN_HEADER.fullmatch(_header(path)))


def check_replaceable(path: PathLike, log: pd.DataFrame) -> None:
    """Refuse a path at which ``log`` cannot be written, or where it would cost recorded steps."""
    if as_path(path).suffix.lower() not in (".csv", ".parquet"):
        raise SettingError(f"A log is written as a .csv or a .parquet file, which {path} is not.")
    check_writable(path, RECORDING)
    if (target := as_path(path)).exists() and target.stat().st_size and not _continues(log, target):
        raise DataError(
            f"{path} holds an earlier recording, which was left alone. Name a new file."
        )


def _continues(log: pd.DataFrame, path: Path) -> bool:
    """Whether ``log`` begins with every row of the file, as that of a resumed run does."""
    read = parquet.read_table if path.suffix.lower() == ".parquet" else csv.read_csv
    try:
        earlier = read(path).to_pandas().to_numpy(float)
    except ValueError:
        return False
    return not len(earlier) or np.array_equal(earlier, log[: len(earlier)].to_numpy(float))


def write_log(log: pd.DataFrame, path: PathLike) -> None:
    """Write ``run.log`` atomically, as CSV or Parquet by the ending of ``path``."""
    check_replaceable(path, log)
    table = pa.Table.from_pandas(log, preserve_index=False)
    with atomic_writer(path, RECORDING) as file:
        if as_path(path).suffix.lower() == ".parquet":
            parquet.write_table(table, file)
        else:  # A recording holds only numbers, which Arrow writes far sooner than pandas does.
            file.write(f"{','.join(log.columns)}\n".encode())
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))
