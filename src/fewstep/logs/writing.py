"""Writing a recorded log."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike, atomic_writer
from fewstep.tables.writing import write_csv

_OWN_HEADER = re.compile(
    r"episode,step,(obs(_\d+)?,)+(action(_\d+)?,)+reward,(next_obs(_\d+)?,)+terminated,truncated"
)


def check_replaceable(path: PathLike) -> None:
    """Refuse to write over anything but an earlier recording."""
    target = Path(path)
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
    if Path(path).suffix.lower() == ".csv":
        write_csv(log, path)
        return
    with atomic_writer(path) as file:
        log.to_parquet(file, index=False)
