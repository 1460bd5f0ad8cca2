"""An example to start from: a made-up dam on a synthetic river."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from fewstep.core.files import FileKind, PathLike, check_writable, write_text
from fewstep.tables.writing import csv_text

_MEDIANS = np.array([62, 74, 96, 128, 142, 88, 38, 22, 18, 22, 33, 48])
_SPREADS = np.array([0.6, 0.6, 0.5, 0.4, 0.45, 0.55, 0.45, 0.35, 0.3, 0.4, 0.55, 0.65])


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


def write_example(folder: PathLike) -> Path:
    """Write the example's study file and record into ``folder``; return the study file's path."""
    record = synthetic_record()
    table = pd.DataFrame({"date": record.index.astype(str) + "-01", "inflow": record.to_numpy()})
    texts = {
        Path(folder, "study.toml"): (files(__package__) / "example.toml").read_text("utf-8"),
        Path(folder, "synthetic-inflow.csv"): csv_text(table),
    }
    # These files are there to be edited, so only an untouched copy may be written again.
    kind = FileKind("the untouched example", lambda path: path.read_text("utf-8") in texts.values())
    for path in texts:
        check_writable(path, kind)
    for path, text in texts.items():
        write_text(path, text, kind)
    return Path(folder, "study.toml")
