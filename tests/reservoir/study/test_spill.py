"""Water that would spill first meets the demand and turns the turbines."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewstep.reservoir import OperatingRule
from fewstep.reservoir.rules.tabulation import tabulate
from fewstep.reservoir.simulator import Curves

GWH = 0.9 * 9.80665 * 50 / 3600  # from 1 Mm3 that falls 50 m
TURBINES = {"max_flow": 30, "head": "50 m"}


@pytest.mark.parametrize(
    ("dam", "inflow", "expected"),
    [
        ({}, 50, (20, 30, 100)),
        ({}, 12, (12, 0, 100)),
        ({}, 2, (5, 0, 97)),
        ({"use_spill": False}, 50, (5, 45, 100)),
        ({"max_release": 15}, 50, (15, 35, 100)),
        ({"flood_curve": 80}, 2, (20, 2, 80)),
        ({"smallest_cut": 0.1}, 19, (20, 0, 99)),
        ({"turbines": TURBINES}, 50, (30, 20, 100)),
        ({"turbines": TURBINES, "max_release": 25}, 50, (25, 25, 100)),
        ({"turbines": TURBINES | {"max_power": f"{24e3 * GWH / 744} MW"}}, 50, (24, 26, 100)),
        ({"turbines": TURBINES, "use_spill": False}, 50, (5, 45, 100)),
    ],
)
def test_a_full_lake_that_is_asked_for_five(simulator_of, months_of, dam, inflow, expected):
    simulator = simulator_of(capacity=100, demand=20, **{"smallest_cut": 0} | dam)
    run = simulator.run(months_of([inflow]), Curves.flat(np.array([5.0])), 100)
    assert [run[key][0] for key in ("release", "spill", "end_storage")] == pytest.approx(expected)
    assert run["deficit"][0] == pytest.approx(max(1 - expected[0] / 20, 0))
    assert run["energy_gwh"][0] == pytest.approx(GWH * expected[0] * ("turbines" in dam))


@given(st.integers(0, 10_000))
def test_no_decision_leaves_a_demand_unmet_while_water_spills(simulator_of, months_of, seed):
    rng = np.random.default_rng(seed)
    dam = simulator_of(
        capacity=50,
        demand=rng.uniform(0, 40, 12),
        flood_curve=rng.uniform(10, 50, 12),
        smallest_cut=rng.choice([0, 0.2]),
    )
    months = months_of(rng.exponential(25, 48), evaporation=1.0)
    run = dam.run(months, Curves.flat(rng.uniform(0, 30, 48)), 50)
    assert run["spill"].any()
    assert not run["deficit"][run["spill"] > 1e-9].any()


@pytest.fixture(scope="module")
def plant_rule(simulator_of, months_of, training_of):
    """A small lake whose head is best kept full, on a river that floods every July."""
    simulator = simulator_of(
        capacity=20,
        levels={"storage": [0, 20], "level": {"values": [10, 50], "unit": "m"}},
        turbines={"max_flow": 30, "elevation": "0 m"},
        objective={"hydropower": 1},
    )
    medians = np.tile([8] * 6 + [90] + [8] * 5, 30)
    inflow = medians * np.random.default_rng(0).lognormal(0, 0.3, len(medians))
    training = training_of(simulator, months_of(inflow))
    names = {"method": "learned", "recommended": "learned", "unit": "Mm3"}
    return tabulate(training.solve(training.tuned), training, **names, gauge=np.empty((2, 0)))


def test_at_full_pool_release_names_the_flow_through_the_turbines(plant_rule, tmp_path):
    plant_rule.save(tmp_path / "rule.json")
    rule = OperatingRule.load(tmp_path)
    assert rule.release("July", 20, 8).release == pytest.approx(30)
    march = rule.release("March", 20, 8)
    assert march.least_release < march.release == pytest.approx(8, rel=0.15)
    assert "would spill" in march.notes[0]
    assert rule.release("March", 20, 8, inflow=13).release == pytest.approx(13)
    pd.testing.assert_frame_equal(table := rule.table(), plant_rule.table())
    assert set(table.query("month == 7 and storage == 20")["release"]) == {30}


def test_where_spill_is_lost_release_names_the_decision_alone(plant_rule):
    rule = replace(plant_rule, works=plant_rule.works._replace(use_spill=False))
    advice = rule.release("March", 20, 8)
    assert advice.release == advice.least_release < 7
