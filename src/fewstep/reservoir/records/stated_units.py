"""The unit that a table states for a column, held against the unit that the user gives."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import pyarrow.compute as pc

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.parameters import parameter_labels
from fewstep.reservoir.units import SCALE_WORDS, Dimension, Unit, find_unit, parse_unit
from fewstep.tables.cells import NUMBER, sample
from fewstep.tables.table import Table, fold, without_unit

# Beside a unit, these make it another one. A mere sign might also be part of a gauge's name.
_FACTOR = re.compile(
    rf"(?i)({'|'.join(SCALE_WORDS)}|thous?|milli[aeo]\w+|milhares|tsd|tausend|mrd|mln|тыс|млн"
    r"|.*[万億亿]|[x×*/]\W?1[0e]\S*|'000|10+'?s|10(\^|\*\*)\S+|10[⁻⁰-⁹²³]+)s?\.?"
)
_FACTOR_SIGN = re.compile(
    r"(?i)tens?|mill?\.?|miles|kilo|mega|[kmx×*千]|[10][0,.]+|10[3-9]|1?e[-+]?\d+"
    r"|0[.,]\d+|/[2-9]|\d+[x×]|[x×*]\d+"
)
# These do so only right before it, or in its bracket: there is also a Half Moon Bay.
_MULTIPLIER = re.compile(
    r"(?i)(hal(f|ves)|quarter|double|triple|twice|dozen|myriad|trillion|(ten|hundred|thousand"
    r"|million)th|milli|micro|centi|deci|de[ck]a|hecto|giga|tera|halbe?|demi|[¼-¾⅐-⅞])s?-?"
)
# Beside a unit, these leave it as it is.
_PLAIN = re.compile(
    r"(in|en|of|de|units?|mean|average|avg|total|net|gross|daily|monthly|natural|observed|value"
    r"|q\w{0,4}|\w*flows?|discharge|runoff|fnf|release|storage|vol\w*|capacity|evap\w*|caudal"
    r"|provisional|estimated|computed|usgs|(19|20)\d\d|(?!10+$)\d{8,15}"
    r"|debit|vazao|\w+fluss|portata|aport\w+|afluen\w+|)"
)
_LEVEL = re.compile(
    r"(mean |daily |water |river |lake )*(stage|level|gau?ge (height|ht)|elev(ation)?|wasserstand"
    r"|nivel|niveau)( m| cm| ft| feet)?|.*\b(stage|level|height|ele|elev(ation)?) (m|cm|ft|feet)"
)
_EXTREME = re.compile(r"q?(max|min)(im(um|a|o))?|peak|highest|lowest")
_PREAMBLE_UNIT = re.compile(
    r"(?im)(?:^\W*(?:(?:data\w*|flow|discharge)\W+)?(?:units?(?: of meas\w+)?|einheit)\W+|\bCUNIT)"
    r"([^|\n]+)"
)
_FLOW_TITLE = re.compile(r"flows?\b|discharge|runoff|fluss|caudal|debit|vazao|portata")
_TITLE_FACTOR = re.compile(
    rf"(?i)(\bin|\bx|×|\() ?(({'|'.join(SCALE_WORDS)})s?|1,?000(,?000)?'?s?|10\^\d)"
    r"(\W*$| of| ac| m3)"
    r"|\b(scal(e|ing) factor|multiplier|(multipl(y|ied)|divided?) by)\W+(?!1(\.0*)?$)[\d.]"
)
_SCALED = re.compile(r"taf|maf|TMC|[MGk]\w+|dam3|10\^.*")
_MOST_WORDS = 6


class Statement(NamedTuple):
    """A unit in a label, and what stands beside it.

    That is ``nothing`` that could change it, a ``factor``, or unknown words ``before``
    or ``after``.
    """

    label: str
    unit: Unit
    beside: Literal["nothing", "factor", "before", "after"]


def settle_unit(
    table: Table, column: int, given: str | Unit | None, step: str, *, alone: bool
) -> Unit:
    """Return the unit given, or else the one that the table states. The two must agree.

    ``step`` is the time that a row covers, which a plain amount is taken to be per. A unit in
    the preamble counts if the column is ``alone``.
    """
    labels = _labels(table, column) + parameter_labels(table, column)
    stated = _statements(labels, ("volume", "length"))
    titles = [row for row in table.header if row != table.names and (alone or not any(row[1:]))]
    lines = [" ".join(row).strip()[-200:] for row in titles]
    if alone and not stated:
        stated = _stated_above(lines)
    stated = [_under_titles(it, lines, alone) for it in stated]
    where = f"{table.source} gives '{table.title(column)}' in"
    name = fold(without_unit(table.names[column]))
    sure = [it.unit for it in stated if it.beside == "nothing"]
    if given is None and not sure:
        if stated:
            raise _unclear(table, stated[0])
        raise SettingError(
            f"Give the unit of {table.source} with --unit: a volume per row (m3, Mm3, ML, GL, af, "
            "taf) or a mean rate (m3/s, cfs, ML/day)."
        )
    unit = parse_unit(sure[0] if given is None else given)
    if unit.dimension != "length" or (given is None and "evap" not in name):
        if lengths := [it for it in sure if it.dimension == "length"]:
            wanted = "a volume" if given is None else unit
            raise SettingError(f"{where} {lengths[0]}, not {wanted}: it is a level or a depth.")
        parse_unit(unit, "volume")
    for other in stated:
        _check_agreement(table, where, other, unit, step)
    is_storage = unit.dimension == "volume" and (stated or (not unit.per and "level" in name))
    if _LEVEL.fullmatch(name) and not is_storage:
        raise DataError(f"{table.source} has a water level in '{table.title(column)}', not a flow.")
    return unit


def _stated_above(lines: list[str]) -> list[Statement]:
    """Return the unit of a line such as ``Unit: cfs``, or else of a title about flow."""
    declared = _PREAMBLE_UNIT.findall("\n".join(lines))
    if declared:
        return _statements([declared[0].strip()], ("volume", "length")) * (len(declared) == 1)
    titles = _statements([it for it in lines if _FLOW_TITLE.search(fold(it))], ["volume"])
    sure = {it.unit: it for it in titles if it.beside == "nothing"}
    return list(sure.values()) if len(sure) == 1 else []


def _under_titles(stated: Statement, lines: list[str], alone: bool) -> Statement:
    """Add a factor that a title gives, unless the unit has it already or is of another kind."""
    unit = stated.unit
    if stated.beside != "nothing" or _SCALED.fullmatch(unit.amount):
        return stated
    for line in filter(_TITLE_FACTOR.search, lines):
        own = [it.unit for it in _units_in(line) if it.unit.dimension == unit.dimension]
        if not own or (own[0].per == unit.per and own[0] != unit and _is_power(own[0], unit)):
            return Statement(f"{line}: {stated.label}", unit, "factor" if alone else "before")
    return stated


def _is_power(unit: Unit, other: Unit) -> bool:
    """Tell whether the sizes differ by a power of ten."""
    return abs(math.remainder(math.log10(unit.size / other.size), 1)) < 1e-9


def _check_agreement(table: Table, where: str, stated: Statement, unit: Unit, step: str) -> None:
    other = stated.unit
    alike = (unit.dimension, unit.per or step) == (other.dimension, other.per or step)
    is_same = alike and math.isclose(unit.size, other.size)
    if stated.beside == "nothing" and not is_same:
        raise SettingError(
            f"{where} {other}, not {unit}. --unit is the unit of the file, and --to the unit of "
            "the result."
        )
    gallons = "gal" in unit.amount and "gal" in other.amount
    is_multiple = alike and (_is_power(unit, other) or gallons)
    if (stated.beside == "factor" and is_same) or (stated.beside == "before" and not is_multiple):
        raise _unclear(table, stated)


def _unclear(table: Table, stated: Statement) -> SettingError:
    return SettingError(
        f"{table.source} has '{stated.label:.80}', of which only {stated.unit} is understood. Give "
        "all of its unit with --unit, any factor first, as a power of ten. Any other factor, or "
        "the area of a flow per area, must be multiplied out in the file."
    )


def names_an_extreme(label: str) -> bool:
    """Tell whether a label says no more than that it holds the highest or the lowest flow.

    >>> [names_an_extreme(it) for it in ("Qmax", "Daily min. flow (cfs)", "Min River", "Q L/min")]
    [True, True, False, False]
    """
    words = fold(re.sub(r"(?i)(/|\bper|(?<![^\W_])l)[ _]?min", " ", label)).split()
    others = [it for it in words if not _EXTREME.fullmatch(it)]
    is_plain = all(_PLAIN.fullmatch(it) or find_unit(it) or it == "s" for it in others)
    return is_plain and len(others) < len(words)


def stated_units(table: Table, column: int, dimensions: Collection[Dimension]) -> list[Unit]:
    """Return the units of these ``dimensions`` that the table surely gives for a column."""
    stated = _statements(_labels(table, column), dimensions)
    return [it.unit for it in stated if it.beside == "nothing"]


def written_after(table: Table, column: int) -> list[str]:
    """Return what follows the numbers in a column's cells, such as a unit or a flag."""
    cells = pc.utf8_normalize(sample(table.columns[column]), "NFKC")
    tails = pc.extract_regex(cells, rf"^{NUMBER.replace('(', '(?:')}(?P<tail>.*)").drop_null()
    return list(tails.field("tail").unique().to_pylist())


def _labels(table: Table, column: int) -> list[str]:
    labels = table.labels[column] + written_after(table, column)
    for at, name in enumerate(table.names):
        if fold(name) in ("unit", "units", "unit of measure"):
            labels += table.text(at).unique()[:20].to_pylist()
    return labels


def _statements(labels: list[str], dimensions: Collection[Dimension]) -> list[Statement]:
    # A factor may have a header row to itself.
    bare = [re.sub(r"^in |[()\[\] ]", "", it) for it in labels]
    factors = [it for it in bare if _FACTOR.fullmatch(it)]
    factors += [it for it in bare[1:] if re.fullmatch(r"100+|1(,000)+|0\.0*1", it)]
    found = (next(_units_in(" ".join([it[-200:], *factors[:1]])), None) for it in labels)
    # Beside a flow, a lone letter is a flag. Beside a level, it is metres.
    flag = r"(.*[\s_(\[])?L\W*|\W*\w\W*" if "volume" in dimensions else ""
    stated = [it for it in found if it and it.unit.dimension in dimensions]
    return [it for it in stated if not re.fullmatch(flag, it.label, re.IGNORECASE)]


def _units_in(label: str) -> Iterator[Statement]:
    """Yield the units in a label, as in ``Inflow (cfs)`` or ``FNF_AF``, the last bracket first."""
    parted = re.sub(r"(?<=[\w³])[*×x](?=1[0e])", " x", re.sub("[.·](?=km)", "/", label))
    parted = re.sub("(?<=[万億亿千])(?=[a-zA-Z])", " ", parted)
    parts = [
        re.findall(r"/?(?:[^\s_,;:/]|(?<=\d),(?=\d))+|/", part.rstrip("* "))
        for part in re.split(r"[()\[\]\uff08\uff09]", parted)
    ]
    for at, words in reversed(list(enumerate(parts))):
        bracketed = at % 2 == 1
        earlier, later = (
            [it for part in side for it in part] for side in (parts[:at], parts[at + 1 :])
        )
        for start, stop, unit in _spans(words):
            before, after = earlier + words[:start], words[stop:] + later
            # Within a bracket, all is unit. Outside, a name comes first.
            prefix = words[:start] if bracketed else _after_name(words[:start], words[start])
            beside = words if bracketed else _nearest(words[:start])
            is_multiplied = any(map(_MULTIPLIER.fullmatch, beside))
            if unit.dimension == "length":  # Many are ordinary words too, as "in" is.
                if stop - start == len(words) and (bracketed or not before + after):
                    yield Statement(label, unit, "nothing")
            elif is_multiplied or _has_factor(before, after, prefix if bracketed else []):
                yield Statement(label, unit, "factor")
            elif not all(_PLAIN.fullmatch(fold(it)) for it in after):
                if bracketed or not words[stop:] or "gal" in unit.amount:
                    yield Statement(label, unit, "after")
            elif _may_be_qualified(before, prefix, unit):
                yield Statement(label, unit, "before")
            elif bracketed or not words[stop:]:
                yield Statement(label, unit, "nothing")


def _nearest(before: list[str]) -> list[str]:
    return [it for it in before if fold(it) not in ("of", "de", "a", "an")][-1:]


def _has_factor(before: list[str], after: list[str], in_bracket: list[str]) -> bool:
    """Tell whether the words around a unit multiply it, or divide it by an area."""
    divisor = find_unit(re.sub(r"^(/|per |pro )", "", " ".join(after[:3])))
    return (
        any(map(_FACTOR.fullmatch, _nearest(before) + after))
        or any(map(_FACTOR_SIGN.fullmatch, in_bracket + after[:1]))
        or bool(divisor and divisor.dimension == "area")
    )


def _may_be_qualified(before: list[str], prefix: list[str], unit: Unit) -> bool:
    return (
        not all(_PLAIN.fullmatch(fold(it)) for it in prefix)
        or any(map(_FACTOR.fullmatch, before))
        or any(map(_FACTOR_SIGN.fullmatch, before[-1:]))
        or ("gal" in unit.amount and any(re.match("imp|uk|brit", fold(it)) for it in before))
    )


def _spans(words: list[str]) -> Iterator[tuple[int, int, Unit]]:
    """Yield the runs of words that spell a unit: the first first, and the longest first."""
    for start in range(len(words)):
        for stop in range(min(len(words), start + _MOST_WORDS), start, -1):
            if unit := find_unit(" ".join(words[start:stop]).lstrip("/")):
                yield start, stop, unit


def _after_name(words: list[str], opening: str) -> list[str]:
    """Return the words between a column's name and its unit, which starts with ``opening``."""
    plain = [at + 1 for at, word in enumerate(words) if _PLAIN.fullmatch(fold(word))]
    # In "Gauge 1000 cfs", the number may be the gauge's.
    return words[plain[-1] :] if plain else words if opening[0].isdigit() else []
