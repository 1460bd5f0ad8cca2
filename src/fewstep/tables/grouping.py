"""Telling the space in 4 500 from a space between two columns."""

import re
from collections import Counter
from collections.abc import Iterable

from fewstep.core.errors import DataError

_GROUPED = re.compile(r"(?<!\S)-?[1-9]\d{0,2}(\s\d{3})+([.,]\d+)?(?!\S)")
_UNBROKEN = re.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}(?!\d))")
_FEW_THOUSAND = re.compile(r"\s[1-9]\s\d{3}(?!\d)")
_ROW = re.compile(r"\s*\d\S*(\s+[-+.]*\d\S*|\s+\S{1,4})+\s*")
_REGULAR, _SAMPLE = 0.8, 500

REMEDY = "If spaces group thousands, as in 4 500, remove them or separate the columns with tabs."


def with_groups_joined(lines: list[str], source: str) -> list[str]:
    """Return the lines with 4 500 as 4'500, if only that gives a table which fits its header."""
    lines = [it if it.isascii() or " " not in it else _UNBROKEN.sub("'", it) for it in lines]
    places = [at for at, line in enumerate(lines[:_SAMPLE]) if _ROW.fullmatch(line)]
    rows = [lines[at] for at in places]
    if not any(map(_GROUPED.search, rows)):
        return lines
    names = len(next((it.split() for it in lines[: places[0]][::-1] if re.search(r"\w", it)), []))
    (apart, apart_share), (joined, share) = _usual_width(rows), _usual_width(map(_joined, rows))
    fits, is_too_wide = joined in (names, names + 1), apart > names + 2
    evens_out = share > apart_share + 0.2 and (fits or not names)
    all_in_pairs = apart != names and apart - joined >= 6 and 2 * joined > apart
    if share >= _REGULAR and (evens_out or all_in_pairs or (fits and is_too_wide and names > 3)):
        return [_joined(it) if _ROW.fullmatch(it) else it for it in lines]
    in_thousands = sum(bool(_FEW_THOUSAND.search(row)) for row in rows) >= _REGULAR * len(rows)
    if is_too_wide and in_thousands and joined <= names + 1 and 2 * names > apart:
        raise DataError(
            f"{source}, line {places[0] + 1}: there are about {apart} values under {names} "
            f"names. {REMEDY}"
        )
    return lines


def _joined(line: str) -> str:
    return _GROUPED.sub(lambda number: re.sub(r"\s", "'", number[0]), line)


def _usual_width(rows: Iterable[str]) -> tuple[int, float]:
    """Return the commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row.split()) for row in rows)
    [(width, count)] = widths.most_common(1)
    return width, count / widths.total()
