"""Training and scoring the runs of one cell. Every engine runs just this."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from fewstep.core.arrays import Floats
from fewstep.core.errors import DivergenceError
from fewstep.experiments.cells import Cell, blamed_on
from fewstep.experiments.protocol import COLUMNS
from fewstep.training.run import Run

BATCH_SECONDS = 0.1
"""Runs that are shorter than this travel, and are stored, together."""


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


def run_batch(batch: Batch) -> list[Record]:
    """The records of the first seeds. Slow runs come back early, to be stored at once."""
    records: list[Record] = []
    deadline = time.perf_counter() + 2 * BATCH_SECONDS
    for seed in batch.seeds:
        if records and time.perf_counter() > deadline:
            break
        with blamed_on(f"{batch.cell}, seed {seed}"), ExitStack() as opened:
            source = batch.cell.place.source
            envs = [source.environment() for _ in range(1 if source.compiled else 2)]
            for env in envs:
                if isinstance(env, gymnasium.Env):
                    opened.callback(env.close)
            run = Run(envs[0], batch.cell.agent, seed=seed)
            records.append(_follow(batch.cell, run, None if source.compiled else envs[1]))
    return records


def _follow(cell: Cell, run: Run, testbed: Any) -> Record:
    protocol, session, clock = cell.place.protocol, run.session, time.perf_counter
    metric, goal = COLUMNS.index(protocol.column), protocol.threshold or 0.0
    rows: list[tuple[float, ...]] = []
    recent, tested = [math.nan] * 2, [math.nan] * 3
    training = testing = 0.0
    previous, finished, failure = 0, 0, ""
    for mark in protocol.marks:
        started = clock()
        try:
            if mark and protocol.steps is None:
                run.train(episodes=mark - previous)
            elif mark:
                run.train(mark - previous)
        except DivergenceError as error:
            failure, recent, tested = str(error), [math.nan] * 2, [math.nan] * 3
        trained = clock()
        if protocol.test_episodes and not failure:
            score = run.evaluate(protocol.test_episodes, max_steps=protocol.test_steps, env=testbed)
            tested = [_mean(each) for each in (score.returns, score.lengths, score.discounted)]
        training, testing = training + trained - started, testing + clock() - trained
        if (new := session.episode_count - finished) and not failure:
            recent = (np.add.reduce(session.episodes(last=new))[:2] / new).tolist()
        previous, finished = mark, finished + new
        rows.append((session.steps, finished, *tested, *recent))
        if failure or (protocol.stop_at_threshold and rows[-1][metric] >= goal):
            break
    rows += rows[-1:] * (len(protocol.marks) - len(rows))
    return Record(np.array(rows), failure, training, testing)


def _mean(values: NDArray[Any]) -> float:
    return math.fsum(values.tolist()) / len(values)  # Quicker than NumPy on a few numbers.
