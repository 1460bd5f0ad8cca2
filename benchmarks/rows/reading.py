"""Reading a large log with all its checks, beside pandas reading and filtering the same file."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from peers.timing import best_of
from pyarrow import csv

from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading
from rows.table import at_most

ROWS, REPEATS = 1_000_000, 3


def files():
    """A name, the columns, the separator, and what each reader must be told."""
    rng, times = np.random.default_rng(0), np.arange(ROWS)
    valve, noise = rng.uniform(30, 70, ROWS), rng.normal(0, 0.1, (2, ROWS))
    heat = pd.Series(np.roll(valve, 1)).ewm(alpha=0.1).mean().to_numpy() + noise[0]
    goal = np.repeat(rng.integers(45, 56, ROWS // 100), 100)
    full = {"PV": heat, "SP": goal, "flow": 10 + noise[1], "action": valve}
    full["cost"] = (heat - goal) ** 2
    numbers = {name: it.round(4) for name, it in full.items()}
    stamps = pa.array(np.datetime64("2026-01-01T00:00:00") + times.astype("m8[m]"))
    modes = np.where(times % 10_000 < 100, "MAN", "AUTO")
    text = {"MODE": modes, "PV quality": np.where(times % 9_999 == 5_000, "Bad", "Good")}
    auto, dated = Reading(where="MODE == 'AUTO'"), {"parse_dates": ["time"]}
    yield "numbers", numbers, ",", Reading(), {}
    yield "numbers of 17 digits", full, ",", Reading(), {}
    yield "numbers between tabs", numbers, "\t", Reading(), {}
    yield "time stamps", {"time": stamps} | numbers, ",", Reading(), dated
    yield "text and a filter", numbers | text, ",", auto, {}
    yield "time stamps, text and a filter", {"time": stamps} | numbers | text, ",", auto, dated
    local = {
        name: pc.replace_substring(pa.array(it).cast("string"), ".", ",")
        for name, it in numbers.items()
    }
    dotted = pc.strftime(stamps, layout := "%d.%m.%Y %H:%M:%S")
    told = dated | {"decimal": ",", "date_format": layout}
    yield "day-first time stamps and decimal commas", {"time": dotted} | local, ";", Reading(), told


def write(file, columns, separator):
    options = csv.WriteOptions(delimiter=separator, quoting_style="none", quoting_header="none")
    csv.write_csv(pa.table(columns), file, options)


def with_pandas(file, separator, told):
    frame = pd.read_csv(file, sep=separator, **told)
    return frame[frame["MODE"] == "AUTO"] if "MODE" in frame else frame


def logs():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log.csv")
        for name, columns, separator, how, told in files():
            write(file, columns, separator)
            sides = partial(read_log, file, how), partial(with_pandas, file, separator, told)
            turns = [[best_of(1, side)[0] for side in sides] for _ in range(REPEATS)]
            ours, theirs = np.min(turns, axis=0)
            work = f"Reading a log of a million rows: {name}"
            yield at_most(1.5, ours / theirs, work, f"{ours:.2f} s", f"pandas, {theirs:.2f} s")
