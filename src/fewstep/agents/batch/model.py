"""What any action would do in any state, fitted by least squares to the steps that were taken."""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.basis import SINGLE, Features, place_features, relevance_of
from fewstep.agents.batch.circles import Circles
from fewstep.agents.batch.effects import Effects, Expansion, under
from fewstep.agents.batch.endings import Endings
from fewstep.agents.batch.memory import Experience
from fewstep.agents.batch.regression import Reals, ridge_by_validation, ridged_gram
from fewstep.core.arrays import Ints

_MOTION_CENTRES, _MOTION_OVERLAP = 256, 3.0
_REWARD_CENTRES, _REWARD_OVERLAP = 128, 2.0
_PILOT_ROWS, _PILOT_CENTRES = 1500, 80
_NOISE_CENTRES = 48
_EVENING = 0.75
_OUTLIER = 9.0
_NOISE = 1.0
_REACH = 1.1


class Situation(NamedTuple):
    """Everything about some points that does not depend on the action."""

    points: Reals
    motion: Expansion
    reward: Expansion | None
    noise: Reals  # how far chance moves each dimension
    forbidden: Reals | None


class Outcome(NamedTuple):
    successors: Reals
    rewards: Reals
    ending: Reals  # the chance of termination


class Model:
    def __init__(self, data: Experience, actions: Actions, rng: np.random.Generator) -> None:
        self.data, self.actions, self._rng = data, actions, rng
        self._codes = actions.codes[data.actions]
        self._circles = Circles(data.successors)
        self._fit_motion()
        surplus = self._fit_reward()
        self._endings = Endings(data, self._codes, surplus, rng) if data.terminated.any() else None
        self._masks = self._fit_masks() if data.forbidden.any() else None

    def situation(self, points: Reals) -> Situation:
        features = self._motion.features(points)
        noise = features[:, : len(self._noise)] @ self._noise
        return Situation(
            points,
            self._motion.expand(features),
            self._reward.expand(self._reward.features(points)) if self._reward else None,
            np.exp(np.minimum(noise, self._most_noise)),
            None if self._masks is None else features @ self._masks > 0.5,
        )

    def outcome(self, situation: Situation, actions: Ints, disturbances: Reals) -> Outcome:
        """``disturbances`` are rows of :attr:`disturbances`, one for each point."""
        codes = self.actions.codes[actions]
        after = situation.points + under(situation.motion, codes) + situation.noise * disturbances
        self._circles.project(after)
        np.minimum(np.maximum(after, -_REACH, out=after), _REACH, out=after)

        rewards = np.full(len(after), self._least_reward)
        if situation.reward is not None:
            np.maximum(rewards, under(situation.reward, codes)[:, 0], out=rewards)
            np.minimum(rewards, self._most_reward, out=rewards)
        if self._endings is None:
            return Outcome(after, rewards, np.zeros(len(after), SINGLE))
        ending, surplus = self._endings(after, codes)
        return Outcome(after, rewards + ending * surplus, ending)

    def _pilot(self, rows: Ints, targets: Reals) -> tuple[Effects, Reals]:
        """A rough fit, and the directions in which the targets are curved."""
        data, points = self.data, self.data.points[rows]
        count = min(_PILOT_CENTRES, len(rows) // 2)
        features = place_features(data.frame, points, data.relevance, count, 3.0, self._rng)
        pilot = Effects(features, points, self._codes[rows], targets[rows])
        pilot.fit(np.ones(len(rows)))
        slopes = features.slopes(points[:256], pilot.standardised)
        return pilot, relevance_of(slopes - slopes.mean(axis=0)) + 0.02 * data.relevance

    def _fit_motion(self) -> None:
        data, changes = self.data, self.data.successors - self.data.points
        pilot, relevance = self._pilot(data.evenly(_PILOT_ROWS, self._rng), changes)
        rough = pilot.features(data.points)
        errors = changes - under(pilot.expand(rough), self._codes)
        count = min(_MOTION_CENTRES, len(data) // 2)
        features = place_features(
            data.frame, data.points, relevance, count, _MOTION_OVERLAP, self._rng
        )
        self._motion = Effects(features, data.points, self._codes, changes)

        # Calm regions are fitted closely, and neither wild ones nor a rare jolt may spoil that.
        sizes = rough @ _log_sizes(rough, pilot.features.prior, errors)
        trust = np.exp(2 * (sizes - np.median(sizes, axis=0))).mean(axis=1)
        trust = np.minimum(1 / trust, 10) ** _EVENING
        for _ in range(2):
            misses = np.square(errors) * trust[:, None]
            misses = (misses / (misses.mean(axis=0) + 1e-14)).max(axis=1)
            trust = trust / np.maximum(1, misses / _OUTLIER) ** 2
            errors = self._motion.fit(trust)

        coarse = features(data.points)[:, : 1 + changes.shape[1] + _NOISE_CENTRES]
        self._noise = _log_sizes(coarse, features.prior, errors)
        sizes = coarse @ self._noise
        self._most_noise, errors = sizes.max(axis=0), errors / np.exp(sizes)
        bound = 4 * np.median(np.abs(errors), axis=0)
        self.disturbances: Reals = np.clip(errors, -bound, bound) * SINGLE(_NOISE)
        """The residuals in units of the local noise. Imagined steps draw from these."""

    def _fit_reward(self) -> Reals:
        """Fit the reward of a step that does not terminate, and return what each paid beyond it."""
        data = self.data
        rows = np.flatnonzero(~data.terminated | (data.terminated.mean() > 0.3))
        rewards, points = data.rewards[rows, None], data.points[rows]
        self._least_reward, self._most_reward = rewards.min(), rewards.max()
        self._reward: Effects | None = None
        if self._least_reward == self._most_reward:
            return np.asarray(data.rewards - self._least_reward)

        # Rare rewards must be among the pilot's rows, and get centres of their own.
        odd = np.abs(rewards - np.median(rewards))[:, 0]
        keys = self._rng.exponential(size=len(rows)) / (odd / odd.mean() + 1)
        pilot, relevance = self._pilot(rows[np.argsort(keys)[:_PILOT_ROWS]], data.rewards[:, None])
        misses = np.abs(rewards - under(pilot.expand(pilot.features(points)), self._codes[rows]))
        appeal = 1 + misses[:, 0] / (misses.mean() + 1e-9)
        count = min(_REWARD_CENTRES, len(rows) // 2)
        features = place_features(
            data.frame, points, relevance, count, _REWARD_OVERLAP, self._rng, appeal
        )
        self._reward = Effects(features, points, self._codes[rows], rewards)
        self._reward.fit(np.ones(len(rows)))
        usual = under(self._reward.expand(features(data.points)), self._codes)[:, 0]
        return np.asarray(data.rewards - np.clip(usual, self._least_reward, self._most_reward))

    def _fit_masks(self) -> Reals:
        features: Features = self._motion.features
        levels = self.actions.forbidden_levels(self.data.forbidden)
        design, trust = features(self.data.successors), np.ones(len(levels))
        return ridge_by_validation(design, levels, features.prior, trust).astype(SINGLE)


def _log_sizes(features: Reals, prior: Reals, errors: Reals) -> Reals:
    """Weights that predict the logarithm of each error's size."""
    sizes = np.abs(errors)
    logs = np.log(sizes + 0.1 * np.median(sizes, axis=0) + 1e-7)
    gram = ridged_gram(features, prior[: features.shape[1]], 0.1 / len(features))
    weights = np.linalg.solve(gram, features.T @ (logs - logs.mean(axis=0)))
    weights[0] += logs.mean(axis=0)
    return weights.astype(SINGLE)
