"""An example to start from: a made-up dam, or network, on synthetic rivers."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from fewstep.core.files import FileKind, PathLike, check_writable, write_text
from fewstep.tables.writing import csv_text

_MEDIANS = np.array([62, 74, 96, 128, 142, 88, 38, 22, 18, 22, 33, 48])
_SPREADS = np.array([0.6, 0.6, 0.5, 0.4, 0.45, 0.55, 0.45, 0.35, 0.3, 0.4, 0.55, 0.65])
_SITES = {"Highmoor": (0.6, 0), "Millford": (0.2, 1), "Eastdale": (0.3, 2), "Lowland": (0.25, 3)}
"""Each one's size, and how many months earlier than the snow-fed river's its floods come."""


def synthetic_record(years: int = 90, seed: int = 0) -> pd.Series[float]:
    """Return monthly inflows in Mm3, from 1936, of a snow-fed river that does not exist."""
    rng = np.random.default_rng(seed)
    # Weather fades in a few months, and the ground's wetness in a few years.
    persistence, share = np.array([0.6, 0.96]), np.sqrt([0.7, 0.3])
    state, anomalies = rng.standard_normal(2), np.empty(_MEDIANS.size * years)
    for month, shock in enumerate(rng.standard_normal((_MEDIANS.size * years, 2))):
        state = persistence * state + np.sqrt(1 - persistence**2) * shock
        anomalies[month] = share @ state
    inflow = _MEDIANS * np.exp(_SPREADS * anomalies.reshape(years, -1))
    dates = pd.period_range("1936-01", periods=_MEDIANS.size * years, freq="M", name="date")
    return pd.Series(inflow.ravel().round(2), dates, name="inflow")


def synthetic_sites(years: int = 90, seed: int = 0) -> pd.DataFrame:
    """Return monthly inflows in Mm3 at four sites that do not exist. They share their weather."""
    shared, *own = (synthetic_record(years, seed + n) for n in range(1 + len(_SITES)))
    medians = np.tile(_MEDIANS, years)
    sites = {
        name: size
        * np.roll(medians, -earlier)
        * (shared / medians) ** 0.85
        * (local / medians) ** 0.5
        for (name, (size, earlier)), local in zip(_SITES.items(), own, strict=True)
    }
    return pd.DataFrame(sites).round(2)


def write_example(folder: PathLike, *, network: bool = False) -> Path:
    """Write the example's study file and record into ``folder``; return the study file's path."""
    record = synthetic_sites() if network else synthetic_record().to_frame()
    table = record.set_axis(record.index.astype(str) + "-01").reset_index()
    study = files(__package__) / ("example-network.toml" if network else "example.toml")
    texts = {
        Path(folder, "study.toml"): study.read_text("utf-8"),
        Path(folder, "synthetic-inflow.csv"): csv_text(table),
    }
    # These files are there to be edited, so only an untouched copy may be written again.
    kind = FileKind("the untouched example", lambda path: path.read_text("utf-8") in texts.values())
    for path in texts:
        check_writable(path, kind)
    for path, text in texts.items():
        write_text(path, text, kind)
    return Path(folder, "study.toml")
