"""One priority network in Pywr 1, which may need a Python of its own.

    python pywr_peer.py INFLOW.npy SOLVER SCENARIOS

It prints, as JSON, each month's closing storages and the months simulated in a second. Pywr takes
a day for a step.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from priorities import CITY, LAKES, RIVER
from pywr.core import Catchment, Link, Model, Output, Scenario, Storage
from pywr.parameters import ArrayIndexedParameter
from pywr.recorders import NumpyArrayStorageRecorder


def theirs(inflow, solver, scenarios):
    first = pd.Timestamp("2000-01-01")
    model = Model(solver=solver, start=first, end=first + pd.Timedelta(days=len(inflow) - 1))
    Scenario(model, "copies", size=scenarios)
    gauge, city = Link(model, "gauge"), Output(model, "city", max_flow=CITY[0], cost=-CITY[1])
    gauge.connect(Output(model, "target", max_flow=RIVER[0], cost=-RIVER[1]))
    gauge.connect(Output(model, "sea"))
    Catchment(model, "lateral", flow=ArrayIndexedParameter(model, inflow[:, -1].copy())).connect(
        gauge
    )
    recorders = []
    for (name, (capacity, limit, priority)), flow in zip(LAKES.items(), inflow.T, strict=False):
        lake = Storage(model, name, max_volume=capacity, initial_volume=capacity, cost=-priority)
        Catchment(model, f"into {name}", flow=ArrayIndexedParameter(model, flow.copy())).connect(
            lake
        )
        lake.connect(tunnel := Link(model, f"from {name}", max_flow=limit))
        tunnel.connect(city)
        lake.connect(gauge)
        recorders.append(NumpyArrayStorageRecorder(model, lake))
    model.setup()
    start = time.process_time()
    model.run()
    speed = len(inflow) * scenarios / (time.process_time() - start)
    return np.column_stack([recorder.data[:, 0] for recorder in recorders]), speed


if __name__ == "__main__":
    storages, speed = theirs(np.load(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    print(json.dumps([storages.tolist(), speed]))
