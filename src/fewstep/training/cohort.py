"""Runs that differ only in their seeds, trained and tested together in vector lanes."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.interrupts import raise_if_interrupted
from fewstep.core.jit import Fixed, Lanes, Uncompiled, arrays_apart, contents, is_interpreted
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import first_words, seeded
from fewstep.core.task import Countable
from fewstep.core.vectors import Dense, Sparse
from fewstep.envs import Environment
from fewstep.training.evaluation.playing import FIRST_SLICE, play_lanes
from fewstep.training.evaluation.scoring import CompiledTester
from fewstep.training.loop.compiled import train_lanes
from fewstep.training.loop.drivers import NEVER, Pace
from fewstep.training.loop.session import AGENT_STREAM, EVALUATION_STREAM, WORLD_STREAM
from fewstep.training.loop.trainee import Totals, Trainee
from fewstep.training.run import Run

_MOST_BYTES = 64_000  # of one run: beyond this, the lanes crowd each other out of the cache


class LaneError(Exception):
    """The runs cannot go on together, so each must be made alone, from its start."""


def lanes_for(run: Run, steps: int, test_episodes: int) -> int:
    """How many runs like this untrained one are worth making at once."""
    session = run.session
    if is_interpreted() or session.is_live or not isinstance(run.env, Environment):
        return 1
    trainee = _adding_up(session.trainee)
    parts = [*contents((run.env.dynamics, trainee))]
    size = 32 * test_episodes + sum(it.nbytes for it in parts if isinstance(it, np.ndarray))
    needs_python = not (trainee.ready(0) and trainee.ready(steps))
    quicker_alone = size > _MOST_BYTES or any(map(_quicker_alone, parts))
    if needs_python or quicker_alone or not arrays_apart(trainee):
        return 1
    # A table mostly waits on its look-ups. Features keep the registers busy with fewer lanes.
    return 8 if isinstance(session.task.observations, Countable) else 4


def _quicker_alone(part: Any) -> bool:
    """A long vector fills the registers by itself, and sparse ones differ in length by lane."""
    is_long = isinstance(part, Dense) and not isinstance(part.size, Fixed)
    return is_long or isinstance(part, Sparse | Uncompiled)


def _adding_up(trainee: Trainee) -> Trainee:
    totals: Any = Totals(trainee.tally.counts, trainee.tally.sums, np.zeros(3))
    return trainee._replace(tally=totals)


def _bound(kernel: Any, arguments: Any, *idle: int) -> Callable[..., bool]:
    """The kernel with its first arguments. It is tried with the ``idle`` rest, to take no step."""
    call = partial(kernel.entry(*arguments, *idle), *arguments)
    if not call(*idle):
        raise LaneError
    return call


class Cohort:
    """Each of its runs comes out as the untrained ``run`` would, to the bit, given that seed."""

    def __init__(self, run: Run, count: int, test_episodes: int, test_steps: int | None) -> None:
        session, env, self._lanes = run.session, run.env, Lanes(count)
        assert isinstance(env, Environment)
        trainee: Any = _adding_up(session.trainee)
        rngs, state = (session.world_rng, session.agent_rng, seeded(0)), session.state
        places = [np.append(np.zeros(np.size(state)), NO_ACTION) for _ in range(2)]
        means = np.zeros(3)
        world = env.dynamics, int(env.max_steps or NEVER)
        test = CompiledTester(session, env).arguments(test_episodes, test_steps, seeded(0))

        training = self._lanes.arguments(*world, trainee, *rngs[:2], state, places[0])
        testing = self._lanes.arguments(*test, state, places[1], rngs[2], means)
        self._train = _bound(train_lanes, training, 0, 0)
        if test_episodes:
            self._play = _bound(play_lanes, testing, 0, True)
        self._words = [self._lanes.of(rng.words).T for rng in rngs]
        self._finished, self._means = map(self._lanes.of, (trainee.tally.finished, means))
        self._episodes, self._all_played = self._lanes.of(places[1])[-1], [test_episodes] * count
        self._training_pace, self._testing_pace = Pace(), Pace()

    def restart(self, seeds: Sequence[int]) -> None:
        """Begin again, with up to a seed for each lane."""
        self._lanes.reset()
        self._steps, filled = 0, [*seeds, *[seeds[0]] * (self._lanes.count - len(seeds))]
        streams = WORLD_STREAM, AGENT_STREAM, EVALUATION_STREAM
        for words, stream in zip(self._words, streams, strict=True):
            words[...] = [first_words(seed, stream) for seed in filled]

    def train(self, until: int) -> Floats:
        """Three rows of lanes: how many episodes then ended, their total return and length."""
        self._finished.fill(0.0)
        while self._steps < until:
            first, started = self._steps, time.perf_counter()
            self._steps = min(until, first + self._training_pace.steps)
            if not self._train(first, self._steps):
                raise LaneError
            if self._steps < until:
                self._training_pace.adjust(self._steps - first, time.perf_counter() - started)
            raise_if_interrupted()
        return self._finished

    def test(self) -> Floats:
        """Three rows of lanes: the mean return, length and discounted return."""
        begins = True
        while True:
            steps, started = max(self._testing_pace.steps, FIRST_SLICE), time.perf_counter()
            if not self._play(steps, begins):
                raise LaneError
            if self._episodes.tolist() == self._all_played:
                return self._means
            self._testing_pace.adjust(steps, time.perf_counter() - started)
            begins = False
            raise_if_interrupted()
