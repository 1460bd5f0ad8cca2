import pint
import pytest

from fewstep.core.errors import SettingError
from fewstep.reservoir.units import factor, monthly, parse_quantity, parse_unit

PINT = pint.UnitRegistry()
ACRE_FOOT = "43560 ft**3"  # Pint's own is the survey acre-foot.


@pytest.mark.parametrize(
    ("spellings", "to", "definition"),
    [
        ("Mm3|hm³|MCM|mcm|GL|10^6 m3|10⁶ m³|Mio. m3|million cubic metres", "m^3", "1 hm**3"),
        ("ML|Ml|dam3|1000 m3|megalitres", "m^3", "1 megaliter"),
        ("af|AF|ac-ft|acre-feet|Acre Feet", "m^3", ACRE_FOOT),
        ("taf|KAF|1000 af", "m^3", f"1000 * {ACRE_FOOT}"),
        ("MAF", "m^3", f"1e6 * {ACRE_FOOT}"),
        ("TMC", "m^3", "1e9 ft**3"),
        ("cfs-day", "m^3", "1 ft**3 / s * day"),
        ("cfs|CFS|ft3/s|cusecs|cubic feet per second", "m^3/s", "1 ft**3 / s"),
        ("m³/s|cms|cumecs|m3 s-1|m3/sec", "m^3/s", "1 m**3 / s"),
        ("ML/day|Ml/d|MLD", "m^3/s", "1 megaliter / day"),
        ("mgd", "m^3/s", "1e6 gallon / day"),
        ("l/s", "m^3/s", "1 liter / s"),
        ("ft|feet", "m", "1 ft"),
        ("in|inches", "mm", "1 inch"),
        ("acre|acres", "ha", "43560 ft**2"),
        ("km2|km²", "m^2", "1 km**2"),
        ("MW", "kW", "1 MW"),
        ("GWh", "J", "1 GWh"),
    ],
)
def test_sizes_agree_with_pint(spellings, to, definition):
    for spelling in spellings.split("|"):
        assert factor(spelling, to) == pytest.approx(PINT(definition).m_as(to), rel=1e-12)


def test_a_unit_reads_its_own_name():
    for spelling in ("cusec", "mgd", "hm3/month", "mm/d", "sfd", "GL/yr"):
        assert parse_unit(parse_unit(spelling).name) == parse_unit(spelling)


def test_monthly_amounts():
    assert monthly(2, "taf/day", "taf", [28, 29]).tolist() == [56, 58]
    assert monthly(2, "taf", "taf", [28, 29]).tolist() == [2, 2]
    assert monthly(24, "taf/year", "taf", [28, 29]).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("975 taf", 975),
        (975, 975),
        ("975taf", 975),
        ("1.5e3 af", 1.5),
        ("1,234,000 af", 1234),
        ("24 320", 24_320),
        (".5 maf", 500),
        ("3,538.0 taf", 3538),
    ],
)
def test_quantities(text, value):
    assert parse_quantity(text, "volume", default="taf").to("taf") == pytest.approx(value)


@pytest.mark.parametrize("text", ["1,234 taf", "975", "taf", "nan af", "1e999 af", "3 ft", "3 cfs"])
def test_quantities_that_are_refused(text):
    with pytest.raises(SettingError):
        parse_quantity(text, "volume").to("taf")
