"""Scoring the greedy policy on fresh episodes."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats, Ints, State
from fewstep.core.errors import TaskError
from fewstep.core.rng import Rng
from fewstep.core.settings import KNOWN_SETTINGS
from fewstep.envs import Environment
from fewstep.training.drivers import Pace, old_interface, reset
from fewstep.training.interrupts import heed_stop
from fewstep.training.loop import play_steps
from fewstep.training.session import Session
from fewstep.training.sources import Env

LONGEST_UNLIMITED = 10_000
"""Where an environment has no time limit, a greedy policy that circles is cut off here."""

_LEAD_IN, _LAP = 128, 12  # A lap finds circles of 1, 2, 3, 4, 6 and 12 steps.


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


class CompiledTester:
    """Plays a run's greedy policy in its compiled environment."""

    def __init__(self, session: Session, env: Environment) -> None:
        self._session, self._dynamics = session, env.dynamics
        self._scores, self._pace = np.zeros(session.task.actions), Pace()
        self._play: Any = None
        self._all_chance_seen = type(env) in KNOWN_SETTINGS.values()  # A user's may draw its own.

    def evaluate(self, episodes: int, max_steps: int, rng: Rng) -> Evaluation:
        session, results, draws = self._session, np.zeros((episodes, 4)), rng.words[3]
        gamma, learner = float(session.agent.gamma), session.trainee.learner
        fixed = self._dynamics, max_steps, gamma, learner, self._scores, rng
        state, episode, first = session.task.observations.example, 0, results[:1]
        self._play = self._play or play_steps.entry(*fixed, state, episode, 0, results)

        def by_chance() -> bool:
            return not self._all_chance_seen or bool(rng.words[3] != draws)

        # Where nothing is left to chance, a policy that circles goes on circling, and every
        # episode is the same. Skipping both makes tests during training about ten times cheaper.
        state, episode = self._play(*fixed, state, episode, _LEAD_IN, first)
        if episode == 0 and not by_chance():
            before, began_at = first[0].tolist(), state
            state, episode = self._play(*fixed, state, episode, _LAP, first)
            if episode == 0 and state == began_at and not by_chance():
                _add_laps(first[0], before, max_steps, gamma)
        self._finish(fixed, state, episode, first)
        if by_chance():
            self._finish(fixed, state, 1, results)
        else:
            results[1:] = first
        return Evaluation(results[:, 0], results[:, 1].astype(np.int64), results[:, 2])

    def _finish(self, fixed: tuple[Any, ...], state: State, episode: int, results: Floats) -> None:
        while episode < len(results):
            started = time.perf_counter()
            state, episode = self._play(*fixed, state, episode, self._pace.steps, results)
            if episode < len(results):
                self._pace.adjust(self._pace.steps, time.perf_counter() - started)
                heed_stop()


def _add_laps(row: Floats, before: Sequence[float], max_steps: int, gamma: float) -> None:
    """Repeat the lap that led from ``before`` to ``row``, as often as leaves the episode going."""
    total, length, worth, discount = row.tolist()
    laps, fading = (max_steps - 1 - int(length)) // _LAP, gamma**_LAP
    faded_laps = laps if fading == 1 else fading * (1 - fading**laps) / (1 - fading)
    row[0], row[1] = total + laps * (total - before[0]), length + laps * _LAP
    row[2], row[3] = worth + faded_laps * (worth - before[2]), discount * fading**laps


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
