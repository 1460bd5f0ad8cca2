"""The names of the months, in the languages that agencies write in."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

lazy from babel import Locale

from fewstep.tables.table import fold

_LANGUAGES = (
    "en es fr de pt it nl sv nb da fi pl cs sk hu ro tr el ru uk bg sr sr_Latn hr bs sl lt lv et "
    "is ca gl eu id ms vi th zh hi ar he fa sq mk af sw ka hy az uz kk es_PE de_AT"
)
_ALSO = {"de": {"mrz": 3, "maerz": 3}, "es": {"set": 9}, "fr": {"jun": 6, "jul": 7}}
_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii"]


@cache
def _beginnings(language: str) -> dict[str, set[int]]:
    """Return the months that each beginning of a name can stand for."""

    names = dict(_ALSO.get(language, {}))
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            for month, name in Locale.parse(language).months[context][width].items():
                names[re.sub(r"^de? | ", "", fold(name))] = month
    months: dict[str, set[int]] = {}
    for name, month in names.items():
        for length in range(1, len(name)):
            months.setdefault(name[:length], set()).add(month)
    return months | {name: {month} for name, month in names.items()}


def _numbered(label: str) -> set[int]:
    """Read 3, 03, M3, 3月, III or a date in March."""
    if match := re.fullmatch(r"[^\d]*0?(1[0-2]|[1-9])(?: 0)?[^\d]*|\d{4} (\d\d) 01", label):
        return {int(match[1] or match[2])}
    return {_ROMAN.index(label) + 1} if label in _ROMAN else set()


def month_numbers(words: Sequence[str]) -> list[int]:
    """Return each word's month, or 0, in the one language that knows most of the words.

    >>> month_numbers(["Ene", "sept.", "DICIEMBRE", "Total"])
    [1, 9, 12, 0]
    """
    keys = [fold(word) for word in words]
    best = [min(_numbered(key), default=0) for key in keys]
    numbered = best
    for language in _LANGUAGES.split():
        unknown = any(
            key[:1].isalpha() and not month for month, key in zip(best, keys, strict=True)
        )
        if not unknown or len(set(best) - {0}) == 12:
            break
        options = (_beginnings(language).get(key.replace(" ", ""), set()) for key in keys)
        found = [
            min(months) if len(months) == 1 and len(key.encode()) > 2 else number
            for key, months, number in zip(keys, options, numbered, strict=True)
        ]
        best = min(best, found, key=lambda months: months.count(0))
    return best


class MonthRun(NamedTuple):
    """Where twelve months stand in a row of labels, and the month that comes first."""

    places: list[int]
    first: int
    named: bool


def find_months(labels: Sequence[str]) -> MonthRun | None:
    """Find twelve months in order, perhaps with flags between them or a misspelling among them.

    >>> find_months("Jahr Nov Dez Jan Feb Mrz Apr Mai Jun Jul Aug Sep Okt Mittel".split())
    MonthRun(places=[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], first=11, named=True)
    """
    keys = [fold(label) for label in labels[:60]]
    if sum(map(bool, keys)) < 12:
        return None
    if run := _best_run([_numbered(key) for key in keys], 12):
        return MonthRun(*run, named=False)
    words = [[key.replace(" ", ""), *(it for it in key.split() if len(it) > 2)] for key in keys]
    for languages, needed in ((["en"], 12), (_LANGUAGES.split(), 7)):
        known = [_beginnings(language) for language in languages]
        options = [{m for it in own for names in known for m in names.get(it, ())} for own in words]
        if run := _best_run(options, needed):
            return MonthRun(*run, named=True)
    # Subtotals may stand between the months, and a pivot table may have sorted them by name.
    months = month_numbers([key if key.isalpha() and len(key) > 2 else "" for key in keys])
    order = [month for month in months if month]
    if sorted(order) != list(range(1, 13)):
        return None
    steps = {(after - month) % 12 for month, after in pairwise(order)}
    order = order if steps == {1} else order[::-1] if steps == {11} else sorted(order)
    return MonthRun([months.index(month) for month in order], order[0], named=True)


def _best_run(options: list[set[int]], needed: int) -> tuple[list[int], int] | None:
    best, most = None, needed - 1
    for step in (1, 2, 3):
        for start in range(len(options) - 11 * step):
            places = list(range(start, start + 12 * step, step))
            for first in sorted(options[start]):
                fits = [(first + i - 1) % 12 + 1 in options[at] for i, at in enumerate(places)]
                known = sum(bool(options[at]) for at in places)
                if fits[-1] and sum(fits) == known > most:
                    best, most = (places, first), sum(fits)
    return best
