"""The user's rules, stages, short steps, forecasts, outlooks and trade-offs."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fewstep import DataError, SettingError
from fewstep.cli.app import app
from fewstep.models.seasonal.traces import traces
from fewstep.reservoir import NetworkRule, OperatingRule, Study, network_study, synthetic_record
from fewstep.reservoir.evidence import tradeoffs
from fewstep.reservoir.inputs import read_inputs
from fewstep.reservoir.network import variants
from fewstep.reservoir.own_rules import RuleTable
from fewstep.reservoir.rules.table import read_rule_table

RECORD = synthetic_record(30)
COMING = RECORD[::-1].rolling(12, min_periods=1).sum()[::-1].to_timestamp()
TRIGGERS = [200, 200, 210, 220, 230, 240, 230, 220, 210, 200, 200, 200]
STAGES = [{"below": "40%", "deliver": 0.6}, {"below": TRIGGERS, "deliver": 0.97}]
DAYS = pd.date_range("1936-01-01", "1947-12-31")
DAILY = pd.Series(RECORD[DAYS.to_period("M")].to_numpy() / DAYS.days_in_month, DAYS)
DAILY *= np.random.default_rng(0).lognormal(0, 0.2, len(DAYS))
QUICK = {"sweeps": 3, "states": 30, "knots": 5}


def by_hand(rows, curve=np.inf):
    """The deliveries of STAGES from a full lake of 300, whose spill is lost."""
    storage, delivered = 300.0, []
    for date, inflow, demand in rows[["date", "inflow", "demand"]].itertuples(index=False):
        share = 0.6 if storage < 120 else 0.97 if storage < TRIGGERS[date.month - 1] else 1
        delivered.append(min(max(share * demand, storage + inflow - curve), storage + inflow))
        storage = min(storage + inflow - delivered[-1], 300)
    return delivered


def rows_of(results, method):
    return results.totals[results.totals["method"] == method]


@pytest.fixture(scope="module")
def dam():
    rules = {"board": {"stages": STAGES}, "guide": {"stages": STAGES, "rule_curve": 260}}
    built = {"capacity": 300, "demand": 58, "use_spill": False}
    return Study(
        inflow=RECORD, unit="Mm3", dam=built, rules=rules, forecast=COMING, rule="learned"
    ).run()


@pytest.fixture(scope="module", autouse=True)
def quick_networks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network_study, "SYNTHETIC_YEARS", 10)
        patch.setattr(network_study, "_YIELD_TRIES", 3)
        for name in ("_MOST_YEARS", "_FEWEST_YEARS", "_TRIALS"):
            patch.setattr(variants, name, 5)
        yield


def network(inflow, **settings):
    parts = {
        "reservoirs": {"lake": {"inflow": "q", "capacity": 300}},
        "demands": {"town": {"at": "lake", "demand": 58}},
        "rules": {"board": {"stages": STAGES}},
    }
    return Study(inflow=inflow.to_frame("q"), unit="Mm3", learner=QUICK, **parts | settings).run()


@pytest.mark.parametrize(("name", "curve"), [("board", np.inf), ("guide", 260)])
def test_a_users_rule_scores_as_a_plain_loop_does(dam, name, curve):
    rows = rows_of(dam, name)
    delivered = np.array(by_hand(rows, curve))
    assert rows["release"].to_numpy() == pytest.approx(delivered)
    assert dam.methods["penalty"][name] == pytest.approx(np.sum((1 - delivered / 58).clip(0) ** 2))
    assert dam.verdict.baseline == "board"


def test_fitted_rules_make_round_or_real_cuts_and_none_when_full(dam):
    stages = dam.stages["stages"]
    assert 1 <= len(stages.shares) <= 3
    assert 20 * stages.shares == pytest.approx((20 * stages.shares).round())
    assert dam.methods["penalty"]["stages"] < 0.8 * dam.methods["penalty"]["sop"]
    rows = rows_of(dam, "learned").query("end_storage > 0")
    assert not rows["deficit"].between(1e-9, 0.1 - 1e-9).any()
    assert not rows.query("storage == 300")["deficit"].any()


def test_a_perfect_forecast_helps_and_the_saved_rule_heeds_it(dam, tmp_path):
    assert dam.methods["penalty"]["learned"] < 0.9 * dam.methods["penalty"]["no_forecast"]
    dam.tested_rule.save(tmp_path / "rule.json")
    rule = OperatingRule.load(tmp_path)
    for row in rows_of(dam, "learned").query("end_storage > 0").iloc[::9].itertuples():
        *earlier, last = RECORD[RECORD.index < row.date]
        told = {"earlier_inflows": earlier, "forecast": COMING[row.date.start_time]}
        assert rule.release(row.date.month, row.storage, last, **told).release == pytest.approx(
            row.release, rel=1e-4
        )


def test_a_written_table_reads_back_and_an_edit_to_either_column_is_noticed(dam):
    training = replace(dam.training, months=dam.inputs.months, signals=None)
    table = dam.rule.table()
    read = read_rule_table(RuleTable(file=table), training, "Mm3")
    assert read.releases[5].ravel() == pytest.approx(dam.rule.releases[5].ravel(), abs=1e-3)
    for column in ("release", "least_release"):
        with pytest.raises(DataError, match="does not follow"):
            read_rule_table(RuleTable(file=table.assign(**{column: 58.0})), training, "Mm3")


def test_twelve_rows_of_demand_hold_for_every_year(tmp_path):
    rows = [f"{it:%b};{it.month},5" for it in pd.date_range("2000-10", periods=12, freq="MS")]
    (path := tmp_path / "demand.csv").write_text(
        "\n".join(["Month;Demand (Mm3)", *rows[:3], "", *rows[3:]])
    )
    inputs = read_inputs(Study(inflow=RECORD[:96], unit="Mm3", dam={"capacity": 9, "demand": path}))
    assert inputs.duties.demands[""] == pytest.approx(np.tile(np.arange(1.5, 13), 8))
    path.write_text("\n".join(["Month;Demand (Mm3)", *rows[:7], *rows[8:]]))
    with pytest.raises(DataError, match="no number for May"):
        read_inputs(Study(inflow=RECORD[:96], unit="Mm3", dam={"capacity": 9, "demand": path}))


def test_a_series_by_year_is_told_what_it_needs():
    snow = pd.DataFrame({"Year": range(1936, 1966), "Snow": np.linspace(300.5, 900.5, 30)})
    with pytest.raises(DataError, match="the day on which it was known"):
        read_inputs(
            Study(inflow=RECORD, unit="Mm3", dam={"capacity": 9, "demand": 5}, forecast=snow)
        )


@pytest.mark.parametrize(
    ("spelling", "delay"),
    [("%Y-%m-%d", 0), ("%d %b %Y", 0), ("%Y,%m,%d", 0), ("%Y-%m", 1), ("%b %Y", 1), ("%Y,%m", 1)],
)
def test_a_forecast_without_a_day_counts_only_once_its_month_is_over(tmp_path, spelling, delay):
    header = {0: "Date", 1: "Year,Month", 2: "Year,Month,Day"}[spelling.count(",")]
    rows = [f"{date:{spelling}},{value:.2f}" for date, value in COMING.items()]
    (path := tmp_path / "index.csv").write_text("\n".join([f"{header},Forecast", *rows]))
    study = Study(inflow=RECORD, unit="Mm3", dam={"capacity": 9, "demand": 5}, forecast=path)
    assert read_inputs(study).signals[delay:][:300] == pytest.approx(COMING.to_numpy()[:300])


def test_stress_tests_match_a_plain_loop(dam):
    inflow, stress = RECORD["1957":].to_numpy(), dam.stress.set_index(["scenario", "method"])
    for scenario, capacity, demand in [
        ("20% more demand", 300, 69.6),
        ("10% less storage", 270, 58),
    ]:
        storage, penalty = capacity, 0
        for water in inflow:
            penalty += max(1 - (storage + water) / demand, 0) ** 2
            storage = np.clip(storage + water - demand, 0, capacity)
        assert stress["penalty_per_year"][scenario, "sop"] == pytest.approx(penalty / 9)


def test_the_yield_is_the_most_that_is_met_in_that_share_of_months(dam):
    def met(demand):
        storage, months = 300, []
        for water in RECORD:
            months.append(storage + water >= demand)
            storage = np.clip(storage + water - demand, 0, 300)
        return np.mean(months)

    found = dam.yields["yearly_yield"][1] / 12
    assert met(found - 0.01) >= 0.95 > met(found + 0.01)


def test_an_outlook_from_the_command_line(dam, tmp_path):
    dam.rule.save(tmp_path / "rule.json")
    asked = ["reservoir", "outlook", str(tmp_path), "--month", "Oct", "--storage", "50%"]
    asked += ["--last-inflow", "18", "--rule", "board", "--json"]
    found = json.loads(CliRunner().invoke(app, asked).stdout)
    first = found["months"][0]
    assert (first["stage_1"], first["stage_2"], first["spill"]) == (1, 0, 0)
    assert first["storage_p50"] == pytest.approx(150 + first["inflow_p50"] - 0.97 * 58)
    assert "<svg" in (tmp_path / "outlook.html").read_text("utf-8")


def test_a_wet_forecast_lifts_an_outlook(dam):
    dry, wet = (dam.rule.outlook(10, 150, 18, forecast=it) for it in (450, 1100))
    assert dry.chances["severe_shortage"] > wet.chances["severe_shortage"]
    assert dry.inflow["p90"] < wet.inflow["p10"]
    told = dam.rule.outlook(10, 150, 18, volume_forecast=[400, "900000 ML"])
    assert "inflow of 18.0 Mm3 and an inflow of 400 to 900 Mm3 to come" in told.basis
    assert "a forecast of 450" in dry.report()
    assert (told.inflow["p25"], told.inflow["p75"]) == pytest.approx((400, 900))


def test_traces_hold_a_known_rivers_next_year_eight_times_in_ten():
    inside, rng = [], np.random.default_rng(0)
    for seed in range(4):
        record = synthetic_record(110, seed).to_numpy()[:, None]
        recent = pd.Series(record[:, 0]).ewm(alpha=1 / 6, adjust=False).mean()
        for t in range(720, 1300, 13):
            now = np.array([t % 12, recent[t - 1], record[t - 1, 0]])
            totals = traces(record[:720], 0, 12, 6, now, 200, rng).sum(axis=(1, 2))
            inside.append(0.1 <= np.mean(totals < record[t : t + 12].sum()) <= 0.9)
    assert 0.72 < np.mean(inside) < 0.88


def test_an_edited_table_a_useless_forecast_and_a_point_of_the_tradeoff(tmp_path, monkeypatch):
    monkeypatch.setattr(tradeoffs, "_RIVER", (0, 3))
    table = pd.DataFrame([(m + 1, s, r) for m in range(12) for s, r in [(0, 29), (100, 58)]])
    table.to_csv(tmp_path / "mine.csv", header=["Month", "Storage", "Release"], index=False)
    noise = pd.Series(np.random.default_rng(0).normal(size=len(RECORD)), RECORD.index)
    settings = {"dam": {"capacity": 300, "demand": 45, "river_flow": 20}, "forecast": noise}
    rules = {"mine": {"table": tmp_path / "mine.csv"}, "board": {"stages": STAGES}}
    settings |= {"rules": rules, "tradeoffs": True, "point": 2}
    results = Study(inflow=RECORD, unit="Mm3", learner={"levels": 7}, **settings).run()

    rows = rows_of(results, "mine").query("end_storage > 0 and end_storage < 300")
    assert rows["release"].to_numpy() == pytest.approx(
        np.interp(rows["storage"], [0, 100], [29, 58]), rel=2e-2
    )
    assert results.methods["penalty"]["learned"] == results.methods["penalty"]["no_forecast"]
    cut = rows_of(results, "learned").query("0 < deficit < 0.5 and spill == 0")
    # The last unit short costs as much in the river, at a weight of 3, as at the tap.
    assert 3 * cut["river_short"].to_numpy() / 20**2 == pytest.approx(cut["deficit"] / 45)
    assert cut.query("end_storage > 0")["deficit"].min() == pytest.approx(0.1)
    staged = rows_of(results, "board").query("end_storage > 0 and storage < 120")
    assert staged["deficit"].to_numpy() == pytest.approx(0.4)
    assert staged["river_short"].max() == pytest.approx(0, abs=1e-9)
    results.tested_rule.save(tmp_path / "rule.json")
    row = cut.query("end_storage > 0").iloc[0]
    *earlier, last = RECORD[RECORD.index < row.date]
    advice = OperatingRule.load(tmp_path).release(
        row.date.month, row.storage, last, earlier_inflows=earlier
    )
    assert advice.release - advice.for_river == pytest.approx(45 * (1 - row.deficit), rel=1e-3)
    none, much = results.tradeoffs.to_dict("records")
    assert none["supply_penalty"] < much["supply_penalty"]
    assert (
        none["river_penalty"] > much["river_penalty"] == results.methods["river_penalty"]["learned"]
    )


@pytest.mark.parametrize("step", ["week", "10 days"])
def test_short_steps_with_demand_and_prices_from_series(step):
    demand = pd.Series(np.linspace(2, 3, len(DAYS)), DAYS)
    price = pd.Series(np.where(DAYS.month < 7, 20.0, 60.0), DAYS)
    built = {"capacity": 300, "demand": {"file": demand, "unit": "Mm3"}, "use_spill": False}
    built["turbines"] = {"max_flow": "90 m3/s", "head": "50 m"}
    settings = {"rules": {"board": {"stages": STAGES}}, "energy_price": price, "step": step}
    results = Study(inflow=DAILY, unit="Mm3", dam=built, learner={"levels": 7}, **settings).run()
    rows = rows_of(results, "board")
    assert rows["release"].to_numpy() == pytest.approx(by_hand(rows))
    days = slice(*(rows["date"].iloc[[0, -1]].dt.to_timestamp()))
    assert rows["demand"][:-1].sum() == pytest.approx(demand[days][:-1].sum())
    assert rows["inflow"][:-1].sum() == pytest.approx(DAILY[days][:-1].sum())
    board = results.methods.loc["board"]
    assert 20e3 < board["revenue_per_year"] / board["energy_gwh_per_year"] < 60e3
    assert results.methods["penalty"].idxmin() == "foresight"
    assert results.methods["balance_error"].abs().max() < 1e-8


def test_a_networks_stages_outlook_and_edited_values(tmp_path):
    results = network(RECORD[:144], inflow_known=True, rule="learned")
    rows = rows_of(results, "board")
    assert rows["delivered"].to_numpy() == pytest.approx(by_hand(rows))
    assert not rows_of(results, "learned").query("storage == 300")["deficit"].any()

    results.rule.save(tmp_path / "rule.json")
    first = NetworkRule.load(tmp_path).outlook(10, 150, 18, rule="board").months.iloc[0]
    assert first["storage_p50"] == pytest.approx(150 + first["inflow_p50"] - 0.97 * 58)

    table = results.tested_rule.table()
    rules = {"same": {"table": table}, "nothing": {"table": table.assign(water_value=0.0)}}
    penalty = network(RECORD[:144], inflow_known=True, rules=rules).methods["penalty"]
    assert penalty["same"] == pytest.approx(penalty["learned"])
    assert penalty["nothing"] == pytest.approx(penalty["sop"])


def test_a_network_that_knows_its_inflow_makes_no_slight_cut():
    demands = {"town": {"at": "lake", "demand": 33}}
    demands["fish"] = {"at": "lake", "demand": 28, "in_stream": True}
    rows = network(RECORD[:240], inflow_known=True, demands=demands, rules={}).trajectories
    cuts = rows.query("method == 'learned' and kind == 'demand'").groupby("name")["deficit"]
    assert cuts.max().min() >= 0.1 - 1e-9
    assert cuts.agg(lambda it: it.between(1e-5, 0.099).sum()).max() == 0


def test_a_weekly_network_with_a_delay_meets_its_demand_while_there_is_water():
    results = network(
        DAILY,
        step="week",
        junctions={"works": {}},
        links=[{"from": "lake", "to": "works", "delay": 1}],
        demands={"town": {"at": "works", "demand": "10 m3/s"}},
    )
    for method in ("sop", "learned"):
        assert rows_of(results, method)["delivered"][1:].to_numpy() == pytest.approx(6.048)
    assert results.methods["balance_error"].abs().max() < 1e-8
    advice = results.rule.release(7, 250, 40, day=8)
    assert advice.links["lake to works"]["mean_flow"] == pytest.approx(10)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("[rules.a]\nstages = [{below = 400, deliver = 0.8}]", SettingError, "above the capacity"),
        ("[rules.a]\nstages = [{below = 0.4, deliver = 0.8}]", SettingError, 'write "40%"'),
        ("[rules.a]\nstages = [{below = 100, deliver = 80}]", SettingError, "deliver"),
        ("[rules.sop]\nrule_curve = 200", SettingError, "cannot name a rule"),
        ("[rules.a]\ntable = 'none.csv'", DataError, "rules.a"),
        ("step = 'day'", SettingError, "one value a month"),
        ("tradeoffs = true", SettingError, "something to weigh"),
        ("test_from = '1937-01'", SettingError, "cannot start"),
    ],
)
def test_a_mistake_names_its_cause_and_the_study_file(tmp_path, text, error, message):
    (path := tmp_path / "mine.toml").write_text(f"dam = {{capacity = 300, demand = 58}}\n{text}")
    with pytest.raises(error, match=rf"mine\.toml.*{message}"):
        Study.from_file(path, inflow={"file": RECORD[:96], "unit": "Mm3"}).run()
