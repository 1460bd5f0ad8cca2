"""Training and scoring the runs of one cell. Every engine runs just this."""

import itertools
import math
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import DivergenceError, blamed_on
from fewstep.experiments.cells import Cell
from fewstep.experiments.inputs import Inputs, watching
from fewstep.experiments.protocol import COLUMNS, Protocol
from fewstep.training.bridge.world import World
from fewstep.training.cohort import Cohort, LaneError
from fewstep.training.evaluation.playing import mean_of
from fewstep.training.run import Run

BATCH_SECONDS = 0.1
"""Runs that are shorter than this travel, and are stored, together."""

_UNTRAINED, _UNTESTED = (math.nan,) * 2, (math.nan,) * 3


class Batch(NamedTuple):
    cell: Cell
    seeds: Sequence[int]
    together: bool = False
    """Whether its runs share the cell's ``lanes``."""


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
    """The records of the first seeds. Slow runs come back early, to be stored at once.

    There are none if runs that were to go together must be made alone.
    """
    if batch.together:
        return _run_together(batch)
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


def _run_together(batch: Batch) -> list[Record]:
    cell, protocol, records = batch.cell, batch.cell.place.protocol, list[Record]()
    deadline = time.perf_counter() + 2 * BATCH_SECONDS
    run = Run(cell.place.source.environment(), cell.agent)
    with suppress(LaneError):
        cohort = Cohort(run, cell.lanes, int(protocol.test_episodes), protocol.test_steps)
        for seeds in itertools.batched(batch.seeds, cell.lanes, strict=False):
            cohort.restart(seeds)
            records += _follow_together(cohort, protocol, cell.lanes)[: len(seeds)]
            if time.perf_counter() > deadline:
                break
    return records


def _follow_together(cohort: Cohort, protocol: Protocol, lanes: int) -> list[Record]:
    """What ``_follow`` records of each run. They share the seconds evenly."""
    clock, marks, training, testing = time.perf_counter, protocol.marks, 0.0, 0.0
    curves, finished = (np.full((len(marks), n, lanes), np.nan) for n in (len(COLUMNS), 3))
    for row, mark in enumerate(marks):
        started = clock()
        finished[row] = cohort.train(mark)
        trained = clock()
        if protocol.test_episodes:
            curves[row, 2:5] = cohort.test()
        training, testing = training + trained - started, testing + clock() - trained
    new = finished[:, :1]
    curves[:, 0], curves[:, 1:2] = np.array(marks)[:, None], new.cumsum(axis=0)
    # Where no episode finished, the means of the latest ones that did stay.
    latest = np.maximum.accumulate(np.arange(len(marks))[:, None, None] * (new > 0))
    curves[:, 5:] = np.take_along_axis(finished[:, 1:] / np.where(new, new, np.nan), latest, 0)
    by_run = curves.transpose(2, 0, 1).copy()
    return [Record(curve, "", training / lanes, testing / lanes) for curve in by_run]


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
            # They are added up one after another, as a cohort does.
            recent = tuple((session.episodes(last=new)[:, :2].cumsum(axis=0)[-1] / new).tolist())
        previous, finished = mark, finished + new
        rows.append((session.steps, finished, *(tested or _UNTESTED), *recent))
        if failure or (goal is not None and rows[-1][metric] >= goal):
            break
    rows += rows[-1:] * (len(protocol.marks) - len(rows))
    return Record(np.array(rows), failure, training, testing)


def _test(run: Run, protocol: Protocol, testbed: Any) -> list[float]:
    score = run.evaluate(int(protocol.test_episodes), max_steps=protocol.test_steps, env=testbed)
    return [mean_of(it.tolist()) for it in (score.returns, score.lengths, score.discounted)]
