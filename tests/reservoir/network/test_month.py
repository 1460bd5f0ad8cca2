"""A network's month, against a single dam's, sums done by hand, and its own water balance."""

import numpy as np
import pytest

from fewstep.reservoir import Dam, Objective
from fewstep.reservoir.network.accounts import accounts, totals
from fewstep.reservoir.network.month import CEILING, LIMIT
from fewstep.reservoir.network.plans import foresight
from fewstep.reservoir.physics import OUTCOMES, Months
from fewstep.reservoir.simulator import Curves, Simulator
from fewstep.reservoir.works import build_works

LEVELS = {
    "storage": [0, 30, 100],
    "level": {"values": [100, 160, 200], "unit": "m"},
    "area": {"values": [0, 6, 10], "unit": "km2"},
}


def structure(rng):
    return {
        "capacity": 100,
        "dead_storage": rng.uniform(0, 30),
        "minimum_flow": rng.uniform(0, 10),
        "max_release": {"storage": [0, 100], "release": np.sort(rng.uniform(12, 90, 2))},
        "flood_curve": rng.uniform(50, 100, 12),
        "evaporation": {"values": rng.uniform(-100, 900, 12), "unit": "mm"},
        "levels": LEVELS,
        "turbines": {"max_flow": 35, "elevation": "50 m", "max_power": "12 MW"},
        "use_spill": bool(rng.random() < 0.7),
    }


@pytest.mark.parametrize("seed", range(12))
def test_a_network_of_one_is_the_dam(network_of, operate, seed):
    rng = np.random.default_rng(seed)
    built, demand, inflow = structure(rng), rng.uniform(0, 40, 12), rng.normal(20, 35, 120)
    network = network_of(
        reservoirs={"lake": built | {"inflow": "river"}},
        demands={"town": {"at": "lake", "demand": demand}},
    )
    months, run = operate(network, inflow, [60])
    dam = Simulator(build_works(Dam(**built, demand=demand), Objective(supply=1), "Mm3", True))
    months_at_dam = Months(months.period, inflow, months.evaporation[:, 0].copy())
    expected = dam.run(months_at_dam, Curves.flat(demand[months.period]), 60)
    found = accounts(network, months, run)
    for column in OUTCOMES[:5]:
        assert found["reservoir", "lake"][column] == pytest.approx(expected[column], abs=1e-7)
    assert found["demand", "town"]["penalty"] == pytest.approx(expected["penalty"], abs=1e-7)


@pytest.mark.parametrize("seed", range(16))
def test_every_balance_closes_and_every_limit_holds(network_of, operate, seed):
    rng = np.random.default_rng(seed)
    network = network_of(
        {"supply": 1, "hydropower": rng.choice([0, 0.3])},
        reservoirs={
            "top": structure(rng) | {"inflow": "p", "to": "low"},
            "side": structure(rng) | {"inflow": "q", "to": "weir"},
            "low": structure(rng) | {"to": "weir"},
        },
        junctions={"weir": {"inflow": "r", "to": "sea"}, "canal": {}, "town": {}},
        links=[
            {"from": "top", "to": "town", "max_flow": 9, "delay": 2},
            {"from": "weir", "to": "canal", "max_flow": 12, "min_flow": 2},
            {"from": "canal", "to": "town", "cost": 0.001},
            {"from": "low", "to": "side", "max_flow": 6, "cost": 0.002},
        ],
        supplies=[{"to": "town", "min_flow": 1, "max_flow": 3, "cost": 0.02}],
        demands={
            "homes": {"at": "town", "demand": rng.uniform(5, 25, 12)},
            "farms": {"at": "low", "demand": 25, "shortage_cost": 0.01},
            "fish": {"at": "weir", "demand": 70, "in_stream": True},
            "reeds": {"at": "side", "demand": 8, "in_stream": True},
            "boats": {"at": "canal", "demand": 4, "in_stream": True},
        },
    )
    inflow = rng.normal(20, 35, (120, 3))
    expected = rng.uniform(0, 50, inflow.shape) if seed % 2 else None
    values = rng.uniform(0, 0.01, (len(network.spans), 1))
    months, run = operate(network, inflow, [5, 100, 50, 0, 0], expected, values)
    parts, whole = accounts(network, months, run), totals(network, months, run)

    def net(columns, gains, uses):
        return sum(columns.get(it, 0) for it in gains.split()) - sum(
            columns.get(it, 0) for it in uses.split()
        )

    for (kind, _), it in parts.items():
        if kind in ("reservoir", "junction"):
            uses = "release spill diverted evaporation end_storage"
            assert net(it, "storage inflow arrivals", uses) == pytest.approx(0, abs=1e-7)
    uses = "delivered outflow evaporation end_storage"
    assert net(whole, "storage inflow supplied", uses) == pytest.approx(0, abs=1e-7)
    end, release, spill = np.moveaxis(run.outcomes, 2, 0)[:3]
    assert min(end.min(), release.min(), spill.min()) >= -1e-9
    assert (release <= run.terms[:, :, LIMIT] + 1e-9).all()
    assert end[spill > 1e-6] == pytest.approx(run.terms[:, :, CEILING][spill > 1e-6])
    sent = parts["link", "top to town"]["flow"]
    assert sent.max() <= 9 + 1e-9
    assert run.opening[2:, -1] == pytest.approx(sent[:-2], abs=1e-9)


@pytest.fixture(scope="module")
def pair(network_of):
    """Two lakes side by side above a weir, from which a town draws."""
    tiers = {"shares": [0.5, 0.5], "costs": [1, 5]}
    return network_of(
        reservoirs={
            "big": {"capacity": 200, "inflow": "p", "to": "weir"},
            "small": {"capacity": 100, "to": "weir", "final_value": 0.5},
        },
        junctions={"weir": {"inflow": "q", "to": "sea"}},
        supplies=[{"to": "weir", "max_flow": 4, "cost": 2}],
        demands={
            "town": {"at": "weir", "demand": 20, "shortage_cost": tiers},
            "fish": {"at": "weir", "demand": 10, "in_stream": True, "shortage_cost": 3},
        },
    )


def test_scarce_water_goes_where_it_saves_most(pair, operate):
    months, run = operate(pair, [[0, 2]], [9, 6])
    found = accounts(pair, months, run)
    # Of 17, the town's dear tier takes 10 and the fish 7. Buying at 2 pays only for the fish.
    flows = [
        found[it]["flow"][0]
        for it in (("demand", "town"), ("demand", "fish"), ("supply", "supply to weir"))
    ]
    assert flows == pytest.approx([10, 10, 3])
    assert totals(pair, months, run)["penalty"] == pytest.approx([10 * 1 + 3 * 2 + 6 * 0.5])
    assert run.values[0] == pytest.approx([2, 2], abs=0.01)


def test_lakes_side_by_side_are_drawn_down_together(pair, operate):
    _, run = operate(pair, np.zeros((9, 2)), [200, 100])
    assert run.closing.sum(axis=1) == pytest.approx(300 - 30 * np.arange(1, 10))
    assert np.abs(run.closing @ [1 / 200, -1 / 100]).max() <= 0.05 + 1e-9


def test_releases_that_are_planned_on_a_forecast_ignore_the_real_inflow(pair, operate):
    dry, wet = (
        operate(pair, [real], [100, 50], expected=[[5, 12]])[1] for real in ([0, 0], [50, 90])
    )
    assert dry.outcomes[0, :, 1] == pytest.approx(wet.outcomes[0, :, 1])
    assert dry.outcomes[0, :, 1].sum() == pytest.approx(30 - 12)


def test_nobody_can_open_a_spillway(network_of, operate):
    network = network_of(
        reservoirs={"lake": {"capacity": 100, "inflow": "p", "max_release": 10, "to": "weir"}},
        junctions={"weir": {"to": "sea"}},
        demands={"town": {"at": "weir", "demand": 40}},
    )
    months, run = operate(network, [0, 45], [90])
    assert accounts(network, months, run)["demand", "town"]["flow"] == pytest.approx([10, 25])


@pytest.mark.parametrize("power", ["1 GW", "5 MW"])
def test_a_water_value_is_the_slope_of_the_months_cost(network_of, operate, power):
    plant = {"max_flow": 30, "elevation": "50 m", "max_power": power}
    lake = {
        "capacity": 100,
        "inflow": "p",
        "levels": LEVELS,
        "evaporation": "500 mm",
        "turbines": plant,
    }
    network = network_of({"hydropower": 1}, reservoirs={"lake": lake})
    _, run = operate(network, [0], [[70.0]], values=0.01)
    costs = []
    for storage in (69.5, 70.5):
        _, nearby = operate(network, [0], [[storage]], values=0.01)
        costs.append(nearby.outcomes[0, 0, -1] - 0.01 * nearby.closing[0, 0])
    assert run.values[0, 0] == pytest.approx(costs[0] - costs[1], rel=0.01)


def test_foresight_spreads_a_drought_evenly(network_of, operate):
    network = network_of(
        reservoirs={"lake": {"capacity": 100, "inflow": "p"}},
        junctions={"town": {}},
        links=[{"from": "lake", "to": "town", "delay": 1}],
        demands={"homes": {"at": "town", "demand": 10}},
    )
    months, myopic = operate(network, np.zeros(11), [60, 0])
    best = totals(network, months, foresight(network, months, [myopic]))
    assert best["penalty"].sum() == pytest.approx(1 + 10 * 0.4**2, rel=1e-3)
