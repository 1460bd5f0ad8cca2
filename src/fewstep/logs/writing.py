"""Writing a recorded log."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike, as_path, atomic_writer

_OWN_HEADER = re.compile(
    r"episode,step,(obs(_\d+)?,)+(action(_\d+)?,)+reward,(next_obs(_\d+)?,)+terminated,truncated"
)


def check_replaceable(path: PathLike) -> None:
    """Refuse to write over anything but an earlier recording."""
    target = as_path(path)
    if target.suffix.lower() not in (".csv", ".parquet") or target.is_dir():
        raise SettingError(f"A log is written as a .csv or a .parquet file, which {path} is not.")
    if target.exists() and target.stat().st_size and not _OWN_HEADER.fullmatch(_header(target)):
        raise DataError(f"{path} exists and is not a recorded log, so it was left alone.")


def _header(path: Path) -> str:
    try:
        if path.suffix.lower() == ".parquet":
            return ",".join(parquet.read_schema(path).names)
        with path.open(encoding="ascii", errors="replace") as file:
            return file.readline(100_000).strip()
    except (OSError, pa.ArrowException):
        return ""


def write_log(log: pd.DataFrame, path: PathLike) -> None:
    """Write ``run.log`` atomically, as CSV or Parquet by the ending of ``path``."""
    check_replaceable(path)
    table = pa.Table.from_pandas(log, preserve_index=False)
    with atomic_writer(path) as file:
        if as_path(path).suffix.lower() == ".parquet":
            parquet.write_table(table, file)
        else:  # A recording holds only numbers, which Arrow writes far sooner than pandas does.
            file.write(f"{','.join(log.columns)}\n".encode())
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))
