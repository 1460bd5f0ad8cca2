"""Networks to measure on, each as the keys of a ``Study``."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from fewstep.reservoir.evidence.stress import synthetic_months
from fewstep.reservoir.physics import Months
from fewstep.reservoir.records import open_record, read_inflow

CASES = ("brazil", "delaware", "delaware-drought")


def case(folder: Path, name: str) -> dict:
    """``folder`` holds brazil/ and delaware/. The test years are dated to follow the training."""
    system = name.partition("-")[0]
    spans = {
        "brazil": (("1931", "1982-12"), ("1984", "2013-12")),
        "delaware": (("1952", "1994-12"), ("1995", "2024-12")),
        "delaware-drought": (("1982", "2024-12"), ("1952", "1981-12")),
    }[name]
    tables = {path.stem: pd.read_csv(path) for path in (folder / system).glob("*.csv")}
    training, test = (tables["inflow"].set_index("date").loc[slice(*span)] for span in spans)
    record = pd.concat([training, test])
    record.index = pd.period_range(training.index[0], periods=len(record), freq="M")
    layout = (brazil if system == "brazil" else delaware)(tables)
    first = str(record.index[len(training)])
    # Only the numbers matter, so every amount is taken to be in one unit of volume.
    return layout | {"inflow": record, "unit": "Mm3", "test_from": first, "inflow_known": True}


def brazil(tables: dict[str, pd.DataFrame]) -> dict:
    """Four stores of energy and 95 thermal plants. Costs are in millions."""
    regions, tiers = tables["reservoirs"].set_index("name"), tables["deficit"]
    shortage = {"shares": list(tiers["share"]), "costs": list(tiers["cost"] / 1e6)}
    lines = [(*row[:3], row[3] / 1e6) for row in tables["lines"].to_numpy()]
    lines += [(f"{name} dams", name, most, 0) for name, most in regions["max_hydro"].items()]
    lines += [("spill", "sea", None, 0.001 / 1e6)]
    return {
        "reservoirs": {
            f"{name} dams": {
                "inflow": name,
                "capacity": region["capacity"],
                "initial_storage": region["initial"],
                "final_value": 100 / 1e6,
                "to": "spill",
            }
            for name, region in regions.iterrows()
        },
        "junctions": {name: {} for name in [*regions.index, "HUB", "spill"]},
        "links": [dict(zip(("from", "to", "max_flow", "cost"), it, strict=True)) for it in lines],
        "supplies": [
            {"to": region, "min_flow": least, "max_flow": most, "cost": cost / 1e6}
            for region, least, most, cost in tables["thermal"].to_numpy()
        ],
        "demands": {
            f"{name} load": {
                "at": name,
                "demand": list(tables["demand"][name]),
                "shortage_cost": shortage,
            }
            for name in regions.index
        },
    }


def delaware(tables: dict[str, pd.DataFrame]) -> dict:
    """Three reservoirs side by side, for a city and for the river's flow at Montague."""
    lakes, days = tables["reservoirs"].set_index("name"), tables["demand"]["days"]
    deficits, penalties = tables["penalty"].to_numpy().T

    def demand(at: str, mgd, **keys) -> dict:
        penalty = {"deficits": list(deficits), "penalties": list(penalties)}
        return {"at": at, "demand": list(mgd * days), "penalty": penalty, **keys}

    return {
        "reservoirs": {
            name: {"inflow": name, "capacity": capacity, "final_value": 1e-6, "to": "montague"}
            for name, capacity in lakes["capacity"].items()
        },
        "junctions": {"montague": {"inflow": "lateral", "to": "sea"}, "city": {}},
        "links": [
            {"from": name, "to": "city", "max_flow": list(mgd * days)}
            for name, mgd in lakes["tunnel_mgd"].items()
        ],
        "demands": {
            "New York": demand("city", tables["demand"]["nyc_mgd"]),
            "Montague": demand("montague", tables["demand"]["montague_mgd"], in_stream=True),
            **{
                f"below {name}": demand(name, mgd, in_stream=True, weight=0.1)
                for name, mgd in lakes["conservation_mgd"].items()
            },
        },
    }


def fragments(record: np.ndarray, years: int, seed: int) -> np.ndarray:
    """Return months from January: new yearly totals, each spread as in a recorded year."""
    period = np.arange(len(record)) % 12
    months = synthetic_months(Months(period, record, 0 * record), years + 1, seed)
    return months.inflow[-months.period[0] % 12 :][: 12 * years]


def two_time_scales(record: np.ndarray, years: int, seed: int) -> np.ndarray:
    """Return log-normal months from January, of hidden weather and a slower hidden climate.

    They keep the record's seasons, the sites' correlation, and its persistence over 1 to 24 months.
    """
    logs = np.log(record).reshape(-1, 12, record.shape[1])
    mean, spread = logs.mean(axis=0), logs.std(axis=0)
    scores, lags = ((logs - mean) / spread).reshape(record.shape), np.arange(1, 25)
    seen = np.array([np.mean(scores[lag:] * scores[:-lag]) for lag in lags])
    (share, fast, slow), _ = curve_fit(
        lambda lag, share, fast, slow: share * fast**lag + (1 - share) * slow**lag,
        *(lags, seen, (0.7, 0.5, 0.95)),
        bounds=(0, (1, 0.9, 0.99)),
    )
    rng, hidden = np.random.default_rng(seed), 0.0
    together = np.atleast_2d(np.corrcoef(scores.T))
    for weight, kept in ((share, fast), (1 - share, slow)):
        shocks = rng.multivariate_normal(0 * mean[0], together, 12 * years)
        hidden += weight**0.5 * lfilter([(1 - kept**2) ** 0.5], [1, -kept], shocks, axis=0)
    return np.exp(mean + spread * hidden.reshape(years, 12, -1)).reshape(12 * years, -1)


# Each of the Colorado's gauges, by its USGS number less the leading 09, and the next one down.
_COLORADO = """
072500 095500  095500 180500  109000 124700  124700 127800  127800 152500  152500 180500
180000 180500  180500 380000  211200 217000  217000 234500  234500 315000  251000 315000
260000 315000  302000 315000  306500 315000  315000 380000  328500 380000  355500 379500
379500 380000  380000 402500  382000 402500  402000 402500  402500 421500  415000 421500
421500 423000  423000 427520  426000 427520  427520 429490  429490 delta
"""


def colorado_flows(data: Path) -> pd.DataFrame:
    """Return what joins the river above each gauge and below the last, in taf."""
    file = data / "NaturalFlows1906-2020_20221215.xlsx"
    table = open_record(file, sheet="InterveningNaturalFlow")
    gauges = _COLORADO.split()[::2]
    return pd.DataFrame(
        {it: read_inflow(table, "af", to="taf", column=f"09{it}").volumes for it in gauges}
    )["1906-01":"2020-12"]


def thirty(flows: pd.DataFrame) -> dict:
    """A made-up dam and a demand at each of the 29 gauges, and one more at the delta."""
    below = dict(zip(_COLORADO.split()[::2], _COLORADO.split()[1::2], strict=True))
    local = flows[:"1985-12"].mean().clip(lower=2)
    total = local.copy()
    for gauge in below:
        river = gauge
        while (river := below[river]) in below:
            total[river] += local[gauge]
    season = 1 - 0.6 * np.cos(2 * np.pi * np.arange(12) / 12)
    sizes = 6 * local + total
    reservoirs = {it: {"inflow": it, "to": below[it], "capacity": sizes[it]} for it in below}
    needs = dict(0.4 * local + 0.04 * total) | {"delta": 0.2 * local.sum()}
    return {
        "inflow": flows,
        "unit": "taf",
        "test_from": "1986-01",
        "inflow_known": True,
        "reservoirs": reservoirs | {"delta": {"capacity": local.sum()}},
        "demands": {
            f"users at {it}": {"at": it, "demand": list(need * season), "weight": need / 40}
            for it, need in needs.items()
        },
    }


def cascade(flows: pd.DataFrame, gauges: list[str], fixed_head: float | None = None) -> dict:
    """Three made-up plants in series, whose heads fall by 60% from full to empty.

    With ``fixed_head``, each is taken always to have the head that it has at that share of full.
    """
    natural = flows[gauges][:"1985-12"].mean().cumsum()
    fills, plants = np.linspace(0, 1, 11), {}
    dams = zip(gauges, [*gauges[1:], "sea"], (8, 4, 2), (120, 90, 60), strict=True)
    for gauge, below, months, head in dams:
        capacity, levels = months * natural[gauge], head * (0.4 + 0.6 * fills**0.6)
        fall = {"elevation": "0 m"}
        if fixed_head is not None:
            fall = {"head": f"{np.interp(fixed_head, fills, levels)} m"}
        plants[gauge] = {
            "inflow": gauge,
            "to": below,
            "capacity": capacity,
            "levels": {"storage": capacity * fills, "level": {"values": levels, "unit": "m"}},
            "turbines": {"max_flow": 1.6 * natural[gauge], **fall},
        }
    keys = {"unit": "taf", "test_from": "1986-01", "inflow_known": True, "objective": "hydropower"}
    return keys | {"inflow": flows[gauges], "reservoirs": plants}


def trials(data: Path) -> dict[str, dict]:
    """Made-up systems for choosing defaults. Their records end before any year that is tested."""
    flows = colorado_flows(data)[:"1985-12"]
    for river in ("folsom", "feather"):
        flows[river] = read_inflow(data / f"{river}_monthly_taf.csv", "taf").volumes
    flows, mean = flows[:"1981-12"], flows[:"1981-12"].mean()

    def system(sites: list[str], years: float, draft: float, series: bool, **parts) -> dict:
        """A town and a river target share the ``draft``, and each lake holds ``years`` of flow."""
        lakes = {
            site: {"inflow": site, "capacity": 12 * years * mean[site], "to": below}
            for site, below in zip(sites, [*sites[1:], "weir"], strict=True)
        }
        if not series:
            lakes = {site: lake | {"to": "weir"} for site, lake in lakes.items()}
        need = draft * mean[sites].sum()
        return parts | {
            "inflow": flows[sites],
            "reservoirs": lakes,
            "junctions": {"weir": {"to": "sea"}},
            "demands": {
                "town": {"at": "weir", "demand": 0.7 * need},
                "river": {"at": "weir", "demand": 0.3 * need, "in_stream": True, "weight": 0.4},
            },
        }

    def bought(sites: list[str]) -> list[dict]:
        total = mean[sites].sum()
        return [{"to": "weir", "max_flow": 0.08 * total, "cost": it / total} for it in (0.1, 0.4)]

    south = ["355500", "180000"]
    return {
        "Yampa": system(["251000", "260000", "302000"], 0.6, 0.78, series=False),
        "Upper Colorado": system(["072500", "095500"], 1.5, 0.93, series=True),
        "San Juan": system(south, 1.2, 0.9, series=False, supplies=bought(south)),
        "Sierra": system(["folsom", "feather"], 0.6, 0.65, series=False),
    }


def folds(keys: dict) -> list[dict]:
    """Train on one half of a record and test on the other, and then the other way round."""
    record = keys["inflow"]
    half = len(record) // 24 * 12
    swapped = pd.concat([record[half:], record[:half]]).set_axis(record.index)
    common = keys | {"unit": "taf", "inflow_known": True}
    return [
        common | {"inflow": it, "test_from": str(record.index[first])}
        for it, first in ((record, half), (swapped, len(record) - half))
    ]
