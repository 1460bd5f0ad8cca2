"""Files that a release saved must open whole in every later one.

Each folder here was written once, by running this file as a script, and is never written again.
When the format's version goes up, add a migration and a new folder.
"""

import json
from pathlib import Path

import pytest

import fewstep as fs
from fewstep.agents.names import AGENTS
from fewstep.features import Fourier, RadialBasis, Tiles
from fewstep.reservoir import Dam, OperatingRule, Study, synthetic_record
from fewstep.training.archive import VERSION

HERE = Path(__file__).parent
RUNS, RULES = sorted(HERE.glob("*/*.fewstep")), sorted(HERE.glob("*/rule.json"))


def answers(run):
    space = run.session.observations.space
    states = range(9) if space.shape == () else [[x] * space.shape[0] for x in (-0.1, 0.05)]
    chosen = [int(run.policy(state)) for state in states]
    return [run.steps, len(run.episodes), *chosen, *map(run.value, states)]


def advice(rule):
    return [rule.release(month, storage=100, last_inflow=30).release for month in (2, 8)]


def as_saved(path):
    return pytest.approx(json.loads((path.parent / "answers.json").read_text())[path.name])


def test_the_current_version_has_its_folder():
    assert any(path.parent.name == f"version-{VERSION}" for path in RUNS)


@pytest.mark.filterwarnings("ignore:A Gymnasium environment's state")
@pytest.mark.parametrize("path", RUNS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_run_answers_as_it_did_and_trains_on(path, interpreted):
    run = fs.load(path)
    assert answers(run) == as_saved(path)
    assert run.steps + 5 == run.train(5).steps


@pytest.mark.parametrize("path", RULES, ids=lambda path: path.parent.name)
def test_a_release_rule_answers_as_it_did(path):
    assert advice(OperatingRule.load(path)) == as_saved(path)


def write_folder(folder):
    folder.mkdir()
    grid, pole, few = fs.envs.Grid(size=3, slip=0.2), fs.envs.InvertedPendulum(), RadialBasis(2)
    cases = {name: (grid, name, {}) for name in AGENTS} | {
        "auto-continuous": (pole, "auto", {}),
        "lspi-continuous": (pole, "lspi", {}),
        "gymnasium": ("FrozenLake-v1", "sarsa", {"opposition": "all", "temperature": 1.0}),
        "sparse-ilstd": (pole, "ac-ilstd", {"features": Tiles(4, 12)}),
        "mirror": (pole, "ac-rlstd", {"features": few, "opposition": "mirror"}),
        "unbounded": ("CartPole-v1", "sarsa", {"features": Fourier(1), "opposition": "random"}),
        "fitted": (grid, "q-lambda", {"opposition": "type-2", "values": "approximator"}),
    }
    said = {}
    for name, (env, agent, settings) in cases.items():
        run = fs.train(env, fs.agent(agent, **settings), steps=60, record=name == "gymnasium")
        run.save(folder / f"{name}.fewstep")
        said[f"{name}.fewstep"] = answers(run)
    learner = {"name": "replay", "levels": 3, "averages": 1}
    dam = Dam(capacity=300, demand=58)
    rule = Study(inflow=synthetic_record(20), unit="Mm3", dam=dam, learner=learner).run().rule
    rule.save(folder / "rule.json")
    (folder / "answers.json").write_text(json.dumps(said | {"rule.json": advice(rule)}) + "\n")


if __name__ == "__main__":
    with fs.interpreted():
        write_folder(HERE / f"version-{VERSION}")
