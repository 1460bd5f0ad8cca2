"""Finding the unit in a label, and judging whether the words beside it change it."""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from fewstep.reservoir.units import SCALE_WORDS, Dimension, Unit, find_unit
from fewstep.tables.table import fold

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
_EXTREME = re.compile(r"q?(max|min)(im(um|a|o))?|peak|highest|lowest")
_MOST_WORDS = 6


class Statement(NamedTuple):
    """A unit in a label, and what stands beside it.

    That is ``nothing`` that could change it, a ``factor``, or unknown words ``before``
    or ``after``.
    """

    label: str
    unit: Unit
    beside: Literal["nothing", "factor", "before", "after"]


def statements(labels: list[str], dimensions: Collection[Dimension]) -> list[Statement]:
    """Return what each of a column's labels says of a unit of these ``dimensions``."""
    # A factor may have a header row to itself.
    bare = [re.sub(r"^in |[()\[\] ]", "", it) for it in labels]
    factors = [it for it in bare if _FACTOR.fullmatch(it)]
    factors += [it for it in bare[1:] if re.fullmatch(r"100+|1(,000)+|0\.0*1", it)]
    found = (next(units_in(" ".join([it[-200:], *factors[:1]])), None) for it in labels)
    # Beside a flow, a lone letter is a flag. Beside a level, it is metres.
    flag = r"(.*[\s_(\[])?L\W*|\W*\w\W*" if "volume" in dimensions else ""
    stated = [it for it in found if it and it.unit.dimension in dimensions]
    return [it for it in stated if not re.fullmatch(flag, it.label, re.IGNORECASE)]


def units_in(label: str) -> Iterator[Statement]:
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


def names_an_extreme(label: str) -> bool:
    """Tell whether a label says no more than that it holds the highest or the lowest flow.

    >>> [names_an_extreme(it) for it in ("Qmax", "Daily min. flow (cfs)", "Min River", "Q L/min")]
    [True, True, False, False]
    """
    words = fold(re.sub(r"(?i)(/|\bper|(?<![^\W_])l)[ _]?min", " ", label)).split()
    others = [it for it in words if not _EXTREME.fullmatch(it)]
    is_plain = all(_PLAIN.fullmatch(it) or find_unit(it) or it == "s" for it in others)
    return is_plain and len(others) < len(words)
