"""Training and scoring the runs of one cell. Every engine runs just this."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import gymnasium
import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import DivergenceError
from fewstep.experiments.cells import Cell, blamed_on
from fewstep.experiments.protocol import COLUMNS
from fewstep.training.run import Run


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
    records = []
    for seed in batch.seeds:
        with blamed_on(f"{batch.cell}, seed {seed}"), ExitStack() as opened:
            source = batch.cell.place.source
            envs = [source.environment() for _ in range(1 if source.compiled else 2)]
            for env in envs:
                if isinstance(env, gymnasium.Env):
                    opened.callback(env.close)
            run = Run(envs[0], batch.cell.agent, seed=seed)
            records.append(_follow(batch.cell, run, None if source.compiled else envs[1]))
    return records


def _follow(cell: Cell, run: Run, testbed: object) -> Record:
    protocol, session = cell.place.protocol, run.session
    curve = np.full((len(protocol.marks), len(COLUMNS)), np.nan)
    metric, goal = COLUMNS.index(protocol.column), protocol.threshold
    training = testing = 0.0
    recent, tested = [np.nan] * 2, [np.nan] * 3
    previous = finished = 0
    for k, mark in enumerate(protocol.marks):
        started = time.perf_counter()
        try:
            run.train(**{protocol.unit: mark - previous})  # type: ignore[arg-type]
        except DivergenceError as error:
            curve[k:, :2] = run.steps, session.episode_count
            return Record(curve, str(error), training + time.perf_counter() - started, testing)
        trained = time.perf_counter()
        if protocol.test_episodes:
            score = run.evaluate(protocol.test_episodes, max_steps=protocol.test_steps, env=testbed)  # type: ignore[arg-type]
            sums = score.returns.sum(), score.lengths.sum(), score.discounted.sum()
            tested = [total / len(score.returns) for total in sums]
        training, testing = training + trained - started, testing + time.perf_counter() - trained
        if new := session.episode_count - finished:
            recent = session.episodes(last=new)[:, :2].sum(axis=0) / new
        previous, finished = mark, session.episode_count
        curve[k] = run.steps, finished, *tested, *recent
        if protocol.stop_at_threshold and curve[k, metric] >= goal:
            curve[k:] = curve[k]
            break
    return Record(curve, "", training, testing)
