"""Improving a policy in a model, where steps are free: an actor-critic on rollouts.

Each round rolls the policy out with many particles. The critic moves to the least-squares fit of
the λ-returns (LSPE(λ): Nedić and Bertsekas, 2003). Then *every* action is tried in the visited
states, under the same disturbance, which is opposition at its fullest. The actor's preferences move
along the least-squares fit of the advantages: a natural policy gradient (Kakade, 2002). Summing
those steps averages out the errors of any one round.
"""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Reals
from fewstep.core.bulk import SINGLE, draw_rows, product
from fewstep.critics.batch import lambda_returns
from fewstep.features.placed import PlacedFeatures, place_features, relevance_of
from fewstep.least_squares import Ridge
from fewstep.models.ridge.dynamics import RidgeModel
from fewstep.models.rollout import Step, rollout
from fewstep.planning.linear_policy import LinearPolicy, linear_policy

_PARTICLES, _LENGTH = 256, 16
_FITTED = slice(0, _LENGTH - 1, 3)  # Neighbouring steps would tell the fits much the same.
_SWEEPS = 3
_OVERLAP = 1.6
_FADED = 0.5  # of an exploration policy is kept, since what was new has been visited
_RETAINED = 0.9  # of the preferences in each round, which keeps the actor from growing rigid
_STARTS, _EVEN = 4096, 0.35  # This share of the starts is spread evenly over the places visited.
_EPISODE_LIFE, _ROAMING_LIFE = 128, 64  # the mean steps before a particle starts afresh


class Objective(NamedTuple):
    """What a policy is paid for, and the settings that suit it."""

    novelty: bool  # paid for reaching seldom-visited states, instead of by the task
    centres: int
    crowding: float
    ridge: float
    step: float  # the actor's
    episodic: float  # the share of particles that start where episodes do; the rest roam
    lam: float = 0.9
    averaged: bool = False  # whether the result is the mean of the rounds' policies (Polyak, 1990)


# Where every step pays the same, the value counts the steps to a termination. That is rough, and
# needs a firm ridge and fine features where the steps crowd. Graded rewards make it smooth instead.
FLAT_REWARD = Objective(False, centres=208, crowding=2.5, ridge=2e-5, step=0.4, episodic=0.4)
GRADED_REWARD = FLAT_REWARD._replace(crowding=1.0, ridge=3e-6)
# Where chance rules, short returns and the mean of many policies are both far less noisy.
NOISY_REWARD = GRADED_REWARD._replace(lam=0.6, averaged=True)
NOVELTY = Objective(True, centres=96, crowding=1.0, ridge=2e-5, step=2.0, episodic=0.0)


class Improvement:
    def __init__(
        self,
        model: RidgeModel,
        objective: Objective,
        earlier: LinearPolicy,
        gamma: float,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._objective, self._gamma, self._rng = model, objective, gamma, rng
        data = model.data
        self._unit = 1.0 if objective.novelty else data.reward_unit
        self._offset = 0.0 if objective.novelty else data.value_offset(gamma)
        even = data.density.rarity / data.density.rarity.sum()
        appeal = (_EVEN * even + (1 - _EVEN) / len(data)) * data.sample_weights(data.rewards)
        rows = rng.choice(len(data), _STARTS, p=appeal / appeal.sum())
        starts = np.where(data.terminated[rows, None], data.points[rows], data.successors[rows])
        starts[::16] = rng.choice(data.starts, _STARTS // 16)
        self._starts = np.asfortranarray(starts)
        self._episodic = np.arange(_PARTICLES) < int(objective.episodic * _PARTICLES)
        self._particles = draw_rows(self._starts, _PARTICLES, rng)
        self._inherit(earlier)

    def improved(self, rounds: int) -> LinearPolicy:
        actors = []
        for _ in range(rounds):
            steps, features = self._roll_out()
            fitted = np.concatenate(features[_FITTED])
            ridge = self._ridge(fitted, self._objective.ridge)
            self._evaluate(steps, features, ridge)
            self._actor *= _RETAINED
            self._actor += self._objective.step * ridge.fit(self._advantages(steps[_FITTED]))
            actors.append(self._actor.copy())
        actor = np.mean(actors, axis=0) if self._objective.averaged else self._actor
        weights = np.column_stack([self._critic, actor]).astype(float)
        weights[:, 0] *= self._unit
        weights[0, 0] += self._offset
        return linear_policy(self._features.basis, weights, self._relevance)

    def _inherit(self, earlier: LinearPolicy) -> None:
        """Place new features along what the earlier value depended on, and copy it onto them."""
        data, starts, objective = self._model.data, self._starts, self._objective
        before = PlacedFeatures(earlier.basis)
        there = earlier.basis.frame.points(data.frame.states(starts))
        weights = earlier.weights * (_FADED if objective.novelty else 1.0)
        weights[0, 0] -= self._offset * earlier.fitted()
        weights[:, 0] /= self._unit
        self._relevance = data.relevance
        if earlier.fitted() and not objective.novelty:
            learned = data.denoised(relevance_of(before.slopes(there[:1024], weights[:, :1])))
            self._relevance = 0.5 * earlier.relevance + 0.495 * learned + 0.005 * data.relevance
        self._features = place_features(
            data.frame,
            starts,
            self._relevance,
            objective.centres,
            _OVERLAP,
            self._rng,
            crowding=objective.crowding,
        )
        ridge = self._ridge(self._features(starts), objective.ridge / 2)
        copied = ridge.fit(before(there) @ weights.astype(SINGLE)).astype(SINGLE)
        self._critic, self._actor = copied[:, 0].copy(), copied[:, 1:].copy()

    def _ridge(self, features: Reals, strength: float) -> Ridge:
        return Ridge(features, len(features) * strength / self._features.scales**2)

    def _roll_out(self) -> tuple[list[Step], list[Reals]]:
        """The steps, and the features of each one's states and of the last successors."""
        model, rng = self._model, self._rng
        features: list[Reals] = []
        # Gumbel jitter samples the softmax. Each particle moves one row down it at each step.
        jitter = rng.gumbel(size=(_PARTICLES + _LENGTH, model.actions.spans[-1].stop))
        jitter = jitter.astype(SINGLE)

        def sampled(points: Reals) -> Reals:
            own = jitter[len(features) :][:_PARTICLES]
            features.append(self._features(points))
            preferences = product(features[-1], self._actor)
            return model.actions.best(preferences, own, model.forbidden(points))

        lives = np.where(self._episodic, _EPISODE_LIFE, _ROAMING_LIFE)
        points = self._restarted(self._particles, rng.random(_PARTICLES) < _LENGTH / lives)
        steps = list(rollout(model, sampled, points, _LENGTH, rng, self._restarted))
        self._particles = steps[-1].successors
        return steps, [*features, self._features(self._particles)]

    def _restarted(self, points: Reals, chosen: Flags) -> Reals:
        """Put these particles where an episode has begun, or wherever a real step has been."""
        if chosen.any():
            starts, draws = self._model.data.starts, self._rng.integers(_STARTS, size=chosen.sum())
            episodic = self._episodic[chosen, None]
            points[chosen] = np.where(episodic, starts[draws % len(starts)], self._starts[draws])
        return points

    def _evaluate(self, steps: list[Step], features: list[Reals], ridge: Ridge) -> None:
        data, rewards = self._model.data, np.array([step.rewards for step in steps])
        if self._objective.novelty:
            points = np.concatenate([step.states for step in steps])
            novelty = data.density.novelty(points, data.sample_weights(rewards.ravel()))
            rewards = novelty.reshape(rewards.shape)
        discounts = SINGLE(self._gamma) * ~np.array([step.termination for step in steps])
        for _ in range(_SWEEPS):
            values = np.array([own @ self._critic for own in features])
            returns = lambda_returns(rewards, discounts, values[1:], self._objective.lam)
            errors = returns - values[:-1]
            self._critic += ridge.fit(errors[_FITTED].ravel())

    def _advantages(self, steps: list[Step]) -> Reals:
        """For each probe, how much better it is than the others of its action dimension."""
        model, actions = self._model, self._model.actions
        points, taken, disturbances = (
            np.concatenate([getattr(step, field) for step in steps])
            for field in ("states", "actions", "disturbances")
        )
        alternatives = (
            actions.with_level(taken, dimension, level)
            for dimension, probes in enumerate(actions.probes)
            for level in probes
        )
        outcomes = model.outcomes(points, alternatives, disturbances)
        forbidden, columns = model.forbidden(points), []
        for span, probes in zip(actions.spans, actions.probes, strict=True):
            q = np.array([self._backed_up(*next(outcomes)) for _ in probes], SINGLE)
            if forbidden is not None:
                # A masked action has no data, so it is given no advantage over the worst other.
                masked = forbidden[:, span][:, probes].T
                q = np.where(masked, np.where(masked, q.max(axis=0), q).min(axis=0), q)
            q -= q.mean(axis=0)
            # Small stakes count nearly as much as large ones, or states near a cliff would rule.
            stakes = np.sqrt(np.square(q).mean(axis=0))
            columns.append(q / (stakes + stakes.mean() + 1e-12))
        return np.vstack(columns).T

    def _backed_up(self, successors: Reals, rewards: Reals, termination: Reals) -> Reals:
        future: Reals = (
            self._gamma * (1 - termination) * (self._features(successors) @ self._critic)
        )
        return future if self._objective.novelty else rewards + future
