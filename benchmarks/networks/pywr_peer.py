"""One priority network, in this library's simulator and in Pywr's. It needs ``pip install pywr``.

Three reservoirs share a city and a river target, as on the Delaware. Every use and every storage
has its own priority, so each month has one answer. Pywr takes a day for a step.
"""

import time

import numpy as np
import pandas as pd
from pywr.core import Catchment, Link, Model, Output, Scenario, Storage
from pywr.parameters import ArrayIndexedParameter
from pywr.recorders import NumpyArrayStorageRecorder

from fewstep.reservoir import Objective
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.layout import Layout
from fewstep.reservoir.network.simulator import full, months_of, simulate, valued

# Capacity, the tunnel's limit, and the priority of stored water.
LAKES = {"a": (95_700, 15_000, 3.0), "b": (140_200, 20_000, 2.0), "c": (34_900, 15_000, 1.0)}
CITY, RIVER = (24_000, 100.0), (34_000, 50.0)


def ours(inflow):
    """Return each month's closing storages, and the months simulated in a second."""
    layout = Layout(
        reservoirs={
            name: {"inflow": name, "capacity": lake[0], "to": "gauge"}
            for name, lake in LAKES.items()
        },
        junctions={"gauge": {"inflow": "lateral", "to": "sea"}, "city": {}},
        links=[{"from": name, "to": "city", "max_flow": lake[1]} for name, lake in LAKES.items()],
        demands={
            "city": {"at": "city", "demand": CITY[0], "shortage_cost": CITY[1]},
            "river": {
                "at": "gauge",
                "demand": RIVER[0],
                "shortage_cost": RIVER[1],
                "in_stream": True,
            },
        },
    )
    network = Network(layout, Objective(supply=1), "Mm3")
    months = months_of(network, np.arange(len(inflow)) % 12, inflow)
    values = np.array([[*(lake[2] for lake in LAKES.values()), 0]])[:, :, None]
    curves = valued(network, np.array([0.0, 1.0]), values)
    simulate(network, months, curves, full(network, 0))
    start = time.process_time()
    run = simulate(network, months, curves, full(network, 0))
    return run.closing, len(inflow) / (time.process_time() - start)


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
