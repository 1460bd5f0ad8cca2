"""What the parameter and statistic codes of the USGS, and of Canada's HYDAT, say about a column."""

import re

from fewstep.core.errors import DataError
from fewstep.reservoir.records.calendar import named_like, others
from fewstep.tables.table import Table, fold

_UNITS = {
    **dict.fromkeys(["00060", "00061", "72137"], "cfs"),
    **dict.fromkeys(["30208", "30209"], "m3/s"),
    **{"00054": "af", "72036": "taf"},
}
_OTHER_THINGS = {
    **dict.fromkeys(["00062", "00065", "30207", "62614", "62615", "63160"], "a water level"),
    **dict.fromkeys(["72019", "72020"], "a water level"),
    **dict.fromkeys(["00045", "00046", "72192"], "rainfall"),
    **dict.fromkeys(["00055", "72254", "72255"], "a velocity"),
    **dict.fromkeys(["00010", "00011", "00020", "00021"], "a temperature"),
    **dict.fromkeys(["00095", "00300", "00400", "63680", "80154", "80155"], "water quality"),
}
_OTHER_STATISTICS = {
    "maxima": "00001|00021|00022|max(imum)?",
    "minima": "00002|00023|00024|min(imum)?",
    "medians": "00008|median",
}
# 51605_00060_00003 is series, parameter and statistic. Libraries write X_00060_00003 or 00060_Mean.
_NAME = re.compile(r"(?:\d+_(?=\d{5}_\d|(?!0000)\d{5}$)|X_\D*)?(\d{5})(?:_(\w+))?")
_AMOUNT = re.compile(r"(?i)\b(cubic|acre|gallons?|inches|millimeters)\b")


def parameter_labels(table: Table, column: int) -> list[str]:
    """Return what a column's parameter codes say of its unit. Refuse what is no amount of water."""
    codes = _codes(table, column, 1, "parameter cd|parameter code|parm cd")
    labels = []
    for code in codes:
        pattern = rf"(?m)^#.*\s{re.escape(code)}\s+(?:\d{{5}}\s+)?(?:- )?([A-Za-z].*\S)"
        described = next(iter(re.findall(pattern, table.preamble)), "")
        if code in _UNITS or _AMOUNT.search(described):
            labels.append(_UNITS.get(code) or re.sub(r"\s*\(\w+\)$", "", described))
        elif thing := _OTHER_THINGS.get(code, described):
            raise DataError(
                f"{table.source} gives USGS parameter {code} in '{table.title(column)}', which is "
                f"{thing:.80}, not a flow. Discharge is parameter 00060."
            )
    return labels


def refuse_other_statistics(table: Table, column: int) -> None:
    """Refuse a column that its statistic code marks as something other than a mean or a reading."""
    codes = _codes(table, column, 2, "stat(istic)? (cd|code|id)")
    for statistic, pattern in _OTHER_STATISTICS.items():
        if any(re.fullmatch(pattern, code.lower()) for code in codes):
            choose = ": pick those rows with --where" if len(set(codes)) > 1 else ""
            raise DataError(
                f"{table.source} gives daily {statistic} in '{table.title(column)}'. Volumes need "
                f"the daily means, which are USGS statistic 00003{choose}."
            )


def refuse_canadian_levels(table: Table) -> None:
    """In HYDAT's layout, PARAM is 1 for a discharge and 2 for a level."""
    found = named_like(table, "^(param|sym)$", others(table))
    if len(found) == 2 and table.text(found[0]).unique().to_pylist() == ["2"]:
        raise DataError(f"{table.source} has PARAM 2, a water level, not a flow. Discharge is 1.")


def _codes(table: Table, column: int, group: int, heading: str) -> list[str]:
    """Return the code in this ``group`` of a column's name, and those under a ``heading``."""
    match = _NAME.fullmatch(table.names[column])
    # Elsewhere, five digits are more likely a gauge's number.
    is_usgs = match and ("site no" in map(fold, table.names) or match[1].startswith("000"))
    codes = [match[group]] if match and is_usgs and match[group] else []
    for at in named_like(table, f"^({heading})$", others(table)):
        codes += [it.zfill(5) for it in table.text(at).unique()[:20].to_pylist() if it]
    return codes
