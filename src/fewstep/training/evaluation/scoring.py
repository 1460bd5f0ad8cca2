"""Scoring the greedy policy on fresh episodes."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import TaskError
from fewstep.core.rng import Rng
from fewstep.core.settings import KNOWN_SETTINGS
from fewstep.envs import Environment
from fewstep.training.bridge.sources import Env
from fewstep.training.evaluation.playing import DISCOUNTED, FIRST_SLICE, LENGTH, RETURN, play_steps
from fewstep.training.loop.drivers import Pace, old_interface, reset
from fewstep.training.loop.entries import HoldsEntries
from fewstep.training.loop.interrupts import heed_stop
from fewstep.training.loop.session import Session

LONGEST_UNLIMITED = 10_000
"""Where an environment has no time limit, a greedy policy that circles is cut off here."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The undiscounted return and the length of each episode."""

    returns: Floats
    lengths: Ints
    discounted: Floats
    """Each return under the agent's gamma, which is what ``run.value`` estimates."""

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def std(self) -> float:
        return float(self.returns.std(ddof=1)) if len(self.returns) > 1 else 0.0

    @property
    def standard_error(self) -> float:
        return self.std / math.sqrt(len(self.returns))

    @property
    def mean_length(self) -> float:
        return float(self.lengths.mean())

    def __float__(self) -> float:
        return self.mean

    def __repr__(self) -> str:
        return (
            f"mean return {self.mean:,.4g} ± {self.standard_error:.2g} over "
            f"{len(self.returns):,} episodes, mean length {self.mean_length:,.1f}"
        )


class CompiledTester(HoldsEntries):
    """Plays a run's greedy policy in its compiled environment."""

    _entries = ("_play",)

    def __init__(self, session: Session, env: Environment) -> None:
        self._session, self._dynamics = session, env.dynamics
        self._scores, self._pace = np.zeros(session.task.actions), Pace()
        self._play: Any = None
        self._all_chance_seen = type(env) in KNOWN_SETTINGS.values()  # A user's may draw its own.

    def evaluate(self, episodes: int, max_steps: int, rng: Rng) -> Evaluation:
        session, results = self._session, np.zeros((episodes, 4))
        gamma, learner = float(session.agent.gamma), session.trainee.learner
        first_draw = rng.draws() if self._all_chance_seen else -1
        fixed = self._dynamics, max_steps, gamma, learner, self._scores, rng, first_draw, results
        state, episode = session.task.observations.example, 0
        self._play = self._play or play_steps.entry(*fixed, state, episode, 0)
        while episode < episodes:
            steps, started = max(self._pace.steps, FIRST_SLICE), time.perf_counter()
            state, episode = self._play(*fixed, state, episode, steps)
            if episode < episodes:
                self._pace.adjust(steps, time.perf_counter() - started)
                heed_stop()
        lengths = results[:, LENGTH].astype(np.int64)
        return Evaluation(results[:, RETURN], lengths, results[:, DISCOUNTED])


def evaluate_gymnasium(
    policy: Callable[[Any, Any], Any],
    env: Env,
    episodes: int,
    max_steps: int,
    gamma: float,
    rng: Rng,
) -> Evaluation:
    (returns, discounted), lengths = np.zeros((2, episodes)), np.zeros(episodes, np.int64)
    for episode in range(episodes):
        observation, info = reset(env, None if episode else rng.below(2**31))
        total, worth, length, over = 0.0, 0.0, 0, False
        while not over:
            if len(result := env.step(policy(observation, info.get("action_mask")))) != 5:
                raise old_interface("step")
            observation, reward, terminated, truncated, info = result
            worth += gamma**length * float(reward)
            total, length = total + float(reward), length + 1
            over = terminated or truncated or length >= max_steps
        if not math.isfinite(total):
            raise TaskError("The reward is not a finite number.")
        returns[episode], lengths[episode], discounted[episode] = total, length, worth
        heed_stop()
    return Evaluation(returns, lengths, discounted)
