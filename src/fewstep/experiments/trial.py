"""Training and scoring the runs of one cell. Every engine runs just this."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import DivergenceError
from fewstep.experiments.cells import Cell, blamed_on
from fewstep.experiments.inputs import Inputs, watching
from fewstep.experiments.protocol import COLUMNS, Protocol
from fewstep.training.bridge.world import World
from fewstep.training.run import Run

BATCH_SECONDS = 0.1
"""Runs that are shorter than this travel, and are stored, together."""

_UNTRAINED, _UNTESTED = (math.nan,) * 2, (math.nan,) * 3


class Batch(NamedTuple):
    cell: Cell
    seeds: Sequence[int]


class Record(NamedTuple):
    """What one run leaves behind."""

    curve: Floats
    """A row of ``COLUMNS`` for each checkpoint, with NaN for what was not measured."""
    failure: str
    training_seconds: float
    testing_seconds: float
    inputs: Inputs = frozenset()
    """What the user's code read during this run's batch."""


def run_batch(batch: Batch) -> list[Record]:
    """The records of the first seeds. Slow runs come back early, to be stored at once."""
    if not batch.cell.user_code:
        return _run_seeds(batch)
    with watching(batch.cell.inputs) as watch:
        records = _run_seeds(batch)
    inputs = watch.inputs()
    return [record._replace(inputs=inputs) for record in records]


def _run_seeds(batch: Batch) -> list[Record]:
    cell, records = batch.cell, list[Record]()
    deadline = time.perf_counter() + 2 * BATCH_SECONDS
    source, protocol = cell.place.source, cell.place.protocol
    run = Run(source.environment(), cell.agent) if source.compiled else None
    for seed in batch.seeds:
        with blamed_on(f"{cell}, seed {seed}"):
            if run is None:
                testing = source.opened() if protocol.test_episodes else nullcontext()
                with testing as testbed, source.opened() as env:
                    world = World(env, isolated=True)  # So a test cuts no episode short.
                    records.append(_follow(Run(world, cell.agent, seed=seed), protocol, testbed))
            else:
                run.restart(seed)
                records.append(_follow(run, protocol, None))
        if time.perf_counter() > deadline:
            break
    return records


def _follow(run: Run, protocol: Protocol, testbed: Any) -> Record:
    session, clock, unit = run.session, time.perf_counter, protocol.unit
    metric = COLUMNS.index(protocol.column)
    goal = protocol.threshold if protocol.stop_at_threshold else None
    rows: list[tuple[float, ...]] = []
    recent: tuple[float, ...] = _UNTRAINED
    training = testing = 0.0
    previous, finished, failure = 0, 0, ""
    for mark in protocol.marks:
        started = clock()
        try:
            if mark:
                run.train(**{unit: mark - previous}, progress=False)  # type: ignore[arg-type]
        except DivergenceError as error:
            failure, recent = str(error), _UNTRAINED
        trained = clock()
        tested = _test(run, protocol, testbed) if protocol.test_episodes and not failure else None
        training, testing = training + trained - started, testing + clock() - trained
        if (new := session.episode_count - finished) and not failure:
            ended = session.episodes(last=new)
            recent = ended[:, 0].sum() / new, ended[:, 1].sum() / new
        previous, finished = mark, finished + new
        rows.append((session.steps, finished, *(tested or _UNTESTED), *recent))
        if failure or (goal is not None and rows[-1][metric] >= goal):
            break
    rows += rows[-1:] * (len(protocol.marks) - len(rows))
    return Record(np.array(rows), failure, training, testing)


def _test(run: Run, protocol: Protocol, testbed: Any) -> tuple[float, float, float]:
    count = int(protocol.test_episodes)
    score = run.evaluate(count, max_steps=protocol.test_steps, env=testbed)
    return (  # On a few numbers, this is quicker than NumPy's mean.
        math.fsum(score.returns.tolist()) / count,
        sum(score.lengths.tolist()) / count,
        math.fsum(score.discounted.tolist()) / count,
    )
