"""What any action would do in any state, fitted by least squares to the steps that were taken."""

from collections.abc import Iterable, Iterator

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints, Reals
from fewstep.core.bulk import SINGLE, draw_rows, product
from fewstep.features.actions import ActionFeatures
from fewstep.features.placed import place_features, relevance_of
from fewstep.least_squares import cross_validated_ridge
from fewstep.models.dataset import Dataset
from fewstep.models.ridge.angles import Circles, Wraps
from fewstep.models.ridge.noise import Noise, robust_weights
from fewstep.models.ridge.regression import Expansion, Regression
from fewstep.models.ridge.termination import Termination

# Motion is smooth, so its features overlap widely. Rewards can be sharper.
_CENTRES_PER_DIMENSION, _MOTION_CENTRES, _MOTION_OVERLAP = 70, (180, 420), 3.0
_REWARD_CENTRES, _REWARD_OVERLAP = 128, 2.0
_PILOT_CENTRES, _PILOT_ROWS = 80, 1500
_REACH = 1.1  # Imagined states stay within this many times the range of the real ones.
# Where episodes end in failure, a state past that reach may be one, for all that the data show.
_STRAYING_HAZARD, _LIFETIME = 0.1, 100
_CHANCE = 0.9  # A dimension with more of its variance unexplained is all chance.
_CERTAIN, _EVIDENT = 0.9, 1000  # the share of a change that is explained, and the rows that show it
_COMMON = 0.3  # Past this share of the steps, those that terminate are fitted with the rest.

Outcome = tuple[Reals, Reals, Reals]


class RidgeModel:
    """Its states are points in the data's frame, and its rewards are in the data's unit."""

    def __init__(self, data: Dataset, actions: ActionFeatures, rng: np.random.Generator) -> None:
        self.data, self.actions, self._rng = data, actions, rng
        self._persistent = data.relevance.diagonal() / data.relevance.max()
        self._codes = actions.codes(data.actions)
        self._circles, self._wraps = Circles(data.successors), Wraps(data.successors - data.points)
        self._motion = self._fit_motion()
        features = self._motion.features
        self._noise = Noise(
            features(data.points), features.scales, self._codes, self._motion.residuals
        )

        usual = np.flatnonzero(~data.terminated | (data.terminated.mean() > _COMMON))
        self._least, self._most = data.rewards[usual].min(), data.rewards[usual].max()
        self.graded = bool(self._least < self._most)
        """Whether steps that do not terminate differ in what they pay."""
        self._reward = self._fit_reward(usual) if self.graded else None
        self._termination = self._fit_termination() if data.terminated.any() else None
        final = data.rewards[data.terminated]
        self._ends_in_failure = len(final) > 0 and _LIFETIME * self._least > final.max()
        self._masks = self._fit_masks() if data.forbidden.any() else None

    def disturbance(self, points: Reals, rng: np.random.Generator) -> Reals:
        """Residuals of real steps, in units of the noise where they happened."""
        return draw_rows(self._noise.disturbances, len(points), rng)

    def outcome(self, points: Reals, actions: Reals, disturbances: Reals) -> Outcome:
        return next(self.outcomes(points, [actions], disturbances))

    def outcomes(
        self, points: Reals, alternatives: Iterable[Reals], disturbances: Reals
    ) -> Iterator[Outcome]:
        """The outcome of each batch of actions. They share the features, which cost the most."""
        features = self._motion.features(points)
        motion, reward = self._motion.expand(features), self._expand_reward(points)
        for codes in map(self.actions.codes, alternatives):
            noise = self._noise.sizes(features, codes) * disturbances
            after = self._wraps.wrap(self._circles.moved(points, motion.under(codes) + noise))
            np.minimum(np.maximum(after, -_REACH, out=after), _REACH, out=after)
            rewards = self._usual_rewards(reward, codes)
            if self._termination is None:
                yield after, rewards, np.zeros(len(after), SINGLE)
            else:
                chance, surplus = self._termination(after, codes)
                if self._ends_in_failure:
                    strayed = np.abs(after).max(axis=1) >= _REACH
                    chance = np.maximum(chance, SINGLE(_STRAYING_HAZARD) * strayed)
                yield after, rewards + chance * surplus, chance

    def misfit(self) -> tuple[float, float]:
        """The shares of the variance that are left unexplained, in the motion and in the reward.

        Dimensions that nothing explains are taken for chance.
        """
        residuals = self._motion.residuals
        shares = residuals.var(axis=0) / (self._motion.variances + 1e-12)
        explicable = shares[(shares < _CHANCE) & (self._persistent > 0.1)]
        reward = self._reward.residuals.var() / self._reward.variances[0] if self._reward else 0.0
        return float(explicable.sum() / max(len(explicable), 1)), float(reward)

    def forbidden(self, points: Reals) -> Flags | None:
        """The masked levels of each action dimension in turn, if masks have been seen."""
        if self._masks is None:
            return None
        return product(self._motion.features(points), self._masks) > 0.5

    def _expand_reward(self, points: Reals) -> Expansion | None:
        return self._reward.expand(self._reward.features(points)) if self._reward else None

    def _usual_rewards(self, reward: Expansion | None, codes: Reals) -> Reals:
        """What steps pay if they do not terminate: never more or less than real ones have."""
        if reward is None:
            return np.full(len(codes), self._least)
        return np.asarray(
            np.minimum(np.maximum(reward.under(codes)[:, 0], self._least), self._most)
        )

    def _pilot(self, rows: Ints, targets: Reals) -> Regression:
        """A rough fit, which shows where a finer one should put its features."""
        data, points = self.data, self.data.points[rows]
        count = min(_PILOT_CENTRES, 1 + len(rows) // 2)
        features = place_features(
            data.frame, points, data.relevance, count, _MOTION_OVERLAP, self._rng
        )
        return Regression(features, points, self._codes[rows], targets[rows], None)

    def _curvature(self, pilot: Regression, importance: Reals | float = 1.0) -> Reals:
        """The directions in which the pilot's outputs are not linear."""
        points = draw_rows(self.data.points, 256, self._rng)
        slopes = pilot.features.slopes(points, importance * pilot.standardised)
        curved = self.data.denoised(relevance_of(slopes - slopes.mean(axis=0)))
        curved = curved + 0.02 * self.data.relevance
        # Along a direction that hardly matters, features would only fit the noise.
        return np.asarray(np.linalg.matrix_power(curved, 4) if self.chancy else curved)

    def _fit_motion(self) -> Regression:
        changes = self._wraps.wrap(self._circles.changes(self.data.points, self.data.successors))
        pilot = self._pilot(self.data.evenly(_PILOT_ROWS, self._rng), changes)
        rough = pilot.features(self.data.points)
        errors = changes - pilot.expand(rough).under(self._codes)
        explained = 1 - errors.var(axis=0) / (changes.var(axis=0) + 1e-10)
        data = self.data = self.data.given_signal(explained, self._rng)
        is_noisy = ((explained < _CERTAIN) & (self._persistent > 0.1)).any()
        is_lasting = len(data) >= _EVIDENT and not data.terminated.any()
        self.chancy = bool(is_noisy and is_lasting and not self.actions.space.is_vector)
        """Whether chance outweighs the difference between one choice and the next, as in a shop."""

        noise = Noise(rough, pilot.features.scales, self._codes, errors)
        weights = robust_weights(errors, noise.sizes(rough, self._codes))
        relevance = self._curvature(pilot, np.maximum(explained, 0))
        wanted = np.clip(_CENTRES_PER_DIMENSION * changes.shape[1], *_MOTION_CENTRES)
        count = min(wanted, 1 + len(data) // 2)
        features = place_features(
            data.frame, data.points, relevance, count, _MOTION_OVERLAP, self._rng
        )
        return Regression(features, data.points, self._codes, changes, weights, self.chancy)

    def _fit_reward(self, rows: Ints) -> Regression:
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
        weights = data.sample_weights(rewards[:, 0])
        return Regression(features, points, codes, rewards, weights, self.chancy)

    def _fit_termination(self) -> Termination:
        usual = self._usual_rewards(self._expand_reward(self.data.points), self._codes)
        return Termination(self.data, self._codes, self.data.rewards - usual, self._rng)

    def _fit_masks(self) -> Reals:
        features = self._motion.features
        levels = self.actions.forbidden_levels(self.data.forbidden)
        design = features(self.data.successors)
        return cross_validated_ridge(design, levels, features.scales).astype(SINGLE)


class InOwnUnits:
    """The same model, in the environment's observations and rewards."""

    def __init__(self, model: RidgeModel) -> None:
        self._model, self._frame = model, model.data.frame

    def disturbance(self, states: Floats, rng: np.random.Generator) -> Reals:
        return self._model.disturbance(states, rng)

    def outcome(self, states: Floats, actions: Reals, disturbances: Reals) -> Outcome:
        points = self._frame.points(states, _REACH)
        after, rewards, termination = self._model.outcome(points, actions, disturbances)
        data = self._model.data
        paid = rewards.astype(float) * data.reward_unit + data.reward_offset
        return self._frame.states(after), paid, termination
