"""Taking rows of cells from a spreadsheet: xlsx, xlsm, xlsb, xls or ods."""

import io
import zipfile
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fewstep.core.errors import DataError, LimitError, SettingError
from fewstep.tables.cells import cell_text
from fewstep.tables.grid import Grid, from_rows
from fewstep.tables.table import listing

MAX_SHEET_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    """Tell by content, since agencies also give text files the ending .xls."""
    return content.startswith((_ZIP, _OLE))


def split_sheets(content: bytes, source: str, sheet: str | None) -> Iterator[tuple[str, Grid]]:
    """Yield the name and cells of the sheet asked for, or else of each visible sheet."""
    try:
        if content.startswith(_ZIP):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).filelist)
            if unpacked > MAX_UNPACKED_BYTES:
                raise LimitError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in _chosen(book, source, sheet):
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = cells.end or (0, 0)
            if (last_row + 1) * (last_column + 1) > MAX_SHEET_CELLS:
                raise LimitError(f"{source}, sheet '{name}' spans over {MAX_SHEET_CELLS:,} cells.")
            rows = [
                [cell_text(cell) for cell in row] for row in cells.to_python(skip_empty_area=False)
            ]
            yield name, from_rows(rows, source)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise DataError(f"{source} cannot be read as a spreadsheet: {error}.") from None


def _chosen(book: CalamineWorkbook, source: str, sheet: str | None) -> list[str]:
    sheets = [it for it in book.sheets_metadata if it.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return [it.name for it in sheets if it.visible == SheetVisibleEnum.Visible]
    names = [it.name for it in sheets if it.name.strip().casefold() == sheet.strip().casefold()]
    if not names:
        choices = listing((it.name for it in sheets), 40)
        raise SettingError(f"{source} has no sheet '{sheet}'. Its sheets are {choices}.")
    return names[:1]
