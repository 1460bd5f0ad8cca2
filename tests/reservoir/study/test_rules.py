import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.stats import gmean

from fewstep.reservoir import synthetic_record
from fewstep.reservoir.evidence.indices import supply_indices
from fewstep.reservoir.rules.foresight import foresight
from fewstep.reservoir.rules.hedging import Hedging, Parameters, fit_hedging
from fewstep.reservoir.rules.learned import fit_learned
from fewstep.reservoir.rules.sdp import fit_sdp
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.simulator import part_of
from fewstep.reservoir.study_settings import Learner

# From the R package reservoir 1.1.5: the dam and first test year; the penalties of SDP, Markov SDP
# and foresight; the standard policy's penalty, time reliability, resilience and vulnerability.
REFERENCE = [
    (("folsom", 975, 115, 1983), (1.78, 1.20, 0.36), (1.964668, 0.979798, 0.25, 0.622175)),
    (
        ("folsom", 975, 180, 1983),
        (35.7604, 28.7291, 19.32),
        (39.601614, 0.729798, 0.130841, 0.698538),
    ),
    (("feather", 3538, 300, 1986), (14.0005, 11.3787, 4.93), (17.542890, 0.901961, 0.2, 0.705165)),
    (("lees", 24320, 1200, 1986), (4.68, 2.39, 1.69), (9.436413, 0.914286, 0.277778, 0.536330)),
]


def learned(training):
    return fit_learned(training, Learner(), seed=0)


@pytest.fixture
def held_out(shared_data, simulator_of, months_of, training_of):
    def run(case, fit, inflow_known=False):
        river, capacity, demand, year = case
        table = pd.read_csv(shared_data / f"{river}_monthly_taf.csv")
        months, start = (
            months_of(table["inflow"], table["date"][0]),
            (table["date"] < str(year)).sum(),
        )
        simulator = simulator_of(capacity=capacity, demand=demand, use_spill=False, smallest_cut=0)
        if fit is foresight:
            return foresight(simulator, part_of(months, start), float(capacity))
        training = training_of(simulator, months, start, inflow_known)
        return training.operate(fit(training), months, start, capacity)

    return run


@pytest.mark.parametrize(("case", "penalties", "expected"), REFERENCE)
def test_the_standard_policy_and_the_bound_agree_with_r(held_out, case, penalties, expected):
    run = held_out(case, fit_standard)
    found = supply_indices(run["deficit"], np.full(len(run["deficit"]), case[2]))
    indices = [found[name] for name in ("time_reliability", "resilience", "vulnerability")]
    assert [run["penalty"].sum(), *indices] == pytest.approx(expected, abs=1e-5)
    assert held_out(case, foresight)["penalty"].sum() <= penalties[2]


@pytest.mark.parametrize(("inflow_known", "target"), [(False, 0.58), (True, 0.81)])
def test_the_learned_rule_beats_rs_sdp_and_keeps_up_with_ours(held_out, inflow_known, target):
    ours, our_sdp = (
        np.array([held_out(case, fit, inflow_known)["penalty"].sum() for case, _, _ in REFERENCE])
        for fit in (learned, fit_sdp)
    )
    theirs = [penalties[inflow_known] for _, penalties, _ in REFERENCE]
    assert gmean(ours / theirs) <= target
    assert gmean(our_sdp / theirs) <= target
    assert (ours <= 1.03 * our_sdp).all()


@pytest.mark.parametrize("seed", range(3))
def test_foresight_finds_the_optimum_of_the_quadratic_programme(simulator_of, months_of, seed):
    inflow = np.random.default_rng(seed).gamma(0.7, 1.2, 30)
    # Unknowns: the releases, then the spills. Storage stays between 0 and 3.
    drawn = np.hstack([np.tri(30)] * 2)
    exact = minimize(
        lambda x: np.sum((1 - x[:30]) ** 2),
        np.append(np.zeros(30), inflow),
        jac=lambda x: np.append(2 * (x[:30] - 1), np.zeros(30)),
        bounds=[(0, 1)] * 30 + [(0, None)] * 30,
        constraints=LinearConstraint(drawn, inflow.cumsum() - 2, inflow.cumsum() + 1),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    found = foresight(simulator_of(capacity=3, demand=1), months_of(inflow), 1.0)["penalty"].sum()
    assert exact.fun - 1e-9 <= found <= 1.001 * exact.fun + 1e-5


@pytest.mark.parametrize("inflow_known", [False, True])
def test_hedging_starts_from_the_standard_policy_and_improves_on_it(
    simulator_of, months_of, training_of, inflow_known
):
    months = months_of(synthetic_record(30))
    training = training_of(simulator_of(capacity=300, demand=60), months, None, inflow_known)
    standard = fit_standard(training)
    rules = standard, Hedging(training, standard.targets, Parameters()), fit_hedging(training)
    plain, untuned, tuned = (training.operate(rule, months, 1, 300)["penalty"] for rule in rules)
    assert untuned == pytest.approx(plain)
    assert tuned.sum() < 0.7 * plain.sum()


def test_with_water_to_spare_nothing_is_held_back(simulator_of, months_of, training_of):
    months = months_of(100 + synthetic_record(20))
    training = training_of(simulator_of(capacity=300, demand=50), months)
    assert not training.operate(learned(training), months, 1, 0)["penalty"].any()


def test_a_plant_learns_to_keep_its_head_without_spilling(simulator_of, months_of, training_of):
    simulator = simulator_of(
        capacity=400,
        levels={"storage": [0, 400], "level": {"values": [10, 80], "unit": "m"}},
        turbines={"max_flow": 110, "elevation": "0 m"},
        objective={"hydropower": 1},
    )
    months = months_of(synthetic_record())
    training = training_of(simulator, months, 600)
    runs = [training.operate(fit(training), months, 600, 400) for fit in (fit_standard, learned)]
    runs.append(foresight(simulator, part_of(months, 600), 400.0))
    standard, ours, bound = (run["energy_gwh"].sum() for run in runs)
    assert 1.1 * standard < ours < bound < 1.1 * ours


def test_q_learning_with_all_opposites_nears_the_replay_learner(
    simulator_of, months_of, training_of
):
    months = months_of(synthetic_record(60))
    training = training_of(simulator_of(capacity=300, demand=60), months)
    named = fit_learned(training, Learner(name="q-learning", steps=40_000), seed=0)
    standard, replay, q_learning = (
        training.operate(rule, months, 1, 300)["penalty"].sum()
        for rule in (fit_standard(training), learned(training), named)
    )
    assert standard - q_learning > 0.8 * (standard - replay) > 0
