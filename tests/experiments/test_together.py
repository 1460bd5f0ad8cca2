"""Runs that a study makes together, in vector lanes."""

import pytest

import fewstep as fs
from fewstep.experiments import engines, queue
from fewstep.experiments.cells import plan
from fewstep.experiments.study import Study
from fewstep.experiments.trial import Batch


@pytest.fixture
def both_ways(monkeypatch, assert_same):
    """Check that lanes change no result, and return how many runs each cell made in them."""

    def check(study):
        alone, made = fs.compare(study, workers=1), {}

        def counted(batch, run_batch=engines.run_batch):
            records = run_batch(batch)
            made[batch.cell.label] = made.get(batch.cell.label, 0) + batch.together * len(records)
            return records

        with monkeypatch.context() as patch:
            patch.setattr(queue, "WORTH_LANES", 0)
            patch.setattr(engines, "run_batch", counted)
            assert_same(fs.compare(study, workers=1), alone)
        return alone, [made[label] for label in sorted(made)]

    return check


@pytest.mark.parametrize(
    ("grid", "protocol"),
    [
        ({"step_reward": -0.1, "max_steps": 9}, {"checkpoints": [1, 2, 9, 10, 300], "seeds": 21}),
        ({"slip": 0}, {"test_steps": 1_000, "seeds": 13}),
        ({}, {"test_episodes": 0, "metric": "training_return", "steps": 40_000, "seeds": 8}),
    ],
)
def test_lanes_change_no_seeds_results(study, both_ways, grid, protocol):
    study["environments"][0] |= grid
    assert both_ways(study | protocol)[1] == [protocol["seeds"]] * 2


def test_runs_that_diverge_are_made_alone_and_say_so(study, both_ways):
    study["agents"][0]["sweep"]["alpha"] = [0.5, 9]
    results, made = both_ways(study | {"seeds": 10})
    assert made == [8, 0]
    assert results.summary["failed"].tolist() == [0, 10]


def test_lanes_are_only_for_large_studies_that_they_would_quicken(study):
    def together(workers=1, **changes):
        large = Study.of(study | {"steps": 10**7, "seeds": 16} | changes)
        missing = [Batch(cells[0], large.seeds) for cells in plan(large)]
        return queue.Queue(missing, workers).take().together

    paper = {"name": "ac-rlstd", "preset": "paper"}
    assert together()
    assert together(environments="fewstep/InvertedPendulum-v0", agents=paper)
    assert not together(steps=10**5)
    assert not together(workers=8)
    assert not together(threshold=-5, stop_at_threshold=True)
    assert not together(environments={"id": "fewstep/Grid-v0", "size": 100})
    assert not any(together(agents=name) for name in ("auto", "sarsa-lambda", "ac-ilstd"))
