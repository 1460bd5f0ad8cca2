import importlib
import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import stats

import fewstep as fs
from fewstep.experiments.statistics import pooled_interquartile_mean

SMALL = {"agents": "q-learning", "steps": 6, "seeds": 2, "checkpoints": 1, "test_episodes": 1}
SMALL |= {"engine": "threads", "workers": 1, "report": False}
GRID = {"id": "fewstep/Grid-v0", "size": 5}
THREE_STEPS = {"name": "TimeLimit", "max_episode_steps": 3}
FILE = '[[environments]]\nid = "CliffWalking-v1"\nwrappers = [{}]'
OWN = "import gymnasium\nclass Pay(gymnasium.RewardWrapper):\n def reward(self, r): return {}\n"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch, interpreted):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("own_wrappers", None)


def times(env, factor):
    return gymnasium.wrappers.TransformReward(env, lambda reward: factor * reward)


class TestWrappers:
    def test_they_apply_from_the_inside_out_and_an_environments_own_win(self):
        clip, triple = {"name": "ClipReward", "min_reward": -2.0}, {"name": times, "factor": 3}
        lists = [[THREE_STEPS, clip, triple], [THREE_STEPS, triple, clip]]
        environments = [GRID | {"label": "shared"}, GRID | {"sweep": {"wrappers": lists}}]
        results = fs.compare(environments=environments, wrappers=THREE_STEPS, **SMALL)
        assert results.summary["mean"].tolist() == [-3, -9, -6]

    def test_tests_see_the_statistics_of_training(self):
        study = SMALL | {"steps": 200, "test_episodes": 3}
        results = fs.compare(environments="CartPole-v1", wrappers="NormalizeObservation", **study)
        env = gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
        alone = fs.train(env, "q-learning", steps=200, seed=1)
        assert results.runs["final"][1] == alone.evaluate(3).mean

    def test_runs_are_reused_until_the_options_or_the_code_change(self):
        def outcome(limit, pay):
            Path("own_wrappers.py").write_text(OWN.format(pay))
            sys.modules.pop("own_wrappers", None)
            importlib.invalidate_caches()
            importlib.import_module("own_wrappers")
            names = f'{{ name = "TimeLimit", max_episode_steps = {limit} }}, "own_wrappers:Pay"'
            Path("study.toml").write_text(FILE.format(names))
            results = fs.compare("study.toml", out="out", **SMALL)
            return results.summary["mean"][0], results.reused > 0

        changes = [(3, 1), (3, 1), (4, 1), (4, 10)]
        assert [outcome(*it) for it in changes] == [(3, False), (3, True), (4, False), (40, False)]

    def test_a_function_cannot_bring_in_a_wrapper_that_is_refused(self):
        def both(env):
            return gymnasium.wrappers.TimeLimit(gymnasium.wrappers.NormalizeReward(env), 5)

        with pytest.raises(fs.SettingError, match="unit of its own"):
            fs.compare(environments="FrozenLake-v1", agents="sarsa", steps=5, wrappers=[both])

    def test_runs_on_stacked_frames_are_reused(self):
        stacked = {"name": "FrameStackObservation", "stack_size": 2}
        study = {"environments": "FrozenLake-v1", "agents": "sarsa", "wrappers": [stacked]}
        small = {"steps": 5, "seeds": 3, "checkpoints": 1, "workers": 1, "report": False}
        reused = [fs.compare(**study, **small, out="out").reused for _ in range(2)]
        assert reused[0] == 0 < reused[1]

    @pytest.mark.parametrize(
        ("named", "message"),
        [
            ('"own_wrappers:Pay"', "cannot import a module"),
            ('"builtins:print"', "Unknown wrapper 'print'"),
            ('"NormaliseObservation"', "Did you mean 'NormalizeObservation'"),
            ('"NormalizeReward"', "unit of its own"),
            ('"TimeLimit"', "Cannot wrap it in TimeLimit.*max_episode_steps"),
            ("{ max_episode_steps = 3 }", "A wrapper is a name"),
        ],
    )
    def test_a_file_reaches_only_wrappers_that_are_there_and_fit(self, named, message):
        Path("own_wrappers.py").write_text(OWN.format(1))
        Path("study.toml").write_text(FILE.format(named))
        with pytest.raises(fs.SettingError, match=message):
            fs.compare("study.toml", **SMALL)
        assert "own_wrappers" not in sys.modules


class Bandit(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(4)

    def __init__(self, unit=1.0, base=0.0):
        self.unit, self.base = unit, base

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.base + self.unit * self.np_random.random(), True, False, {}


class TestPooling:
    @pytest.mark.parametrize("shared_luck", [0.0, 1.0])
    @pytest.mark.parametrize("seeds", [5, 20])
    def test_the_interval_covers_the_true_iqm_of_the_mixture(self, seeds, shared_luck):
        rng = np.random.default_rng(0)

        def scores(*shape):
            luck = rng.normal(size=(shape[0], 1 if shared_luck else 3, shape[1]))
            return np.array([[0.0], [0.5], [1.5]]) + np.exp(0.5 * luck)

        truth = stats.trim_mean(scores(1, 300_000).ravel(), 0.25)
        _, low, high = pooled_interquartile_mean(scores(400, seeds), resamples=300)
        assert 0.91 <= np.mean((low <= truth) & (truth <= high)) <= 0.98

    def test_differences_between_environments_do_not_widen_it(self):
        constant = np.arange(4.0)[None, :, None].repeat(6, axis=2)
        assert np.ravel(pooled_interquartile_mean(constant)).tolist() == [1.5] * 3

    def test_a_study_pools_in_each_environments_own_range(self):
        environments = {
            "given": {"id": Bandit, "score_range": [-1, 3]},
            "seen": {"id": Bandit, "unit": 1000.0, "base": -5000.0},
            "flat": {"id": Bandit, "unit": 0.0},
            "timed": {"id": Bandit, "threshold": 0.5, "rank_by": "steps_to_threshold"},
        }
        agents = ["sarsa", {"name": "q-learning", "only": "seen"}]
        study = SMALL | {"seeds": 6, "agents": agents}
        results = fs.compare(environments=environments, out="out", **study)
        given, seen, _, timed = (results.cell(label, "sarsa") for label in environments)
        ever = results.curves.query("environment == 'seen'")["score"]
        runs = [(given.final + 1) / 4, (seen.final - ever.min()) / np.ptp(ever), [0.5] * 6]
        runs.append(1 - np.minimum(timed.steps_to_threshold, 6) / 6)
        ((agent, count, iqm, low, high),) = results.pooled.to_numpy()
        assert (agent, count) == ("sarsa", 4)
        assert low < iqm == pytest.approx(stats.trim_mean(np.ravel(runs), 0.25))
        assert iqm < high
        assert "sarsa,4," in Path("out/pooled.csv").read_text()
        recorded = json.loads(Path("out/study.json").read_text())["environments"]
        assert recorded["given"]["protocol"]["score_range"] == [-1, 3]

    @pytest.mark.parametrize("ends", [[1, 1], [0], 5, [0, "high"]])
    def test_a_bad_range_is_refused(self, ends):
        with pytest.raises(fs.SettingError, match="score_range"):
            fs.compare(environments=Bandit, score_range=ends, **SMALL)
