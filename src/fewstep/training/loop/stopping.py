"""Training until a budget is spent, a callback says so, or the parameters settle."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.interrupts import raise_if_interrupted
from fewstep.training.loop.drivers import NEVER, Driver
from fewstep.training.loop.session import Session


class Stops(NamedTuple):
    steps: int
    episodes: int
    callback: Callable[[], object] | None
    every: int | None  # steps between calls, or None for after each episode
    tolerance: float | None
    window: int


def train_until(session: Session, driver: Driver, stops: Stops, report: Callable[[], None]) -> str:
    """Return which of the stops came first."""
    first_step, first_episode = session.steps, session.episodes_over
    if not session.trainee.ready(first_step):  # It is new, or Ctrl-C cut its service short.
        session.service()
    watch = None if stops.tolerance is None else _Convergence(session, stops.tolerance)
    every = stops.every or NEVER
    window = NEVER if watch is None else stops.window
    each_episode = stops.callback is not None and stops.every is None
    steps = episodes = 0
    while steps < stops.steps and episodes < stops.episodes:
        room = min(stops.steps - steps, every - steps % every, window - steps % window)
        driver.advance(room, 1 if each_episode else stops.episodes - episodes)
        steps, before = session.steps - first_step, episodes
        episodes = session.episodes_over - first_episode
        report()
        raise_if_interrupted()
        if stops.callback and (episodes > before if each_episode else steps % every == 0):
            if stops.callback():
                return "callback"
            episodes = session.episodes_over - first_episode  # It may have cut one short.
        if watch is not None and steps % window == 0 and watch.settled():
            return "convergence"
    return "steps" if steps >= stops.steps else "episodes"


class _Convergence:
    def __init__(self, session: Session, tolerance: float) -> None:
        self._session, self._tolerance = session, tolerance
        self._before = self._snapshot()

    def settled(self) -> bool:
        before, after = self._before, self._snapshot()
        self._before = after
        # Parameters that are still all zero have not settled: no reward has reached them yet.
        if before.shape != after.shape or not after.any():
            return False
        return bool(np.abs(after - before).max() < self._tolerance)

    def _snapshot(self) -> Floats:
        return np.concatenate(self._session.trainee.learner.parameters(), axis=None)
