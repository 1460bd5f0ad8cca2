"""Finding a table's years, and placing the months of water years."""

import re
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Ints
from fewstep.core.errors import DataError, SettingError
from fewstep.tables.cells import sample
from fewstep.tables.dates import full_years
from fewstep.tables.table import Table, fold

_YEAR_WORDS = (
    "year|years|yr|yy|yyyy|wy|ano|anos|anio|anno|annee|an|any|jahr|jaar|ar|aar|vuosi|rok|ev|yil"
    "|sene|tahun|nam|godina|leto|год|рік|година|ετοσ|年|年份|年度|년|연도"
)
_WATER_YEAR = re.compile(r"\bwy\b|water ?y(ea)?r|hydro\w* (year|jahr)|abflussjahr|an+o h?idro")
_YEAR = re.compile(
    r"(?:[A-Za-z]{2} ?)?(?P<year>\d{1,4})"
    r"(?:[.,]0+|-(?:01-01|12-31)[ 0:.]*| ?[-/–] ?(?P<next>\d{1,4}))? ?(?:[*年]+|\(\w\))?"
)
_LIKELY_YEARS = range(1500, 2201)
_GROUPED = re.compile(r"^([12])[\s.,](\d{3})$")  # As a spreadsheet may format 1990.


class Years(NamedTuple):
    """Each row's year, or -1. A label such as 1950/51 gives its first year and is a ``span``."""

    labels: Ints
    span: bool
    notes: tuple[str, ...]


def read_years(cells: list[str], *, named: bool) -> Years | None:
    """Return the years in ``cells``, if most are. Unless ``named`` so, they must be likely ones."""
    found, spans = {}, 0
    for cell in set(cells):
        if match := _YEAR.fullmatch(_GROUPED.sub(r"\1\2", cell)):
            year = int(match["year"])
            follows = f"{year + 1:04}".endswith(match["next"] or "")
            if follows and (named or year in _LIKELY_YEARS):
                found[cell] = year
                spans += match["next"] is not None
    labels = np.array([found.get(cell, -1) for cell in cells], dtype=int)
    numbered = sum(bool(re.search(r"\d", cell)) for cell in set(cells))
    if len(found) <= 0.7 * numbered:
        return None
    labels, notes = full_years(labels) if labels.max() < 100 else (labels, ())
    return Years(labels, 2 * spans > len(found), notes)


def year_column(table: Table, among: list[int]) -> tuple[int, Years] | None:
    """Return the column whose values run on like years, best one that is named so."""
    named = [at for at in among if says_year(table.names[at])]
    for at in sorted(among, key=lambda at: (at not in named, says_water_year(table.names[at]))):
        if read_years(sample(table.columns[at]).to_pylist(), named=at in named):
            years = read_years(table.text(at).to_pylist(), named=at in named)
            # A year's total may be named "Year" too.
            if years and (_run_on(years.labels) or (at in named and _likely(years.labels))):
                return at, years
    return None


def _likely(labels: Ints) -> bool:
    return bool(np.isin(labels[labels >= 0], _LIKELY_YEARS).all())


def _run_on(labels: Ints) -> bool:
    steps = np.diff(np.unique(labels[labels >= 0]))
    return bool(np.count_nonzero(steps == 1) >= 0.7 * len(steps) - 1)


def says_year(label: str) -> bool:
    """Tell whether a label speaks of years."""
    return bool(re.search(rf"\b({_YEAR_WORDS})\b", fold(label)))


def says_water_year(text: str) -> bool:
    """Tell whether a label or a title speaks of water years."""
    return bool(_WATER_YEAR.search(fold(text)))


def first_calendar_years(
    table: Table, years: Years, label: str, opening: int | None, given: np.datetime64 | None
) -> tuple[Ints, int, tuple[str, ...]]:
    """Return the calendar year in which each labelled year opens, its opening month, and notes.

    ``opening`` is the month that the table puts first, and ``given`` the user's word on it.
    """
    first = int(years.labels[years.labels >= 0][0])
    cells = [table.preamble, *(str(it[0]) for it in table.columns)]
    if given is not None:
        year, month = divmod(int(given.astype(int)), 12)
        shift = year + 1970 - first
        shifts = (0,) if years.span else (0, -1)
        if opening not in (None, 1, month + 1) or (shift not in shifts and not years.notes):
            raise SettingError(
                f"--first-month {given} does not fit the table's first year, {first}."
            )
        opening = month + 1
    elif opening is None or (opening == 1 and (years.span or says_water_year(label))):
        starts = {f"{first}-10": f"October {first}"}
        if not years.span:
            starts[f"{first - 1}-10"] = f"October {first - 1}"
        if not (years.span or says_water_year(label)):
            starts[f"{first}-01"] = "January"
        examples = (f"--first-month {it} if it starts in {name}" for it, name in starts.items())
        raise DataError(
            f"{table.source} does not say in which month its years start. Give that month "
            f"for its first year, such as {', or '.join(examples)}."
        )
    elif opening == 1 or years.span:
        shift = 0
    elif opening == 11 or (
        opening == 10 and re.search(r"\bwy(\b|\d)|water ?y", fold(" ".join(cells)))
    ):
        shift = -1  # The customs of central Europe and of the United States.
    else:
        raise DataError(
            f"{table.source} has years that start in month {opening}, and agencies name such a "
            f"year after either its start or its end. If year {first} ends in {first}, give "
            f"--first-month {first - 1}-{opening:02}; else give --first-month {first}-{opening:02}."
        )
    notes = years.notes
    if opening != 1:
        notes += (f"The water year {first} was read as starting in {first + shift}-{opening:02}.",)
    return np.where(years.labels >= 0, years.labels + shift, -1), opening, notes
