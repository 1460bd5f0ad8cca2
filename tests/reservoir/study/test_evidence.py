import numpy as np
import pandas as pd
import pytest

from fewstep.reservoir import synthetic_record
from fewstep.reservoir.evidence.case import Case
from fewstep.reservoir.evidence.droughts import dam_yields, storage_yield, worst_droughts
from fewstep.reservoir.evidence.indices import supply_indices
from fewstep.reservoir.evidence.intervals import compare
from fewstep.reservoir.evidence.stress import synthetic_months
from fewstep.reservoir.evidence.verdict import verdict_on

RULES = ["learned", "sop", "hedging", "sdp"]


def test_indices_by_hand():
    deficit = np.zeros(24)
    deficit[[0, 1, 11, 20]] = 0.5, 0.1, 0.3, 4e-6
    found = supply_indices(deficit, np.where(np.arange(24) == 0, 25.0, 1.0))
    assert found["time_reliability"] == 21 / 24
    assert found["annual_reliability"] == 0.5
    assert found["volume_reliability"] == pytest.approx(1 - 12.9 / 48)
    assert (found["resilience"], found["vulnerability"]) == pytest.approx((2 / 3, 0.4))
    never = supply_indices(np.zeros(24), np.ones(24))
    assert np.isnan([never["resilience"], never["vulnerability"]]).all()


def test_a_month_without_a_demand_is_neither_met_nor_a_recovery():
    demand = np.tile([2.0, 2, 2] + [0] * 9, 3)[:-6]
    demand[24:], deficit = 0, np.zeros(30)
    deficit[[1, 2, 12]] = 0.5, 0.04, 0.2
    found = supply_indices(deficit, demand)
    assert (found["time_reliability"], found["near_reliability"]) == (3 / 6, 4 / 6)
    assert (found["annual_reliability"], found["resilience"]) == (0, 1 / 3)
    assert np.isnan(supply_indices(0 * deficit, 0 * demand)["time_reliability"])


def test_equal_rules_are_told_apart_about_one_time_in_twenty():
    rng = np.random.default_rng(0)
    shared = rng.exponential(5, 360)
    outcomes = [
        compare(*(shared + rng.exponential(1, (2, 360))), shared.sum()).outcome for _ in range(300)
    ]
    assert 0.02 <= 1 - outcomes.count("tied") / 300 <= 0.09


def test_a_steady_lead_is_a_win_but_one_lucky_drought_or_a_short_test_is_not():
    penalties, lucky = np.random.default_rng(0).exponential(1, 360), np.zeros(360)
    lucky[100:110] = 50
    assert compare(penalties, 1.1 * penalties).outcome == "better"
    assert compare(1.1 * penalties, penalties).outcome == "worse"
    assert compare(penalties, 1.001 * penalties).outcome == "tied"
    assert compare(penalties, penalties + lucky).outcome == "tied"
    assert compare(penalties[:84], 2 * penalties[:84]).outcome == "tied"


def test_droughts_run_from_last_full_to_lowest():
    inflow = np.array([2, 0, 0, 5, 0, 0, 1.5, 0, 1.5, 9, 0.5])
    assert worst_droughts(np.ones(11), inflow, 9) == [slice(4, 8), slice(1, 3), slice(10, 11)]


def test_a_drought_ends_when_the_reservoir_refills_however_much_went_unmet():
    inflow = np.array([0, 0, 0, 0, 3, 0, 0.5, 2])
    assert worst_droughts(np.ones(8), inflow, active=2) == [slice(0, 4), slice(5, 7)]


def test_the_simulators_firm_yield_lies_on_the_sequent_peak_curve(simulator_of, months_of):
    months = months_of(np.append(synthetic_record(40), [900] * 12))
    pattern = [1, 1, 1, 2, 3, 4, 4, 4, 3, 2, 1, 1]
    point = storage_yield(simulator_of(capacity=1, demand=pattern), months).iloc[25]
    dam = simulator_of(capacity=point["active_storage"], demand=pattern)
    assert dam_yields(dam, months)["yearly_yield"][0] == pytest.approx(
        point["yearly_yield"], rel=1e-6
    )


def test_synthetic_years_keep_the_records_statistics(months_of):
    def statistics(years):
        totals = years.sum(axis=1)
        return totals.mean(), totals.std(), 1 + np.corrcoef(totals[1:], totals[:-1])[0, 1]

    record = synthetic_record(200).to_numpy()
    synthetic = synthetic_months(months_of(record[3:], "1800-04"), 20_000, seed=0)
    first = synthetic.period[0]
    recorded, made = record[first : first - 12].reshape(-1, 12), synthetic.inflow.reshape(-1, 12)
    assert statistics(made) == pytest.approx(statistics(recorded), rel=0.03)
    assert made.mean(axis=0) == pytest.approx(recorded.mean(axis=0), rel=0.05)


def verdict(held_out, synthetic, carryover=(0, 0, 0, 0), annual_reliability=0.8, baseline="sop"):
    """Each rule's monthly penalty is its ``held_out`` multiple of the same hard years."""
    hard = np.random.default_rng(0).exponential(1 / 12, 360)
    penalties = dict(zip([*RULES, "foresight"], np.outer([*held_out, 0], hard), strict=True))
    methods = pd.DataFrame({"penalty": {name: each.sum() for name, each in penalties.items()}})
    methods = methods.assign(
        carryover=[*carryover, 0],
        failure_events=9,
        failing_months=20,
        severe_months=0,
        time_reliability=1,
        near_reliability=1,
        worst_deficit=0,
    )
    long_run = pd.DataFrame(
        {"penalty_per_year": synthetic, "annual_reliability": annual_reliability}, RULES
    )
    return verdict_on(Case(penalties, methods, long_run, 50, True, False, baseline=baseline))


@pytest.mark.parametrize(("long_run", "recommended"), [(1.01, "hedging"), (2, "sop")])
def test_a_present_rule_that_ties_is_kept_unless_it_costs_more_in_the_long_run(
    long_run, recommended
):
    found = verdict([1, 1, 1.001, 1], [1, 1, long_run, 1], baseline="hedging")
    assert found.recommended == recommended
    assert ("50% less in a long synthetic record" in found.gain) == (recommended == "sop")


def test_a_loss_is_said_plainly_and_the_winner_recommended():
    found = verdict(held_out=[1, 2, 0.8, 1], synthetic=[1, 2, 1.05, 1])
    assert found.recommended == "hedging"
    assert [finding.split(" (")[0] for finding in found.findings] == [
        "The learned rule beats the standard policy",
        "The learned rule loses to tuned hedging",
        "The learned rule cannot be told apart from SDP",
    ]


@pytest.mark.parametrize(("sdp", "recommended"), [(0.99, "learned"), (0.9, "sdp")])
def test_the_synthetic_record_settles_a_tie(sdp, recommended):
    assert verdict([1, 2, 1.5, 1], synthetic=[1, 2, 0.5, sdp]).recommended == recommended


def test_the_standard_policy_wins_unless_the_test_merely_lacked_droughts():
    mild, long_run = [0.01, 0, 0.01, 0.01], [1, 2, 1.5, 1]
    assert verdict(mild, long_run).recommended == "learned"
    assert verdict(mild, long_run, annual_reliability=0.995).recommended == "sop"
    assert verdict([3, 2, 3, 3], long_run).recommended == "sop"


def test_a_rule_that_gains_next_to_nothing_does_not_displace_the_standard_policy():
    assert verdict([1, 1.001, 1, 1], synthetic=[1, 1.01, 1, 1]).recommended == "sop"


def test_a_lead_won_by_ending_empty_is_called_out():
    assert not verdict([1, 2, 1.5, 1.1], [1, 2, 2, 2]).cautions
    (caution,) = verdict([1, 2, 1.5, 1.1], [1, 2, 2, 2], carryover=(9, 0, 0, 0)).cautions
    assert "less water than SDP" in caution
