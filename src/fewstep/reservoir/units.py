"""The units of water engineering.

The vocabulary is closed, and letter case does not matter. A general unit library reads the
trade's spellings wrongly: ``Mm3`` as cubic megametres, ``mcm`` as a length, ``ml`` as millilitres.
"""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError

Dimension = Literal["volume", "length", "area", "power", "energy"]

DAY = 86_400.0
_FOOT = 0.3048
_ACRE = 43_560 * _FOOT**2
_ACRE_FOOT = 1233.48183754752

# Each unit's spellings, the first being its name, and its size in m, m2, m3, W or J.
_SIZES: dict[Dimension, dict[str, float]] = {
    "volume": {
        "m3 cubicmetre cubicmeter": 1.0,
        "Mm3 hm3 mcm": 1e6,
        "km3 bcm": 1e9,
        "dam3 tcm": 1e3,
        "L litre liter dm3": 1e-3,
        "ML megalitre megaliter": 1e3,
        "GL gigalitre gigaliter": 1e6,
        "af acft acreft acrefoot acrefeet": _ACRE_FOOT,
        "taf kaf": 1e3 * _ACRE_FOOT,
        "maf": 1e6 * _ACRE_FOOT,
        "ft3 cf cuft cubicfoot cubicfeet": _FOOT**3,
        "Mcft": 1e6 * _FOOT**3,
        "TMC tmcft": 1e9 * _FOOT**3,
        "cfs-day sfd dsf": DAY * _FOOT**3,
        "gal gallon usgal usgallon": 3.785411784e-3,
        "Mgal": 3785.411784,
        "impgal": 4.54609e-3,
        "Mimpgal": 4546.09,
    },
    "length": {
        "m metre meter masl mamsl mahd msnm maod": 1.0,
        "cm": 1e-2,
        "mm": 1e-3,
        "ft foot feet": _FOOT,
        "in inch inches": _FOOT / 12,
    },
    "area": {
        "m2": 1.0,
        "ha hectare": 1e4,
        "km2 sqkm": 1e6,
        "acre ac": _ACRE,
        "ft2 sqft": _FOOT**2,
        "mi2 sqmi": (5280 * _FOOT) ** 2,
    },
    "power": {"W": 1.0, "kW": 1e3, "MW": 1e6, "GW": 1e9},
    "energy": {"J": 1.0, "kWh": 3.6e6, "MWh": 3.6e9, "GWh": 3.6e12, "TWh": 3.6e15},
}
_PERIODS = {
    spelling: spellings.split()[0]
    for spellings in (
        *("s sec second", "min minute", "h hr hour", "day d", "week wk"),
        *("month mo mon mth", "year yr y a annum"),
    )
    for spelling in spellings.split()
}
_SECONDS: dict[str | None, float] = {"s": 1, "min": 60, "h": 3600, "day": DAY, "week": 7 * DAY}
_MONTHS: dict[str | None, float] = {"month": 1, "year": 12}
_RATES = {
    **dict.fromkeys(["cfs", "cusec", "secft", "secondfeet"], "ft3/s"),
    **dict.fromkeys(["cms", "cumec", "m3s", "m3s1"], "m3/s"),
    **{"lps": "l/s", "ls1": "l/s", "mld": "ml/d", "mgd": "mgal/d", "afd": "af/d", "afy": "af/y"},
    **{"gpm": "gal/min", "gpd": "gal/d"},
    **{"kcfs": "1000ft3/s", "usmgd": "mgal/d", "imgd": "mimpgal/d", "migd": "mimpgal/d"},
}
# The power of ten of each word that may stand before a unit of volume.
SCALE_WORDS = {
    "hundred": 2,
    "thousand": 3,
    "lakh": 5,
    "million": 6,
    "mio": 6,
    "crore": 7,
    "billion": 9,
}
_FACTOR = re.compile(
    rf"(?:[x×*] ?)?(?:(?P<word>{'|'.join(SCALE_WORDS)})s?\.?"
    r"|(?:10\^|1e\+?)(?P<power>-?\d\d?)|1(?P<zeros>00+|0*(?:[,. ]000)+)'?s?)(?: of )?(?P<unit>\D.*)"
)
_IMPERIAL = re.compile(r"\b(imperial|imp|uk|british)\b")
_CHOICES: dict[Dimension, str] = {
    "volume": "m3, Mm3 (hm3, MCM), km3, ML, GL, af, taf, maf, TMC, "
    "or a rate such as m3/s, cfs, L/s, ML/day or taf/month",
    "length": "m, cm, mm, ft, in, or a rate such as mm/day",
    "area": "m2, ha, km2, acre, mi2",
    "power": "kW, MW, GW",
    "energy": "kWh, MWh, GWh, TWh",
}
_QUANTITY = re.compile(
    r"([-+]?(?:\d{1,3}(?:[ _]\d{3}(?!\d))+|\d[\d,]*|(?=\.\d))\.?\d*(?:[eE][-+]?\d+)?)\s*(.*)"
)


@dataclass(frozen=True)
class Unit:
    """An amount of ``size`` SI units, named ``amount``, or that amount ``per`` period."""

    amount: str
    dimension: Dimension
    size: float
    per: str | None = None

    @property
    def name(self) -> str:
        """The unit's usual spelling."""
        name = f"{self.amount}/{self.per}" if self.per else self.amount
        return "cfs" if name == "ft3/s" else name

    @property
    def total(self) -> Unit:
        """The unit in which to give a month's amount: taf for cfs, Mm3 for m3/s, ML for ML/day."""
        if self.per == "s" and self.dimension == "volume":
            return parse_unit("taf" if self.amount.endswith("ft3") else "Mm3")
        return replace(self, per=None)

    def __str__(self) -> str:
        return self.name


def _plain(text: str) -> str:
    """Return a spelling in lower case and in plain characters, with 10⁶ as 10^6."""
    text = unicodedata.normalize("NFKC", re.sub("10(?=[⁻²³⁰-⁹])", "10^", text))
    return re.sub(r"\s(per|a)\s", "/", text.lower().strip()).replace("**", "^").replace("−", "-")


def _key(text: str) -> str:
    """Reduce a spelling to what tells units apart."""
    return re.sub(r"[-^\s_.·]", "", _plain(text))


_AMOUNTS = {
    _key(spelling): Unit(spellings.split()[0], dimension, size)
    for dimension, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}


def find_unit(text: str) -> Unit | None:
    """Return the unit that all of ``text`` spells, if there is one.

    >>> [str(find_unit(it)) for it in ("lakh cusecs", "thousands of m³", "imperial mgd", "big m3")]
    ['10^5 ft3/s', 'dam3', 'Mimpgal/day', 'None']
    """
    text = re.sub(r"^lacs?(?= (cu|ac))", "lakh", _plain(text))  # Elsewhere a lac is a lake.
    text = re.sub(r"^k[ _]m(?=\^?3)", "thousand m", text)  # Not km3.
    if _IMPERIAL.search(text):
        unit = find_unit(_IMPERIAL.sub("", text))
        if unit is None or not re.search(r"(^| |M)gal", unit.amount):
            return None
        power = round(math.log10(unit.size / _AMOUNTS["gal"].size))
        return _times(replace(_AMOUNTS["impgal"], per=unit.per), power)
    key = _key(text)
    rate = _RATES.get(key.removesuffix("s"), _RATES.get(key))
    if scale := _FACTOR.fullmatch(rate or text):
        power = SCALE_WORDS.get(scale["word"]) or int(scale["power"] or scale["zeros"].count("0"))
        unit = find_unit(scale["unit"])
        return _times(unit, power) if unit and unit.dimension == "volume" else None
    amount, slash, period = (rate or key).partition("/")
    unit = _AMOUNTS.get(amount)
    if unit is None and len(amount) > 4:  # Only whole words take a plural.
        unit = _AMOUNTS.get(amount.removesuffix("s"))
    if unit is None or (slash and period not in _PERIODS):
        return None
    return replace(unit, per=_PERIODS.get(period))


def _times(unit: Unit, power: int) -> Unit:
    """Return ``10 ** power`` of a unit, under its own name if it has one."""
    size = unit.size * 10.0**power
    for known in sorted(_AMOUNTS.values(), key=lambda it: it.amount[-1] != unit.amount[-1]):
        if known.dimension == "volume" and math.isclose(known.size, size):
            return replace(known, per=unit.per)
    return replace(unit, amount=f"10^{power} {unit.amount}", size=size)


def parse_unit(unit: str | Unit, dimension: Dimension | None = None) -> Unit:
    """Return the unit named, which must be of ``dimension`` (or a rate of it) if that is given.

    >>> [parse_unit(text).name for text in ("acre-feet per day", "hm³", "CUMECS")]
    ['af/day', 'Mm3', 'm3/s']
    """
    found = unit if isinstance(unit, Unit) else find_unit(str(unit))
    if found is None or dimension not in (None, found.dimension):
        kind = f"a unit of {dimension}" if dimension else "a known unit"
        choices = _CHOICES[dimension] if dimension else "; ".join(_CHOICES.values())
        raise SettingError(f"'{unit}' is not {kind}. Choose from {choices}.")
    return found


def factor(unit: str | Unit, to: str | Unit) -> float:
    """Return how many ``to`` make one ``unit``.

    >>> factor("Mm3", "ML")
    1000.0
    """
    source = parse_unit(unit)
    target = parse_unit(to, source.dimension)
    if source.per == target.per:
        return source.size / target.size
    for lengths in (_SECONDS, _MONTHS):
        if source.per in lengths and target.per in lengths:
            return source.size / target.size * (lengths[target.per] / lengths[source.per])
    raise SettingError(f"A value in {source} cannot be given in {target}.")


def monthly(values: ArrayLike, unit: str | Unit, to: str | Unit, days: ArrayLike) -> Floats:
    """Return the amounts, in ``to``, that ``values`` come to in months of so many ``days``.

    A plain amount is a month's amount, and a month is a twelfth of a year.

    >>> monthly(1.0, "m3/s", "Mm3", [28, 31]).round(4)
    array([2.4192, 2.6784])
    """
    source, lengths = parse_unit(unit), np.asarray(days, dtype=float)
    if source.per in _SECONDS:
        periods = lengths * DAY / _SECONDS[source.per]
    else:
        periods = np.ones_like(lengths) / _MONTHS[source.per or "month"]
    return np.asarray(np.multiply(values, periods) * factor(replace(source, per=None), to))


@dataclass(frozen=True)
class Quantity:
    """A number with its unit."""

    value: float
    unit: Unit

    def to(self, unit: str | Unit) -> float:
        """Return the value in another unit."""
        return self.value * factor(self.unit, unit)

    def monthly(self, to: str | Unit, days: ArrayLike) -> Floats:
        """Return the amounts, in ``to``, that this comes to in months of so many ``days``."""
        return monthly(self.value, self.unit, to, days)

    def __str__(self) -> str:
        return f"{self.value:.12g} {self.unit}"


def parse_quantity(
    text: str | float, dimension: Dimension | None = None, *, default: str | Unit | None = None
) -> Quantity:
    """Read a number and its unit. A bare number is in the unit ``default``.

    >>> parse_quantity("134 ft", "length").to("m")
    40.8432
    """
    match = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", str(text)).strip())
    if match is None:
        raise SettingError(f"'{text}' is not a number with a unit, such as '975 taf'.")
    digits, unit = re.sub("[ _]", "", match[1]), match[2] or default
    if re.fullmatch(r"[-+]?\d{1,3}(,\d{3})+(,\d{3}|\.\d*)", digits):
        digits = digits.replace(",", "")
    if "," in digits:
        raise SettingError(
            f"The comma in '{text}' could mark thousands or decimals. "
            f"Write {digits.replace(',', '')} or {digits.replace(',', '.')}."
        )
    if unit is None:
        raise SettingError(f"'{text}' needs a unit: one of {_CHOICES[dimension or 'volume']}.")
    if not math.isfinite(float(digits)):
        raise SettingError(f"'{text}' is too large a number.")
    return Quantity(float(digits), parse_unit(unit, dimension))


def is_bare(given: object) -> bool:
    """Return whether ``given`` names no unit."""
    return not isinstance(given, str) or not given.strip(" _,.+-eE0123456789")


def split_quantities(text: str) -> list[str]:
    """Split a list at its commas. A unit after the last value holds for those that have none.

    >>> split_quantities("16, 17.5, 21 m3/s")
    ['16 m3/s', '17.5 m3/s', '21 m3/s']
    """
    items = [item.strip() for item in text.split(",")]
    if is_bare(items[-1]):
        return items
    unit = parse_quantity(items[-1]).unit
    return [f"{item} {unit}" if is_bare(item) else item for item in items]
