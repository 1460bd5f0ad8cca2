"""Reading a column as dates, however they are spelled."""

from contextlib import suppress
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.errors import DataError
from fewstep.tables.cells import DATE, MISSING, NUMBER, Cells, matches, sample
from fewstep.tables.months import month_numbers
from fewstep.tables.table import Table

type Days = NDArray[np.datetime64]

ORDERS = {"ymd": "year, month, day", "dmy": "day, month, year", "mdy": "month, day, year"}
_PAST_HOUR = (
    r"[:h](?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+)|:(?P<milli>\d{3}))?)? ?(?P<half>[ap]\.?m\b\.?)?"
)
_TIME = rf"(?P<hour>\d{{1,9}}){_PAST_HOUR}"
_ZONE_NAME = r"(?: ?[(\[]?[a-z][a-z/_ ]*[)\]]?)?"
_ZONE = rf"{_ZONE_NAME} ?(?:(?P<zone>[-+]\d\d??)(?::?(?P<zone_minute>\d\d))?)?{_ZONE_NAME}"
_PART = r"\d{1,4}|[\pL\pM]+"
_STAMP = (
    rf"^(?P<a>{_PART})[-/.,' ]*(?P<b>{_PART})(?:[-/.,' ]+(?P<c>\d{{1,4}}))?\.?"
    rf"(?:[- t,_/:]+(?P<hour>\d\d?){_PAST_HOUR}{_ZONE})?$"
)
_DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
# Each rewrites one family of spellings as parts with separators between them.
_REWRITES = (
    (r"^\d\d?[.,]\d\d?$", ""),  # 12.5 is a number.
    (r"^(\d{4})(\d\d)(\d\d)(?:\.0$|$|([- t_/:]?\d\d))", r"\1-\2-\3 \4"),
    (r"^(\d{4}-\d\d-\d\d)(?:z|[-+]\d\d:00)$", r"\1"),
    (rf"^({_DAY})[- t_/:]+(\d\d)[-.]?(\d\d)[-.]?(\d\d)", r"\1 \2:\3:\4"),
    (rf"^({_DAY})[- t_/:]+(\d\d)(?:\.?(\d\d)| ?h?)(z?)$", r"\1 \2:\3\4"),
    (r" (\d\d):(z?)$", r" \1:00"),
    (r"^(\d{4})m?(\d\d)(?:\.0)?$", r"\1-\2"),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(\d)(?:st|nd|rd|th|er)\b| del?\b", r"\1"),
    (r"(\d) ?[年月日년월일]", r"\1 "),
    (r"^(\d\d?)(\pL{3,})(\d+)", r"\1 \2 \3"),
)
_LONG = 5000  # rows
_SERIAL_ZERO = np.datetime64("1899-12-30")


class Dates(NamedTuple):
    """Each row's day (NaT where it has none), its time of day, and what was assumed."""

    days: Days
    seconds: Floats
    notes: tuple[str, ...] = ()


def make_days(year: Ints, month: Ints, day: Ints | int = 1) -> Days:
    """Return these days, and NaT for any that the calendar does not have."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (np.asarray(day) - 1).astype("m8[D]")
    real = (year >= 1) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(real, days, np.datetime64("NaT", "D"))


def distinct(days: Days) -> Days:
    """Return the different dates, in order."""
    known = np.sort(days[~np.isnat(days)])
    return known[np.diff(known.view(int), prepend=known[:1].view(int) - 1) > 0]


def full_years(years: Ints) -> tuple[Ints, tuple[str, ...]]:
    """Give two-digit years the latest century that keeps them out of the future."""
    short = (years >= 0) & (years < 100)
    if not short.any():
        return years, ()
    now, full = date.today().year, years.copy()
    running = np.unwrap(years[short], period=100).astype(int)
    if np.abs(np.diff(running)).max(initial=0) <= 10:  # In order, so a century can be counted.
        full[short] = running + (now - running.max()) // 100 * 100
    else:
        full[short] += (now - years[short]) // 100 * 100
    return full, (f"Two-digit years were read as {full[short].min()} to {full[short].max()}.",)


def looks_like_dates(cells: Cells) -> bool:
    """Tell whether most of a column's filled cells are dates."""
    if pa.types.is_timestamp(cells.type):
        return True
    text = sample(cells, 50)
    text = text.filter(pc.not_equal(text, ""))
    # A plain number is a date only if it starts or ends with a likely year.
    likely = (
        r"(1[89]|20)\d\d((\.?\d\d){1,2}(\.0?| ?\d{4,6}([.,]\d+)?)?|\. ?\d\d?\. ?\d\d?\.?)"
        r"|\d\d?\.(\d\d?\.\d\d|(1[89]|20)\d\d).*"
    )
    is_number = matches(text, NUMBER)
    shaped = np.where(is_number, matches(text, likely), matches(text, r".*\d{4}.*"))
    if not (shaped | is_number).all():  # This pattern is slow to compile.
        shaped |= ~is_number & matches(text, DATE)
    if 2 * shaped.sum() <= len(text):
        return False
    readings = _readings(_parts(text)).values()
    return any(2 * np.count_nonzero(~np.isnat(days)) > len(text) for days, _ in readings)


def read_dates(table: Table, column: int, order: str | None = None) -> Dates:
    """Read a column of dates. ``order`` is needed only if the dates themselves leave it open."""
    dates, offsets = _local_times(table, column, order)
    universal = dates.seconds - offsets
    if (universal[~np.isnat(dates.days)] % 86_400 == 0).all():  # Days in UTC, in local time.
        return dates._replace(days=dates.days + np.nan_to_num(universal // 86_400).astype("m8[D]"))
    return dates


def read_instants(table: Table, column: int, order: str | None = None) -> Floats:
    """Return the seconds since 1970, which run on evenly where an offset from UTC changes."""
    if (stamps := _iso_stamps(table, column)) is not None:
        return np.where(np.isnat(stamps), np.nan, stamps.view(np.int64) / 1e6)
    (days, seconds, _), offsets = _local_times(table, column, order)
    midnights = (days - np.datetime64(0, "D")) / np.timedelta64(1, "s")
    return np.asarray(midnights + seconds - np.nan_to_num(offsets))


def _iso_stamps(table: Table, column: int) -> Days | None:
    """Plain ISO dates, the common case, need no study."""
    cells = table.columns[column]
    with suppress(pa.ArrowInvalid):
        if not pa.types.is_timestamp(cells.type):
            sample(cells := table.text(column)).cast(pa.timestamp("us"))  # To fail is slow.
        return np.asarray(cells.cast(pa.timestamp("us"), safe=False))
    return None


def _local_times(table: Table, column: int, order: str | None) -> tuple[Dates, Floats]:
    """Return the dates as written, and their offsets from UTC in seconds, or NaN."""
    if (stamps := _iso_stamps(table, column)) is not None:
        days = stamps.astype("M8[D]")
        return Dates(days, (stamps - days) / np.timedelta64(1, "s")), np.full(len(days), np.nan)
    parts = _parts_by_halves(table.text(column))
    readings = _readings(parts)
    valid = {it: np.count_nonzero(~np.isnat(days)) for it, (days, _) in readings.items()}
    fitting = [it for it in readings if valid[it] == max(valid.values())]
    chosen = order or _choose({it: readings[it][0] for it in fitting}, table, column)
    days, notes = readings[chosen]
    spelled = _integers(parts["a"]) >= 0
    _refuse_stray_dates(table, column, days, spelled & (_integers(parts["c"]) >= 0))
    if order is None and any((readings[it][0] != days)[~np.isnat(days)].any() for it in fitting):
        notes += (f"Dates were read as {ORDERS[chosen]}: no other order gives a regular record.",)
    zone = _floats(parts["zone"])
    offsets = zone * 3600 + np.copysign(_integers(parts["zone_minute"]).clip(0) * 60, zone)
    return Dates(days, _seconds(parts), notes), offsets


def read_serial_dates(values: Floats) -> Dates:
    """Read the day numbers that a spreadsheet shows for dates without a date format."""
    whole = np.floor(np.nan_to_num(values).clip(0, 3e6))
    # Spreadsheets count a 29 February 1900, which never was.
    days = _SERIAL_ZERO + (whole + (whole < 60)).astype("m8[D]")
    days[np.isnan(values)] = np.datetime64("NaT", "D")
    note = "Dates were read as a spreadsheet's day numbers, counted from 1900."
    return Dates(days, np.round((values - whole) * 86_400), (note,))


def looks_like_times(cells: Cells) -> bool:
    """Tell whether most of a column's filled cells are times without a date."""
    text = sample(cells)
    return bool(2 * matches(text, f"(?i){_TIME}").sum() > np.sum(~matches(text, MISSING)))


def read_times(cells: Cells) -> Floats:
    """Return the seconds since midnight or since a start, and NaN for a cell without a time."""
    parts = _fields(pc.utf8_lower(cells), _TIME)
    return np.where(_integers(parts["hour"]) < 0, np.nan, _seconds(parts))


def _refuse_stray_dates(table: Table, column: int, days: Days, meant: Flags) -> None:
    """Refuse a cell that was meant as a date, or that starts as one amid dates, but is none."""
    unread = np.isnat(days)
    if unread.any():
        amid = np.cumsum(~unread[::-1])[::-1] > 0
        bad = unread & (meant | (amid & matches(table.text(column), r"\d[^ ]*")))
        table.refuse(column, bad, "is not a date, or not written as the other dates are")


def _parts_by_halves(text: Cells) -> dict[str, Cells]:
    """The same as ``_parts``. A long log has few different hours, and few different endings after
    them, so only a row with each is studied.
    """
    halves = pc.split_pattern(text, ":", max_splits=1)
    if len(text) < _LONG or len(pieces := halves.flatten()) < 1.5 * len(text):
        return _parts(text)
    coded, starts = pieces.dictionary_encode(), np.asarray(halves.offsets)
    codes, is_timed = np.asarray(coded.indices, dtype=int), np.diff(starts) == 2
    heads = 3 * codes[starts[:-1]] + is_timed
    tails = np.where(is_timed, 3 * codes[starts[1:] - 1] + 2, heads)
    examples = np.zeros(3 * len(coded.dictionary), dtype=int)
    examples[heads] = examples[tails] = np.arange(len(text))
    rows, places = np.unique(examples, return_inverse=True)
    parts = _parts(studied := text.take(rows))
    is_plain = matches(studied, r"[^:]*[ tT]\d\d?:.*") & ~matches(parts["minute"], "")
    if not is_plain[is_timed[rows]].all():
        return _parts(text)
    by_head, by_tail = places[heads], places[tails]
    return {
        name: cells.take(by_head if name in ("a", "b", "c", "hour") else by_tail)
        for name, cells in parts.items()
    }


def _parts(text: Cells) -> dict[str, Cells]:
    text = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return _fields(pc.utf8_trim_whitespace(text), _STAMP)


def _fields(text: Cells, pattern: str) -> dict[str, Cells]:
    found = pc.extract_regex(text, pattern)
    fields = zip(found.type, found.flatten(), strict=True)
    return {field.name: cells.fill_null("") for field, cells in fields}


def _integers(cells: Cells) -> Ints:
    """Return the cells that are digits as integers, and -1 for the others."""
    return np.array(pc.if_else(pc.ascii_is_decimal(cells), cells, "-1").cast(pa.int64()))


def _floats(cells: Cells) -> Floats:
    return np.array(pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()))


def _seconds(parts: dict[str, Cells]) -> Floats:
    hour, minute, second = (_integers(parts[it]).clip(0) for it in ("hour", "minute", "second"))
    hour = np.where(
        matches(parts["half"], ""), hour, hour % 12 + 12 * matches(parts["half"], "p.*")
    )
    fraction = _floats(pc.binary_join_element_wise("0.", parts["fraction"], parts["milli"], ""))
    return np.asarray(hour * 3600.0 + minute * 60 + second + fraction)


def read_months(cells: Cells) -> Ints:
    """Return the months that cells name or number, and 0 for other cells."""
    coded = cells.dictionary_encode()
    words = coded.dictionary.to_pylist()
    months = month_numbers(words) if len(words) <= 200 else [0] * len(words)
    return np.array(months, dtype=int).take(np.asarray(coded.indices, dtype=int))


def _readings(parts: dict[str, Cells]) -> dict[str, tuple[Days, tuple[str, ...]]]:
    """Return the days that the parts give in each order."""
    a, b, c = (_integers(parts[it]) for it in "abc")
    long_a, long_b, long_c = (np.asarray(pc.binary_length(parts[it])) > 2 for it in "abc")
    named_a, named_b = (
        read_months(pc.if_else(number < 0, parts[it], "")) for it, number in (("a", a), ("b", b))
    )
    month_a, month_b = np.where(a < 0, named_a, a), np.where(b < 0, named_b, b)
    has_day = c >= 0
    # Each order's year, whether that has its century, month and day.
    month_first = (b, long_b, month_a, 1)
    orders: dict[str, tuple[tuple[ArrayLike, ...], tuple[ArrayLike, ...]]] = {
        "ymd": ((a, long_a, month_b, c), (a, long_a, month_b, 1)),
        "dmy": ((c, long_c, month_b, a), month_first),
        "mdy": ((c, long_c, month_a, b), month_first),
    }
    readings = {}
    for order, (with_day, without) in orders.items():
        year, is_long, month, day = (
            np.where(has_day, *it) for it in zip(with_day, without, strict=True)
        )
        if order != "ymd":
            month[long_a & (a >= 0)] = 0
        full, notes = full_years(np.where(is_long | (month <= 0), -1, year))
        readings[order] = make_days(np.where(is_long, year, full), month, day), notes
    return readings


def _choose(readings: dict[str, Days], table: Table, column: int) -> str:
    """Return the one order that gives a record with few holes, or ask for it."""
    orders = list({days.tobytes(): order for order, days in readings.items()}.values())
    if len(orders) > 1:
        orders = [order for order in orders if _coverage(readings[order]) > 0.5] or orders
    if len(orders) > 1:
        row = int((readings[orders[0]].view(int) != readings[orders[1]].view(int)).argmax())
        choices = " or ".join(f"--date-order {it} ({readings[it][row]})" for it in orders)
        raise DataError(f"{table.place(row, column)} can be read in several ways. Give {choices}.")
    return orders[0]


def _coverage(days: Days) -> float:
    """Return the share of its span that a daily or a monthly record covers."""
    steps = distinct(days)
    if len(distinct(steps.astype("M8[M]"))) == len(steps):
        steps = steps.astype("M8[M]")
    return len(steps) / float(np.ptp(steps.view(int)) + 1)
