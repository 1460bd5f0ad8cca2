"""What any action would do in any state, fitted by least squares to the steps that were taken."""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.basis import place_features, relevance_of
from fewstep.agents.batch.bulk import SINGLE, Reals, draw_rows, product
from fewstep.agents.batch.circles import Circles
from fewstep.agents.batch.effects import Effects, Expansion
from fewstep.agents.batch.endings import Endings
from fewstep.agents.batch.experience import Experience
from fewstep.agents.batch.noise import Noise, trust_in
from fewstep.agents.batch.wraps import Wraps
from fewstep.core.arrays import Ints
from fewstep.least_squares import cross_validated_ridge

# Motion is smooth, so its features overlap widely. Rewards can be sharper.
_CENTRES_PER_DIMENSION, _MOTION_CENTRES, _MOTION_OVERLAP = 70, (180, 420), 3.0
_REWARD_CENTRES, _REWARD_OVERLAP = 128, 2.0
_PILOT_CENTRES, _PILOT_ROWS = 80, 1500
REACH = 1.1  # Imagined states stay within this many times the range of the real ones.
_COMMON = 0.3  # Past this share of the steps, those that terminate are fitted with the rest.


class Situation(NamedTuple):
    """Everything about some points that does not depend on the action."""

    points: Reals
    motion: Expansion
    reward: Expansion | None  # None if every step pays the same
    noise: Reals  # how far chance moves each dimension
    forbidden: Reals | None


class Outcome(NamedTuple):
    successors: Reals
    rewards: Reals
    ending: Reals  # the chance of termination


class Model:
    def __init__(self, data: Experience, actions: Actions, rng: np.random.Generator) -> None:
        self.data, self.actions, self._rng = data, actions, rng
        self._codes = actions.codes_of(data.actions)
        self._circles, self._wraps = Circles(data.successors), Wraps(data.successors - data.points)
        self._motion = self._fit_motion()
        features = self._motion.features
        self._noise = Noise(features(data.points), features.prior, self._motion.residuals)
        self.disturbances = self._noise.disturbances
        """The residuals in units of the local noise. Imagined steps draw from these."""

        usual = np.flatnonzero(~data.terminated | (data.terminated.mean() > _COMMON))
        self._least, self._most = data.rewards[usual].min(), data.rewards[usual].max()
        self.graded = bool(self._least < self._most)
        """Whether steps that do not terminate differ in what they pay."""
        self._reward = self._fit_reward(usual) if self.graded else None
        self._endings = self._fit_endings() if data.terminated.any() else None
        self._masks = self._fit_masks() if data.forbidden.any() else None

    def situation(self, points: Reals) -> Situation:
        features = self._motion.features(points)
        return Situation(
            points,
            self._motion.expand(features),
            self._expand_reward(points),
            self._noise.sizes(features),
            None if self._masks is None else product(features, self._masks) > 0.5,
        )

    def outcome(self, situation: Situation, actions: Ints, disturbances: Reals) -> Outcome:
        """``disturbances`` are rows of :attr:`disturbances`, one for each point."""
        codes = self.actions.codes_of(actions)
        changes = situation.motion.under(codes) + situation.noise * disturbances
        after = self._wraps.wrap(self._circles.moved(situation.points, changes))
        np.minimum(np.maximum(after, -REACH, out=after), REACH, out=after)
        rewards = self._usual_rewards(situation.reward, codes)
        if self._endings is None:
            return Outcome(after, rewards, np.zeros(len(after), SINGLE))
        ending, surplus = self._endings(after, codes)
        return Outcome(after, rewards + ending * surplus, ending)

    def _expand_reward(self, points: Reals) -> Expansion | None:
        return self._reward.expand(self._reward.features(points)) if self._reward else None

    def _usual_rewards(self, reward: Expansion | None, codes: Reals) -> Reals:
        """What steps pay if they do not terminate: never more or less than real ones have."""
        if reward is None:
            return np.full(len(codes), self._least)
        return np.asarray(
            np.minimum(np.maximum(reward.under(codes)[:, 0], self._least), self._most)
        )

    def _pilot(self, rows: Ints, targets: Reals) -> Effects:
        """A rough fit, which shows where a finer one should put its features."""
        data, points = self.data, self.data.points[rows]
        count = min(_PILOT_CENTRES, 1 + len(rows) // 2)
        features = place_features(
            data.frame, points, data.relevance, count, _MOTION_OVERLAP, self._rng
        )
        return Effects(features, points, self._codes[rows], targets[rows], np.ones(len(rows)))

    def _curvature(self, pilot: Effects, importance: Reals | float = 1.0) -> Reals:
        """The directions in which the pilot's outputs are not linear."""
        points = draw_rows(self.data.points, 256, self._rng)
        slopes = pilot.features.slopes(points, importance * pilot.standardised)
        curved = self.data.sifted(relevance_of(slopes - slopes.mean(axis=0)))
        return np.asarray(curved + 0.02 * self.data.relevance)

    def _fit_motion(self) -> Effects:
        changes = self._wraps.wrap(self._circles.changes(self.data.points, self.data.successors))
        pilot = self._pilot(self.data.evenly(_PILOT_ROWS, self._rng), changes)
        rough = pilot.features(self.data.points)
        errors = changes - pilot.expand(rough).under(self._codes)
        explained = 1 - errors.var(axis=0) / (changes.var(axis=0) + 1e-10)
        data = self.data = self.data.knowing(explained, self._rng)

        trust = trust_in(errors, Noise(rough, pilot.features.prior, errors).sizes(rough))
        relevance = self._curvature(pilot, np.maximum(explained, 0))
        wanted = np.clip(_CENTRES_PER_DIMENSION * changes.shape[1], *_MOTION_CENTRES)
        count = min(wanted, 1 + len(data) // 2)
        features = place_features(
            data.frame, data.points, relevance, count, _MOTION_OVERLAP, self._rng
        )
        return Effects(features, data.points, self._codes, changes, trust)

    def _fit_reward(self, rows: Ints) -> Effects:
        data = self.data
        points, codes, rewards = data.points[rows], self._codes[rows], data.rewards[rows, None]
        # Rare rewards must be among the pilot's rows, and get centres of their own.
        odd = np.abs(rewards - np.median(rewards))[:, 0]
        keys = self._rng.exponential(size=len(rows)) / (odd / odd.mean() + 1)
        pilot = self._pilot(rows[np.argsort(keys)[:_PILOT_ROWS]], data.rewards[:, None])
        misses = np.abs(rewards - pilot(points, codes))[:, 0]
        appeal = 1 + misses / (misses.mean() + 1e-9)
        count = min(_REWARD_CENTRES, 1 + len(rows) // 2)
        features = place_features(
            data.frame, points, self._curvature(pilot), count, _REWARD_OVERLAP, self._rng, appeal
        )
        return Effects(features, points, codes, rewards, data.concern(rewards[:, 0]))

    def _fit_endings(self) -> Endings:
        usual = self._usual_rewards(self._expand_reward(self.data.points), self._codes)
        return Endings(self.data, self._codes, self.data.rewards - usual, self._rng)

    def _fit_masks(self) -> Reals:
        features = self._motion.features
        levels = self.actions.forbidden_levels(self.data.forbidden)
        design, trust = features(self.data.successors), np.ones(len(levels))
        return cross_validated_ridge(design, levels, features.prior, trust).astype(SINGLE)
