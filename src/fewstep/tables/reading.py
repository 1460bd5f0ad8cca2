"""From a file or a DataFrame to its table."""

import os
from collections.abc import Callable

import pandas as pd
import pyarrow as pa
lazy from pyarrow.parquet import ParquetFile

from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike
from fewstep.tables.cells import check_size
from fewstep.tables.delimited import split_text
from fewstep.tables.framing import frame
from fewstep.tables.table import Table, listing
from fewstep.tables.text import MAX_FILE_BYTES, as_utf8, read_bytes
from fewstep.tables.workbook import is_workbook, split_sheets


def read_table(
    given: PathLike | pd.DataFrame,
    name: str = "The table",
    *,
    sheet: str | None = None,
    suits: Callable[[Table], bool] = lambda table: len(table) > 1,
    ragged: bool = False,
    max_bytes: int = MAX_FILE_BYTES,
) -> Table:
    """Read a delimited text file, a spreadsheet, a Parquet file, or a DataFrame called ``name``.

    Without ``sheet``, a workbook must have just one sheet that ``suits``. Rows may be wider than
    the header only if ``ragged``.
    """
    if isinstance(given, pd.DataFrame):
        return Table.from_frame(given, name)
    if not isinstance(given, str | os.PathLike):
        raise SettingError(f"{name} must be a file or a DataFrame, not {type(given).__name__}.")
    content, source = read_bytes(given, max_bytes=max_bytes), str(given)
    if is_workbook(content):
        table = _from_workbook(content, source, sheet, suits)
    elif sheet is not None:
        raise SettingError(f"{source} is not a spreadsheet, so it has no sheet '{sheet}'.")
    elif content.startswith(b"PAR1"):
        table = _from_parquet(content, source)
    else:
        content = as_utf8(content, source)
        grid, separator = split_text(content, source)
        del content
        table = frame(grid, source, separator)
    if not table:
        raise DataError(f"{source} holds no rows of numbers.")
    if not ragged:
        table.check_widths()
    return table


def _from_workbook(
    content: bytes, source: str, sheet: str | None, suits: Callable[[Table], bool]
) -> Table | None:
    tables = {
        name: table
        for name, grid in split_sheets(content, source, sheet)
        if (table := frame(grid, f"{source}, sheet '{name}'"))
    }
    names = list(tables)
    if len(names) > 1:
        names = [name for name in names if suits(tables[name])] or names
    if len(names) > 1:
        raise DataError(f"{source} has several sheets. Choose with --sheet: {listing(names, 40)}.")
    return tables[names[0]] if names else None


def _from_parquet(content: bytes, source: str) -> Table:
    try:
        file = ParquetFile(pa.BufferReader(content))
        check_size(source, file.metadata.num_rows, file.metadata.num_columns)
        return Table.from_frame(file.read().to_pandas(), source)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{source} cannot be read as Parquet: {error}") from None
