"""The dam's description and its physics, against sums done by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewstep import SettingError
from fewstep.reservoir import Dam, synthetic_record
from fewstep.reservoir.rules.recorded import replay_recorded
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.simulator import Curves

LEVELS = {
    "storage": [0, 100],
    "level": {"values": [100, 200], "unit": "m"},
    "area": {"values": [0, 10], "unit": "km2"},
}


def operate(simulator, months, storage, *releases):
    run = simulator.run(months, Curves.flat(np.array(releases, float)), storage)
    return {name: values.tolist() for name, values in run.items()}


def test_a_rate_follows_true_month_lengths_and_a_volume_does_not(
    simulator_of, months_of, training_of
):
    months = months_of([0, 0, 0], start="2024-01")
    by_rate = simulator_of(capacity=100, demand="1 m3/s")
    assert by_rate.works.demand[months.period] == pytest.approx([2.6784, 2.5056, 2.6784])
    assert by_rate.works.demand[1] == pytest.approx(2.4192)
    training = training_of(by_rate, months_of(synthetic_record(8)))
    run = training.operate(fit_standard(training), months, 1, 50)
    assert run["release"] == pytest.approx([2.5056, 2.6784])
    assert set(simulator_of(capacity=100, demand=3).works.demand) == {3}


def test_units_are_converted_to_the_studys(simulator_of):
    works = simulator_of("taf", capacity="1233.48183754752 Mm3", demand="12000 af/year").works
    assert (works.capacity, works.demand[0]) == pytest.approx((1000, 1))


def test_minimum_flow_outlets_and_dead_storage_bound_the_release(simulator_of, months_of):
    dam = simulator_of(capacity=100, demand=20, minimum_flow=5, max_release=30, dead_storage=10)
    run = operate(dam, months_of([0, 0, 0, 0]), 60, 0, 99, 20, 20)
    assert run["release"] == [5, 30, 15, 0]
    assert run["penalty"] == [0.75**2, 0, 0.25**2, 1]


def test_outlets_that_run_dry_leave_dead_storage(simulator_of, months_of):
    outlets = {"storage": [40, 10, 20], "release": [500, 0, 0]}
    dam = simulator_of(capacity=100, demand=90, max_release=outlets)
    assert operate(dam, months_of([0]), 50, 90)["end_storage"] == [20]


def test_the_flood_curve_spills_as_far_as_the_outlets_allow(simulator_of, months_of):
    dam = simulator_of(capacity=100, demand=10, flood_curve=50, max_release=40)
    run = operate(dam, months_of([30, 70, 200]), 50, 10, 10, 10)
    assert run["end_storage"] == [50, 80, 100]
    assert run["spill"] == [20, 30, 170]


def test_a_dated_flood_curve_is_read_at_month_ends_round_the_year(simulator_of):
    curve = {"dates": ["12-01", "02-01", "07-01"], "storage": [38, 100, 100]}
    ceilings = simulator_of(capacity=100, demand=1, flood_curve=curve).works.flood_curve
    assert ceilings[[10, 11, 0, 5]] == pytest.approx([38, 69, 100, 100])


def test_a_depth_evaporates_from_the_lakes_area(simulator_of, months_of):
    dam = simulator_of(capacity=100, demand=1, levels=LEVELS, depth=True)
    run = operate(dam, months_of([0], evaporation=0.2), 50, 0)
    assert run["evaporation"] == pytest.approx([0.2 * 5])


def test_energy_is_weight_times_head_within_the_plants_limits(simulator_of, months_of):
    def energy(release, **limits):
        turbines = {"max_flow": 40, "elevation": "50 m", "efficiency": 0.8} | limits
        dam = simulator_of(
            capacity=100, levels=LEVELS, turbines=turbines, objective={"hydropower": 1}
        )
        return operate(dam, months_of([0]), 80, release)["energy_gwh"][0]

    gwh_per_mm3_metre = 0.8 * 1e9 * 9.80665 / 3.6e12
    assert energy(20) == pytest.approx(20 * 120 * gwh_per_mm3_metre)
    assert energy(60) == pytest.approx(40 * 100 * gwh_per_mm3_metre)
    assert energy(20, max_power="1 MW") == pytest.approx(31 * 24 / 1000)


@given(st.integers(0, 10_000))
def test_water_is_conserved_whatever_is_asked(simulator_of, months_of, seed):
    rng = np.random.default_rng(seed)
    dam = simulator_of(
        capacity=100,
        demand=rng.uniform(0, 40, 12),
        dead_storage=rng.uniform(0, 30),
        minimum_flow=rng.uniform(0, 10),
        max_release={"storage": [0, 100], "release": rng.uniform(1, 90, 2)},
        flood_curve=rng.uniform(30, 100, 12),
        levels=LEVELS,
        depth=True,
    )
    months = months_of(rng.normal(20, 40, 48), evaporation=rng.uniform(0, 2))
    run = dam.run(months, Curves.flat(rng.uniform(-5, 80, 48)), rng.uniform(0, 100))
    spent = run["release"] + run["spill"] + run["evaporation"] + run["end_storage"]
    assert spent == pytest.approx(run["storage"] + months.inflow, abs=1e-9)
    assert min(run[name].min() for name in ("release", "spill", "end_storage")) >= 0
    assert run["end_storage"].max() <= 100


def test_recorded_flood_water_is_not_released_twice(simulator_of, months_of):
    months, outflow = months_of([40, 10, 10]), np.array([10.0, 40, 10])
    plain, ruled = (simulator_of(capacity=100, demand=10, flood_curve=top) for top in (100, 50))
    assert replay_recorded(plain, months, outflow, 50)["release"].tolist() == [10, 40, 10]
    run = replay_recorded(ruled, months, outflow, 50)
    assert (run["release"].tolist(), run["end_storage"][-1]) == ([10, 10, 10], 50)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"capacity": -5}, "negative"),
        ({"capacity": "5 m3/s"}, "is a rate"),
        ({"capacity": "5 m"}, "not a unit of volume"),
        ({"capacity": float("nan")}, "not a number"),
        ({"capacity": True}, "not a number"),
        ({"capacity": "1,5"}, "thousands or decimals"),
        ({"demand": [1, 2, 3]}, "1 or 12"),
        ({"demand": [1] * 11 + ["1 m3/s"]}, "each value its unit"),
        ({"demand": 0}, "demand above zero"),
        ({"demand": {"values": [1]}}, "unit ="),
        ({"deadstorage": 1}, "not a known setting.*dead_storage"),
        ({"dead_storage": 100}, "No water can be released"),
        ({"max_release": 0}, "No water can be released"),
        ({"flood_curve": 120}, "between the dead storage and the capacity"),
        ({"flood_curve": {"dates": ["31-10"], "storage": [50]}}, "month and a day"),
        ({"levels": {"storage": [0, 100], "level": [1, 2]}}, "needs a unit"),
        ({"levels": LEVELS | {"storage": [0, 1, 2]}}, "equally long"),
        ({"levels": LEVELS | {"storage": [100, 0]}, "depth": True}, "must not fall"),
        ({"levels": LEVELS | {"storage": [0, 50]}, "depth": True}, "short of the capacity"),
        ({"depth": True}, r"needs \[dam.levels\]"),
        ({"turbines": {"max_flow": 5}}, "elevation or a fixed head"),
        ({"turbines": {"max_flow": 5, "head": "9 m", "efficiency": 85}}, "efficiency"),
        ({"turbines": {"max_flow": 5, "elevation": "900 m"}, "levels": LEVELS}, "above zero"),
        ({"objective": {"hydropower": 1}}, "turbines"),
    ],
)
def test_a_mistaken_dam_is_refused_by_name(simulator_of, change, message):
    with pytest.raises(SettingError, match=message):
        simulator_of(**{"capacity": 100, "demand": 5} | change)


def test_one_error_names_every_mistake():
    with pytest.raises(SettingError) as caught:
        Dam(use_spill="no way", turbines={"max_flow": 1, "head": "1 m", "efficiency": 0}, dead=1)
    assert str(caught.value).startswith(
        "'capacity' is missing. 'use_spill': it must be true or false, not 'no way'. 'turbines': "
        "'efficiency': it must be above 0 and at most 1, not 0. 'dead' is not a known setting."
    )


def test_a_number_may_be_in_quotes():
    assert Dam(capacity="1", smallest_cut="0.1") == Dam(capacity=1, smallest_cut=0.1)


def test_a_list_may_give_its_unit_once_or_with_each_value():
    once = Dam(capacity=1, demand={"values": [2] * 12, "unit": "cfs"})
    assert once == Dam(capacity=1, demand=["2 cfs"] * 12)


@pytest.mark.parametrize("label", [lambda day: day, lambda day: day.month, pd.Timestamp.month_name])
def test_a_demand_labelled_by_month_may_start_in_october(label):
    days = pd.date_range("2020-10-01", periods=12, freq="MS")
    demand = pd.Series(days.month, index=[label(day) for day in days])
    assert Dam(capacity=1, demand=demand).demand.to("Mm3").tolist() == list(range(1, 13))


def test_a_cut_below_the_smallest_is_not_made(simulator_of, months_of):
    dam = simulator_of(capacity=100, demand=20, smallest_cut=0.1)
    assert operate(dam, months_of([0] * 4), 75, 19, 18, 5, 25)["release"] == [20, 18, 5, 25]
    assert operate(dam, months_of([0]), 19, 20)["release"] == [19]
    assert dam.release_grid()[0, -2:].tolist() == [18, 20]
    assert replay_recorded(dam, months_of([0]), np.array([19.0]), 75)["release"] == [19]


def test_a_gwh_is_worth_the_same_in_a_short_month(simulator_of, months_of):
    turbines = {"max_flow": "10 m3/s", "head": "50 m"}
    dam = simulator_of(capacity=100, turbines=turbines, objective={"hydropower": 1})
    january, february = (operate(dam, months_of([0, 0]), 50, *each) for each in ([9, 0], [0, 9]))
    assert sum(january["penalty"]) == pytest.approx(sum(february["penalty"]))
