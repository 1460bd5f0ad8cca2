"""Scoring the greedy policy on fresh episodes."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats, Ints, State
from fewstep.core.errors import TaskError
from fewstep.core.interrupts import raise_if_interrupted
from fewstep.core.jit import Entry
from fewstep.core.rng import Rng
from fewstep.core.settings import KNOWN_SETTINGS
from fewstep.envs import Environment
from fewstep.envs.making import time_limit_of
from fewstep.training.bridge.masks import mask_in, mask_method
from fewstep.training.bridge.sources import is_simulator
from fewstep.training.bridge.world import Testbed
from fewstep.training.evaluation.playing import DISCOUNTED, FIRST_SLICE, LENGTH, RETURN, play_steps
from fewstep.training.loop.drivers import NEVER, Pace, old_interface, reset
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
    cut_off: int = 0
    """How many episodes were stopped at 10,000 steps, for want of a time limit or ``max_steps``."""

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
        cut = f"; {self.cut_off:,} cut off at {LONGEST_UNLIMITED:,} steps" if self.cut_off else ""
        return (
            f"mean return {self.mean:,.4g} ± {self.standard_error:.2g} over "
            f"{len(self.returns):,} episodes, mean length {self.mean_length:,.1f}{cut}"
        )


class CompiledTester:
    """Plays a run's greedy policy in its compiled environment."""

    def __init__(self, session: Session, env: Environment) -> None:
        self._session, self._dynamics = session, env.dynamics
        self._scores, self._pace = np.zeros(session.task.actions), Pace()
        self._play: Entry[..., tuple[State, int]] = session.entry(play_steps)
        self._limit = int(env.max_steps or NEVER)
        self._gamma, self._any_state = float(session.agent.gamma), session.task.observations.example
        self._all_chance_seen = type(env) in KNOWN_SETTINGS.values()  # A user's may draw its own.

    def arguments(self, episodes: int, max_steps: int | None, rng: Rng) -> Any:
        """Those of ``play_steps`` that stay the same throughout, ending with the results."""
        limit = min(max_steps, self._limit) if max_steps else self._limit
        limit = LONGEST_UNLIMITED if limit == NEVER else limit
        first_draw = rng.draws() if self._all_chance_seen else -1
        learner, results = self._session.trainee.learner, np.zeros((episodes, 4))
        return self._dynamics, limit, self._gamma, learner, self._scores, rng, first_draw, results

    def evaluate(self, episodes: int, max_steps: int | None, rng: Rng) -> Evaluation:
        fixed = self.arguments(episodes, max_steps, rng)
        state, episode, results = self._any_state, 0, fixed[-1]
        while episode < episodes:
            steps, started = max(self._pace.steps, FIRST_SLICE), time.perf_counter()
            state, episode = self._play.call(*fixed, state, episode, steps)
            if episode < episodes:
                self._pace.adjust(steps, time.perf_counter() - started)
                raise_if_interrupted()
        lengths = results[:, LENGTH].astype(np.int64)
        unlimited = not max_steps and self._limit == NEVER
        cut_off = lengths.tolist().count(LONGEST_UNLIMITED) if unlimited else 0
        return Evaluation(results[:, RETURN], lengths, results[:, DISCOUNTED], cut_off)


def evaluate_gymnasium(
    policy: Callable[[Any, Any], Any],
    testbed: Testbed,
    episodes: int,
    max_steps: int | None,
    gamma: float,
    rng: Rng,
) -> Evaluation:
    """A ``policy`` that has a ``reset`` is reset for each episode."""
    (returns, discounted), lengths = np.zeros((2, episodes)), np.zeros(episodes, np.int64)
    env, own_mask, cut_off = testbed.env, mask_method(testbed.env), 0
    limit = max_steps or (NEVER if time_limit_of(env) else LONGEST_UNLIMITED)
    for episode in range(episodes):
        testbed.rewind()
        observation, info = reset(env, None if episode else rng.below(2**31))
        getattr(policy, "reset", lambda: None)()
        total, weighted, length, over = 0.0, 0.0, 0, False
        while not over:
            if len(result := env.step(policy(observation, mask_in(info, own_mask)))) != 5:
                raise old_interface("step")
            observation, reward, terminated, truncated, info = result
            weighted += gamma**length * float(reward)
            total, length = total + float(reward), length + 1
            over = terminated or truncated or length >= limit
        if not math.isfinite(total):
            raise TaskError("The reward is not a finite number.")
        returns[episode], lengths[episode], discounted[episode] = total, length, weighted
        cut_off += not (terminated or truncated or max_steps)
        raise_if_interrupted()
    if cut_off and not is_simulator(env):  # It may well end its episodes itself, only later.
        warnings.warn(
            f"{cut_off:,} of {episodes:,} test episodes were cut off at {limit:,} steps. To score "
            "longer ones, give max_steps (--max-steps in fewstep evaluate).",
            stacklevel=3,
        )
    return Evaluation(returns, lengths, discounted, cut_off)
