"""An actor-critic that practises in the model, where steps are free.

Each round rolls the policy out from many starts at once. The critic moves to the least-squares fit
of the λ-returns. Then *every* action is tried in each visited state, under the same disturbance,
and the actor's preferences move along the least-squares fit of the advantages: a natural policy
gradient. Summing those steps averages out the errors of any one round.
"""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.basis import SINGLE, Features, place_features, relevance_of
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import LinearPolicy, linear_policy
from fewstep.agents.batch.regression import Reals, ridged_gram
from fewstep.core.arrays import Ints

_LANES, _LENGTH, _FITTED = 128, 32, 1280
_LAM, _SWEEPS = 0.9, 3
_OVERLAP = 1.3
_RIDGE = 5e-6
_ACTOR_STEP, _SCOUT_STEP = 1.0, 2.0
_RETAINED, _FADE = 0.9, 0.5
_SQUASH = 1.0
_ON_POLICY, _GREEDY, _LIFE, _ROAMING_LIFE = 0.4, 0.3, 128, 64
_EVEN = 0.35


class _Rollout(NamedTuple):
    """Arrays by step and lane. ``points`` and ``features`` have one step more than the rest."""

    points: Reals
    features: Reals
    actions: Ints
    disturbances: Reals
    rewards: Reals
    discounts: Reals  # zero where the episode terminated


def lambda_returns(rewards: Reals, discounts: Reals, values: Reals, lam: float) -> Reals:
    """G_t = r_t + γ_t ((1 - λ) V_(t+1) + λ G_(t+1)), down the first axis."""
    returns, future = np.empty_like(rewards), values[-1]
    for t in reversed(range(len(rewards))):
        future = returns[t] = rewards[t] + discounts[t] * ((1 - lam) * values[t + 1] + lam * future)
    return returns


class Rehearsal:
    """A ``curious`` one is paid for reaching seldom-visited states instead of by the task."""

    def __init__(
        self,
        model: Model,
        earlier: LinearPolicy,
        gamma: float,
        centres: int,
        rng: np.random.Generator,
        *,
        curious: bool,
    ) -> None:
        self._model, self._gamma, self._rng, self._curious = model, gamma, rng, curious
        data = model.data
        self._unit = 1.0 if curious else data.reward_unit
        even = data.visits.rarity / data.visits.rarity.sum()
        rows = rng.choice(len(data), 4096, p=_EVEN * even + (1 - _EVEN) / len(data))
        self._starts = np.where(
            data.terminated[rows, None], data.points[rows], data.successors[rows]
        )
        self._starts[::16] = rng.choice(data.openings, len(self._starts[::16]))
        self._on_policy = 0 if curious else int(_ON_POLICY * _LANES)
        self._lives = np.where(np.arange(_LANES) < self._on_policy, _LIFE, _ROAMING_LIFE)
        self._lanes = rng.choice(self._starts, _LANES)
        self._inherit(earlier, centres)

    def _inherit(self, earlier: LinearPolicy, centres: int) -> None:
        """Place new features along what the earlier value depended on, and copy it onto them."""
        data, starts = self._model.data, self._starts
        before = Features(earlier.basis)
        there = earlier.basis.frame.points(data.frame.states(starts))
        self._relevance = data.relevance
        if earlier.fitted() and not self._curious:
            learned = relevance_of(before.slopes(there[:1024], earlier.weights[:, :1] / self._unit))
            self._relevance = 0.5 * earlier.relevance + 0.495 * learned + 0.005 * data.relevance
        self._features = place_features(
            data.frame, starts, self._relevance, centres, _OVERLAP, self._rng
        )
        weights = earlier.weights.copy()
        weights[:, 0] /= self._unit
        features = self._features(starts)
        gram = ridged_gram(features, self._features.prior, 1e-5)
        outputs = before(there) @ weights.astype(SINGLE)
        self._weights = np.linalg.solve(gram, features.T @ outputs).astype(SINGLE)
        if self._curious:
            self._weights *= _FADE  # What was new has since been visited.

    def policy(self) -> LinearPolicy:
        weights = self._weights.astype(float)
        weights[:, 0] *= self._unit
        return linear_policy(self._features.basis, weights, self._relevance)

    def practise(self) -> None:
        rollout = self._roll_out()
        rows = np.unravel_index(
            self._rng.permutation(_LENGTH * _LANES)[:_FITTED], (_LENGTH, _LANES)
        )
        features = rollout.features[rows]
        inverse = np.linalg.inv(ridged_gram(features, self._features.prior, _RIDGE))
        critic, actor = self._weights[:, 0].copy(), self._weights[:, 1:]
        for _ in range(_SWEEPS):
            values = rollout.features @ critic
            errors = lambda_returns(rollout.rewards, rollout.discounts, values, _LAM) - values[:-1]
            critic += inverse @ (errors[rows] @ features)
        taken = rollout.points[rows], rollout.actions[rows], rollout.disturbances[rows]
        step = inverse @ (features.T @ self._advantages(*taken, critic))
        actor = _RETAINED * actor + (_SCOUT_STEP if self._curious else _ACTOR_STEP) * step
        self._weights = np.column_stack([critic, actor]).astype(SINGLE)

    def _fresh_starts(self, count: int) -> Reals:
        """Some lanes play whole episodes. The rest start wherever real steps have been."""
        starts = self._starts[self._rng.integers(len(self._starts), size=(count, _LANES))]
        starts[:, : self._on_policy] = self._rng.choice(
            self._model.data.openings, (count, self._on_policy)
        )
        return np.asarray(starts)

    def _roll_out(self) -> _Rollout:
        model, rng, shape = self._model, self._rng, (_LENGTH, _LANES)
        starts, disturbances = (
            self._fresh_starts(_LENGTH + 1),
            rng.choice(model.disturbances, shape),
        )
        # Gumbel jitter samples the softmax. Lanes without it rehearse the policy as it is used.
        jitter = -np.log(
            rng.standard_exponential((*shape, sum(model.actions.shape)), SINGLE) + 1e-20
        )
        jitter *= rng.random((_LANES, 1)) >= _GREEDY
        fates = rng.random(shape, SINGLE)

        points, actions = np.empty(starts.shape, SINGLE), np.empty(shape, np.int64)
        rewards, ended = np.empty(shape, SINGLE), np.empty(shape, bool)
        features = np.empty((_LENGTH + 1, _LANES, len(self._features)), SINGLE)
        expired = rng.random(_LANES) < _LENGTH / self._lives
        points[0] = np.where(expired[:, None], starts[-1], self._lanes)
        actor = self._weights[:, 1:].copy()
        for t in range(_LENGTH):
            preferences = self._features(points[t], out=features[t]) @ actor
            situation = model.situation(points[t])
            actions[t] = model.actions.best(preferences, jitter[t], situation.forbidden)
            successors, rewards[t], ending = model.outcome(situation, actions[t], disturbances[t])
            ended[t] = fates[t] < ending
            points[t + 1] = np.where(ended[t, :, None], starts[t], successors)
        self._lanes = points[-1]
        self._features(self._lanes, out=features[-1])

        if self._curious:
            rewards = model.data.visits.novelty(np.concatenate(points[:-1])).reshape(shape)
        discounts = SINGLE(self._gamma) * ~ended
        return _Rollout(points, features, actions, disturbances, rewards, discounts)

    def _advantages(self, points: Reals, taken: Ints, disturbances: Reals, critic: Reals) -> Reals:
        """For each probe, how much better it is than the others of its action dimension."""
        model = self._model
        situation, columns, first = model.situation(points), [], 0
        for dimension, probes in enumerate(model.actions.probes):
            worth = np.empty((len(probes), len(points)), SINGLE)
            for row, level in enumerate(probes):
                actions = model.actions.with_level(taken, dimension, level)
                successors, rewards, ending = model.outcome(situation, actions, disturbances)
                worth[row] = self._gamma * (1 - ending) * (self._features(successors) @ critic)
                worth[row] += 0 if self._curious else rewards
            if situation.forbidden is not None:
                # A masked action has no data, so it is given no advantage over the worst other.
                masked = situation.forbidden[:, first + np.array(probes)].T
                worth = np.where(
                    masked, np.where(masked, worth.max(axis=0), worth).min(axis=0), worth
                )
            first += model.actions.shape[dimension]
            worth -= worth.mean(axis=0)
            # Small stakes count nearly as much as large ones, or states near a cliff would rule.
            stakes = np.sqrt(np.square(worth).mean(axis=0))
            columns.append(worth / (stakes + _SQUASH * stakes.mean() + 1e-12))
        return np.vstack(columns).T
