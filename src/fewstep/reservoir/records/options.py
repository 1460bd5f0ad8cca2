"""The choices that a user can make in reading a record."""

import re
from typing import TypedDict

import numpy as np

from fewstep.core.errors import SettingError
from fewstep.reservoir.units import Unit


class Options(TypedDict, total=False):
    """The keywords of :func:`read_inflow`. None is each one's default."""

    to: str | Unit | None
    """The unit of the result."""
    column: str | None
    sheet: str | None
    where: str | None
    """``NAME=VALUE``: the rows to read of a table that holds several series."""
    start: object
    """The first month, as ``YYYY-MM``, or the first year."""
    until: object
    """The last month or year, which is included."""
    fill: str | None
    missing: object
    """Further codes that stand for a missing value: one, or a list."""
    negatives: str | None
    duplicates: str | None
    date_order: str | None
    decimal: str | None
    first_month: object
    """The month of the first cell of a table that does not settle it, as ``YYYY-MM``."""


CHOICES = {
    "fill": ("linear", "seasonal", "zero", "keep"),
    "negatives": ("keep", "zero"),
    "duplicates": ("first", "last", "mean"),
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": (".", ","),
}


def check_options(options: Options) -> None:
    """Refuse an unknown keyword or choice."""
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise SettingError(f"'{name}' is not one of {', '.join(Options.__annotations__)}.")
        if name in CHOICES and value not in (None, *CHOICES[name]):
            choices = " or ".join(map(repr, CHOICES[name]))
            raise SettingError(f"--{name.replace('_', '-')} must be {choices}, not {value!r}.")


def parse_month(value: object, option: str, default_month: int = 1) -> np.datetime64 | None:
    """Read ``YYYY-MM``, a date, or a year, which stands for its ``default_month``."""
    if value is None:
        return None
    match = re.fullmatch(r"(\d{4})(?:[-/](0?[1-9]|1[0-2])(?:[-/]\d\d?\b.*)?)?", str(value).strip())
    if match is None:
        raise SettingError(f"{option} must be a month such as 1983-01, not '{value}'.")
    return np.datetime64(f"{match[1]}-{int(match[2] or default_month):02}", "M")
