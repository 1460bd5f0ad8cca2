import json

import gymnasium
import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.experiments.study import Study


def test_a_studys_run_is_the_run_that_train_gives(study):
    results = fs.compare(study, workers=1)
    for row in results.curves.query("seed == 3 and agent.str.contains('0.5')").itertuples():
        env, agent = fs.envs.Grid(4, slip=0.2), fs.agent("q-learning", alpha=0.5)
        run = fs.train(env, agent, steps=row.checkpoint, seed=3)
        score = run.evaluate(10, max_steps=50)
        assert (row.steps, row.episodes) == (row.checkpoint, len(run.episodes))
        assert (row.score, row.length) == pytest.approx((score.mean, score.mean_length), rel=1e-14)
        assert row.discounted_return == pytest.approx(np.mean(0.99**score.lengths - 1) / 0.01)
    recent = run.episodes.query("steps > 450")
    assert row.training_return == pytest.approx(recent["return"].mean())
    again = results.replay("fewstep/Grid-v0", "q-learning (alpha=0.5)", seed=3)
    assert np.array_equal(again.parameters[0], run.parameters[0])


def test_tables_record_settings_seeds_and_versions(study):
    runs = fs.compare(study, seeds=[7, 2], workers=1).runs
    assert runs[["alpha", "seed", "env_size"]].to_numpy().tolist() == [
        [0.02, 7, 4],
        [0.02, 2, 4],
        [0.5, 7, 4],
        [0.5, 2, 4],
    ]
    settings = json.loads(runs["settings"][0])
    assert settings["agent"]["gamma"] == fs.agent("q-learning").gamma
    assert settings["environment"]["slip"] == 0.2
    assert f"numpy {np.__version__}" in runs["versions"][0]


def test_a_budget_of_episodes(study):
    del study["steps"]
    curves = fs.compare(study, episodes=8, workers=1).curves
    assert curves["episodes"].equals(curves["checkpoint"])
    assert set(curves["checkpoint"]) == {0, 2, 4, 6, 8}


def test_stopping_at_the_threshold_changes_no_count_of_steps(study):
    curves = fs.compare(study, workers=1).curves
    study["threshold"] = curves.query("checkpoint == 300")["score"].max()  # Some run stops early.
    whole = fs.compare(study, workers=1).runs
    stopped = fs.compare(study, stop_at_threshold=True, workers=1).runs
    assert stopped["steps_to_threshold"].equals(whole["steps_to_threshold"])
    assert (stopped["steps"] == stopped["steps_to_threshold"].clip(upper=600)).all()
    assert stopped["steps"].min() <= 300


def test_tuning_chooses_on_its_own_seeds(study):
    study["agents"] = [{"name": "q-learning", "tune": {"alpha": [0.0, 0.5]}}]
    results = fs.compare(study, tuning_seeds=3, workers=1)
    assert set(results.runs["alpha"]) == {0.5}
    assert len(results.tuning) == 6
    assert not set(results.tuning["seed"]) & set(results.runs["seed"])


def test_a_diverging_run_is_a_failure_that_stays_in_the_tables(study, tmp_path):
    study["agents"][0]["sweep"]["alpha"] = [0.5, 50.0]
    results = fs.compare(study, threshold=-1000, workers=1, out=tmp_path, report=False)
    failed = results.runs.query("alpha == 50")
    assert failed["failure"].str.contains("diverged at step").all()
    assert (failed["final"] == results.curves["return"].min()).all()
    assert results.summary[["runs", "failed", "reached"]].to_numpy().tolist() == [
        [6, 0, 6],
        [6, 6, 0],
    ]
    assert fs.compare(study, workers=1, out=tmp_path, report=False).computed == 0


def test_failures_and_misses_are_in_every_figure(study, invented):
    study |= {"agents": "sarsa", "seeds": 5, "threshold": 10}
    curves = [[0, 10, 10, 10, 10], [0, 0, 10, 10, 10], [0, 1, 1, 1, 1], [-5, 1, 1, 1, 1]]
    curves.append([0, 20, np.nan, np.nan, np.nan])
    results = invented(Study.of(study), lambda cell, seed: curves[seed])
    assert results.runs["steps_to_threshold"].tolist() == [150, 300, np.inf, np.inf, np.inf]
    summary = results.summary.iloc[0]
    assert summary["mean"] == (10 + 10 + 1 + 1 - 5) / 5
    assert (summary["reached"], summary["median_steps"]) == (2, np.inf)
    harsher = invented(Study.of(study | {"failure_score": -100}), lambda cell, seed: curves[seed])
    assert harsher.summary["mean"][0] == (22 - 100) / 5


def test_pairing_finds_a_small_gap_under_large_luck(study, invented):
    study |= {"agents": ["sarsa", "q-learning", "q-lambda", "sarsa-lambda"], "seeds": 12}
    noise = np.random.default_rng(0).normal
    gaps = {"sarsa": 0, "q-learning": 1, "q-lambda": -1, "sarsa-lambda": 0}
    results = invented(Study.of(study), lambda c, seed: 100 * seed + gaps[c.label] + noise(0, 0.1))
    table = results.differences()
    assert table["verdict"].tolist() == ["better", "worse", "unclear"]
    assert table["difference"].tolist() == pytest.approx([1, -1, 0], abs=0.1)
    assert set(results.differences("q-learning")["verdict"]) == {"worse"}


def test_fewer_steps_to_the_threshold_is_better(study, invented):
    study |= {"agents": ["sarsa", "q-learning"], "threshold": 1, "rank_by": "steps_to_threshold"}
    curves = {"sarsa": 0, "q-learning": [0, 1, 1, 1, 1]}
    row = invented(Study.of(study), lambda cell, seed: curves[cell.label]).differences().iloc[0]
    assert (row["difference"], row["wins"], row["verdict"]) == (150 - 600, 6, "better")


def test_few_seeds_give_no_verdict(study, invented):
    results = invented(Study.of(study | {"seeds": 3}), lambda cell, seed: cell.given["alpha"])
    assert results.summary["iqm_low"].isna().all()
    assert results.differences()["verdict"].tolist() == ["unclear"]


def test_an_environment_as_a_class_an_instance_or_an_id(corridor, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Corridor-v0", corridor)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    given = corridor()
    places = {"class": corridor, "instance": given, "registered": spec.id}
    results = fs.compare(environments=places, agents="q-learning", steps=200, seeds=2, workers=1)
    scores = results.curves.groupby("environment")["score"].apply(list)
    assert scores["class"] == scores["instance"] == scores["registered"]
    assert results.runs["final"].between(-4, -3).all()
    assert given.clock == 0


def test_a_fault_of_the_environment_stops_the_study_and_names_the_run(corridor):
    with pytest.raises(fs.TaskError, match=r"q-learning on Corridor, seed \d.*not a finite"):
        fs.compare(environments=corridor(np.nan), agents="q-learning", steps=10, workers=1)


def test_csv_files_hold_the_tables_exactly(study, tmp_path):
    results = fs.compare(study, out=tmp_path, report=False, workers=1)
    saved = pd.read_csv(tmp_path / "curves.csv")
    pd.testing.assert_frame_equal(saved, results.curves, rtol=1e-14, atol=0)


@pytest.mark.parametrize(("gamma", "limit"), [(0.99, 1000), (1.0, 141), (0.9, 153), (0.0, 500)])
def test_a_circling_policy_scores_what_playing_it_out_gives(gamma, limit):
    run = fs.train(fs.envs.Grid(6, step_reward=-0.3), fs.agent("q-learning", gamma=gamma), steps=40)
    score = run.evaluate(3, max_steps=limit)
    assert score.lengths.tolist() == [limit] * 3
    assert score.returns == pytest.approx([-0.3 * limit] * 3)
    assert score.discounted == pytest.approx([-0.3 * sum(gamma**k for k in range(limit))] * 3)


def test_an_infinite_setting_leaves_strict_json(corridor, tmp_path, interpreted):
    def strictly(text):
        return json.loads(text, parse_constant=pytest.fail)

    env = {"id": "Corridor-v0", "sweep": {"cap": [float("inf")]}}
    gymnasium.register("Corridor-v0", lambda cap: corridor())
    try:
        results = fs.compare(
            environments=env, agents="sarsa", steps=2, seeds=1, out=tmp_path, report=False
        )
    finally:
        del gymnasium.registry["Corridor-v0"]
    saved = strictly((tmp_path / "study.json").read_text())["environments"]
    assert saved["Corridor-v0 (cap=Infinity)"]["environment"]["cap"] == "Infinity"
    assert strictly(results.runs["settings"][0])["environment"]["cap"] == "Infinity"
