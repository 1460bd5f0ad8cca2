"""Writes one file of each kind that users save, and what each one answers.

Run it with the folder of a new format as its argument: version-N for runs, or rule-N for an
operating rule. It leaves alone any file that is there, and needs the tests folder on PYTHONPATH.
"""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
from agents.dial import Dial
from gymnasium import spaces

import fewstep as fs
from fewstep.agents.names import AGENTS
from fewstep.features import Fourier, RadialBasis, Tiles
from fewstep.reservoir import Dam, Study, synthetic_record

STUDY = {
    "environments": {"id": "fewstep/Grid-v0", "size": 3},
    "agents": ["q-learning", "sarsa"],
    "steps": 100,
    "seeds": 2,
    "test_steps": 20,
    "maps": False,
}
_LEVEL, _PUMP = spaces.Box(-1.0, 1.0, (1,), np.float64), spaces.Box(-1.0, 1.0, (1,))
_MIXERS = {
    "multidiscrete-auto": (_LEVEL, spaces.MultiDiscrete([3, 2])),
    "multidiscrete-table": (spaces.Discrete(9), spaces.MultiDiscrete([3, 2])),
    "box-table": (spaces.Discrete(9), _PUMP),
    "mixed-auto": (_LEVEL, spaces.Dict({"valve": spaces.Discrete(2), "pump": _PUMP})),
    "masked-auto": (_LEVEL, spaces.Discrete(3)),
    "measurements": (spaces.Box(-1000, 1000, (1,), np.int64), spaces.Discrete(3)),
    "log-continuous": (_LEVEL, _PUMP),
    "log-table": (spaces.Discrete(9), spaces.Discrete(3)),
}


class Mixer(gymnasium.Env):
    """A level that every number of the action moves, in whatever spaces."""

    def __init__(self, observation_space, action_space, masked=False):
        self.observation_space, self.action_space = observation_space, action_space
        self.info = {"action_mask": np.array([1, 1, 0], np.int8)} if masked else {}

    @classmethod
    def of(cls, name):
        return cls(*_MIXERS[name], name.startswith("masked")) if name in _MIXERS else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.time = self.np_random.uniform(-1, 1), 0
        return self.reading(), self.info

    def step(self, action):
        self.level = np.clip(0.8 * self.level + 0.3 * np.mean(numbers(action)) - 0.15, -1, 1)
        self.time += 1
        return self.reading(), -(self.level**2), False, self.time == 20, self.info

    def reading(self):
        if is_gauge(self.observation_space):
            return np.array([round(1000 * self.level)])
        return np.array([self.level]) if self.observation_space.shape else round(4 + 4 * self.level)


def own_environment(name):
    return Dial() if name == "networks" else Mixer.of(name)


def is_gauge(space):
    return isinstance(space, spaces.Box) and space.dtype == np.int64


def numbers(action):
    parts = [action[key] for key in sorted(action)] if isinstance(action, dict) else [action]
    return np.concatenate([np.ravel(part) for part in parts]).tolist()


def answers(run):
    space = run.session.observations.space
    readings = (-100, 50) if is_gauge(space) else (-0.1, 0.05)
    states = range(9) if space.shape == () else [[x] * space.shape[0] for x in readings]
    chosen = [number for state in states for number in numbers(run.policy(state))]
    return [run.steps, len(run.episodes), *chosen, *map(run.value, states)]


def history(run):
    """Sums down each column of the episodes and any recording, in which the order counts too."""
    try:
        tables = [run.episodes, run.log]
    except fs.SettingError:
        tables = [run.episodes]
    sums = [np.arange(1, len(table) + 1) @ table.to_numpy(float) for table in tables]
    return np.concatenate(sums).tolist()


def advice(rule):
    return [rule.release(month, storage=100, last_inflow=30).release for month in (2, 8)]


def trained(name):
    env, agent, settings = cases()[name]
    recorded = name == "gymnasium" or name.startswith(("box", "multi", "mixed"))
    if name.startswith("log"):
        explorer = fs.agent("q-learning", epsilon=1.0)
        return fs.fit(fs.train(env, explorer, steps=300, record=True).log, agent)
    steps = 210 if name == "measurements" else 60  # A table gives way at step 200.
    return fs.train(env, fs.agent(agent, **settings), steps=steps, record=recorded)


def cases():
    grid, pole, few = fs.envs.Grid(size=3, slip=0.2), fs.envs.InvertedPendulum(), RadialBasis(2)
    return {
        **{name: (grid, name, {}) for name in AGENTS},
        **{name: (Mixer.of(name), "auto", {}) for name in _MIXERS},
        "multidiscrete-table": (Mixer.of("multidiscrete-table"), "q-lambda", {}),
        "auto-continuous": (pole, "auto", {}),
        "lspi-continuous": (pole, "lspi", {}),
        "gymnasium": ("FrozenLake-v1", "sarsa", {"opposition": "all", "temperature": 1.0}),
        "sparse-ilstd": (pole, "ac-ilstd", {"features": Tiles(4, 12)}),
        "mirror": (pole, "ac-rlstd", {"features": few, "opposition": "mirror"}),
        "unbounded": ("CartPole-v1", "sarsa", {"features": Fourier(1), "opposition": "random"}),
        "fitted": (grid, "q-lambda", {"opposition": "type-2", "values": "approximator"}),
        "box-auto": ("Pendulum-v1", "auto", {}),
        "networks": (Dial(), "auto", {"networks": True}),
        "box-lspi": ("Pendulum-v1", "lspi", {}),
        "box-sarsa": ("Pendulum-v1", "sarsa-lambda", {"features": Fourier(1)}),
        "box-actor-critic": ("Pendulum-v1", "ac-rlstd", {"features": few}),
        "opposed-auto": (pole, "auto", {"opposition": "type-1"}),
        "opposed-table": (grid, "auto", {"opposition": "all"}),
        "opposed-counts": ("FrozenLake-v1", "auto", {"opposition": "all"}),
    }


def write_folder(folder):
    folder.mkdir(exist_ok=True)
    said, happened = {}, {}
    for name in cases():
        if not (path := folder / f"{name}.fewstep").exists():
            trained(name).save(path)
        run = fs.load(path, env=own_environment(name))
        said[path.name], happened[path.name] = answers(run), history(run)
    if not (path := folder / "recording.csv").exists():
        train = "train", "Pendulum-v1", "--steps", "120", "--log", path
        subprocess.run([sys.executable, "-m", "fewstep", *train], check=True)
    if not (path := folder / "study").exists():
        fs.compare(STUDY, out=path, report=False, engine="threads", workers=1)
    for name, figures in (("answers.json", said), ("histories.json", happened)):
        earlier = json.loads(path.read_text()) if (path := folder / name).exists() else {}
        path.write_text(json.dumps(figures | earlier) + "\n")


def write_rule(folder):
    if (path := folder / "rule.json").exists():
        return
    dam = Dam(
        capacity=120,
        demand=30,
        max_release={"storage": [0, 120], "release": [40, 80]},
        flood_curve=[90] * 3 + [120] * 9,
        evaporation=2,
        turbines={"max_flow": 70, "head": "40 m"},
    )
    learner = {"name": "replay", "levels": 3, "averages": 1}
    study = Study(inflow=synthetic_record(20), unit="Mm3", dam=dam, learner=learner, rule="learned")
    rule = study.run().rule
    rule.save(path)
    (folder / "answers.json").write_text(json.dumps({path.name: advice(rule)}) + "\n")


if __name__ == "__main__":
    if (folder := Path(sys.argv[1])).name.startswith("rule-"):
        write_rule(folder)
    else:
        with fs.interpreted():
            write_folder(folder)
