"""An actor-critic that practises in the model, where steps are free.

Each round rolls the policy out in many lanes at once. The critic moves to the least-squares fit of
the λ-returns. Then *every* action is tried in the visited states, under the same disturbance, and
the actor's preferences move along the least-squares fit of the advantages: a natural policy
gradient. Summing those steps averages out the errors of any one round.
"""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.basis import Features, place_features, relevance_of
from fewstep.agents.batch.bulk import SINGLE, Reals, draw_rows, product
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import LinearPolicy, linear_policy
from fewstep.core.arrays import Ints
from fewstep.least_squares import Ridge

_LANES, _LENGTH = 256, 16
_FITTED = slice(0, _LENGTH - 1, 3)  # Neighbouring steps would tell the fits much the same.
_LAM, _SWEEPS = 0.9, 3
_OVERLAP = 1.6
_FADED = 0.5  # of its earlier policy is kept by a scout, since what was new has been visited
_RETAINED = 0.9  # of the preferences in each round, which keeps the actor from growing rigid
_STARTS, _EVEN = 4096, 0.35  # This share of the starts is spread evenly over the places visited.
_EPISODE_LIFE, _ROAMING_LIFE = 128, 64  # the mean steps before a lane starts afresh


class Role(NamedTuple):
    curious: bool  # paid for reaching seldom-visited states, instead of by the task
    centres: int
    crowding: float
    ridge: float
    step: float  # the actor's
    episodic: float  # the share of lanes that start where episodes do; the rest roam


# Where every step pays the same, the value counts the steps to an ending. That is rough, and needs
# a firm ridge and fine features where the steps crowd. Graded rewards make it smooth instead.
PUPIL = Role(curious=False, centres=208, crowding=2.5, ridge=2e-5, step=0.4, episodic=0.4)
GRADED_PUPIL = PUPIL._replace(crowding=1.0, ridge=3e-6)
SCOUT = Role(curious=True, centres=96, crowding=1.0, ridge=2e-5, step=2.0, episodic=0.0)


class _Step(NamedTuple):
    """Each field has a row for each lane."""

    points: Reals
    features: Reals
    actions: Ints
    disturbances: Reals
    rewards: Reals
    ended: Reals


def lambda_returns(rewards: Reals, discounts: Reals, values: Reals, lam: float) -> Reals:
    """G_t = r_t + γ_t ((1 - λ) V_(t+1) + λ G_(t+1)), down the first axis."""
    returns, carried = rewards + discounts * (1 - lam) * values[1:], discounts * lam
    future = values[-1]
    for t in reversed(range(len(rewards))):
        returns[t] += carried[t] * future
        future = returns[t]
    return np.asarray(returns)


class Rehearsal:
    def __init__(
        self,
        model: Model,
        role: Role,
        earlier: LinearPolicy,
        gamma: float,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._role, self._gamma, self._rng = model, role, gamma, rng
        data = model.data
        self._unit = 1.0 if role.curious else data.reward_unit
        even = data.visits.rarity / data.visits.rarity.sum()
        appeal = (_EVEN * even + (1 - _EVEN) / len(data)) * data.concern(data.rewards)
        rows = rng.choice(len(data), _STARTS, p=appeal / appeal.sum())
        starts = np.where(data.terminated[rows, None], data.points[rows], data.successors[rows])
        starts[::16] = rng.choice(data.openings, _STARTS // 16)
        self._starts, self._episodic = np.asfortranarray(starts), int(role.episodic * _LANES)
        self._lanes = draw_rows(self._starts, _LANES, rng)
        self._inherit(earlier)

    def _inherit(self, earlier: LinearPolicy) -> None:
        """Place new features along what the earlier value depended on, and copy it onto them."""
        data, starts, before = self._model.data, self._starts, Features(earlier.basis)
        there = earlier.basis.frame.points(data.frame.states(starts))
        weights = earlier.weights * (_FADED if self._role.curious else 1.0)
        weights[:, 0] /= self._unit
        self._relevance = data.relevance
        if earlier.fitted() and not self._role.curious:
            learned = data.sifted(relevance_of(before.slopes(there[:1024], weights[:, :1])))
            self._relevance = 0.5 * earlier.relevance + 0.495 * learned + 0.005 * data.relevance
        self._features = place_features(
            data.frame,
            starts,
            self._relevance,
            self._role.centres,
            _OVERLAP,
            self._rng,
            crowding=self._role.crowding,
        )
        features, outputs = self._features(starts), before(there) @ weights.astype(SINGLE)
        penalty = len(features) * self._role.ridge / 2 / self._features.prior**2
        copied = Ridge(features, penalty).fit(outputs).astype(SINGLE)
        self._critic, self._actor = copied[:, 0].copy(), copied[:, 1:].copy()

    def practise(self, rounds: int) -> LinearPolicy:
        for _ in range(rounds):
            self._improve()
        weights = np.column_stack([self._critic.astype(float) * self._unit, self._actor])
        return linear_policy(self._features.basis, weights, self._relevance)

    def _improve(self) -> None:
        steps = self._roll_out()
        fitted = _Step(*map(np.concatenate, zip(*steps[_FITTED], strict=True)))
        penalty = len(fitted.features) * self._role.ridge / self._features.prior**2
        ridge = Ridge(fitted.features, penalty)

        rewards = np.array([step.rewards for step in steps])
        if self._role.curious:
            points = np.concatenate([step.points for step in steps])
            rewards = self._model.data.visits.novelty(
                points, self._model.data.concern(rewards.ravel())
            ).reshape(rewards.shape)
        discounts = SINGLE(self._gamma) * ~np.array([step.ended for step in steps])
        along = [step.features for step in steps] + [self._features(self._lanes)]
        for _ in range(_SWEEPS):
            values = np.array([features @ self._critic for features in along])
            errors = lambda_returns(rewards, discounts, values, _LAM) - values[:-1]
            self._critic += ridge.fit(errors[_FITTED].ravel())

        self._actor *= _RETAINED
        self._actor += self._role.step * ridge.fit(self._advantages(fitted))

    def _restarted(self, points: Reals, lanes: Ints) -> Reals:
        """Put these lanes where an episode has begun, or wherever a real step has been."""
        openings, draws = self._model.data.openings, self._rng.integers(_STARTS, size=len(lanes))
        episodic = (lanes < self._episodic)[:, None]
        points[lanes] = np.where(episodic, openings[draws % len(openings)], self._starts[draws])
        return points

    def _roll_out(self) -> list[_Step]:
        model, rng, steps = self._model, self._rng, []
        # Gumbel jitter samples the softmax. Each lane moves one row down the table at each step.
        jitter = rng.gumbel(size=(_LANES + _LENGTH, sum(model.actions.shape))).astype(SINGLE)
        lives = np.where(np.arange(_LANES) < self._episodic, _EPISODE_LIFE, _ROAMING_LIFE)
        points = self._restarted(self._lanes, np.flatnonzero(rng.random(_LANES) < _LENGTH / lives))
        for t, fates in enumerate(rng.random((_LENGTH, _LANES), SINGLE)):
            features, situation = self._features(points), model.situation(points)
            preferences, own = product(features, self._actor), jitter[t : t + _LANES]
            actions = model.actions.best(preferences, own, situation.forbidden)
            disturbances = draw_rows(model.disturbances, _LANES, rng)
            successors, rewards, ending = model.outcome(situation, actions, disturbances)
            steps.append(_Step(points, features, actions, disturbances, rewards, fates < ending))
            ended = np.flatnonzero(steps[-1].ended)
            points = self._restarted(successors, ended) if len(ended) else successors
        self._lanes = points
        return steps

    def _advantages(self, taken: _Step) -> Reals:
        """For each probe, how much better it is than the others of its action dimension."""
        model, actions = self._model, self._model.actions
        situation, columns = model.situation(taken.points), []
        for dimension, probes in enumerate(actions.probes):
            worth = np.empty((len(probes), len(taken.points)), SINGLE)
            for row, level in enumerate(probes):
                instead = actions.with_level(taken.actions, dimension, level)
                successors, rewards, ending = model.outcome(situation, instead, taken.disturbances)
                future = self._gamma * (1 - ending) * (self._features(successors) @ self._critic)
                worth[row] = future if self._role.curious else rewards + future
            if situation.forbidden is not None:
                # A masked action has no data, so it is given no advantage over the worst other.
                masked = situation.forbidden[:, actions.spans[dimension]][:, probes].T
                worst = np.where(masked, worth.max(axis=0), worth).min(axis=0)
                worth = np.where(masked, worst, worth)
            worth -= worth.mean(axis=0)
            # Small stakes count nearly as much as large ones, or states near a cliff would rule.
            stakes = np.sqrt(np.square(worth).mean(axis=0))
            columns.append(worth / (stakes + stakes.mean() + 1e-12))
        return np.vstack(columns).T
