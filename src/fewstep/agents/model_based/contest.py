"""Choosing between the linear policy and the networks', from the data alone.

The ridge model and the ensemble predict steps that neither has seen. Whichever comes closer plays
both policies from the same starts, under the same disturbances. Each model flatters the policy that
was trained in it, so if they predict about equally well, both must agree to a change,
until there are ample data on a continuous action.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fewstep.agents.batch.learner import BatchLearner
from fewstep.agents.model_based.coding import ActionCoding, Scaling
from fewstep.core.arrays import Floats, Reals
from fewstep.core.buffer import IMAGINED, Buffer
from fewstep.core.bulk import SINGLE
from fewstep.core.model import Model
from fewstep.core.rows import Transitions
from fewstep.features.actions import ActionFeatures
from fewstep.models.dataset import Dataset
from fewstep.models.ensemble.compiling import compiled
from fewstep.models.ensemble.dynamics import Ensemble
from fewstep.models.ridge.dynamics import InOwnUnits, RidgeModel
from fewstep.models.rollout import returns, rollout
from fewstep.planning.gradient.policy import Policy

_PARTICLES, _LONGEST = 64, 500
_NEARLY = 1.3
AMPLE = 2500  # steps, after which a tie between the models is settled
_outcome = compiled()(Ensemble.outcome)

Controller = Callable[[Floats], Floats]
"""From many observations to the numbers of their actions."""


class EnsembleInOwnUnits(NamedTuple):
    """The ensemble for a batch of the environment's observations, shared among its members."""

    ensemble: Ensemble
    scaling: Scaling
    coding: ActionCoding

    def disturbance(self, states: Floats, rng: np.random.Generator) -> Any:
        return self.ensemble.disturbance(states, rng)

    def outcome(self, states: Floats, actions: Floats, disturbances: Reals) -> tuple[Any, Any, Any]:
        inputs = self.scaling.encode(states), self.coding.encode(actions), disturbances
        members = self.ensemble.members
        shared = (rows.astype(SINGLE).reshape(members, -1, rows.shape[1]) for rows in inputs)
        successors, rewards, termination = map(np.concatenate, _outcome(self.ensemble, *shared))
        return self.scaling.decode(successors), rewards.astype(float), termination


def verdict(
    linear: BatchLearner,
    policy: Policy,
    ensemble: EnsembleInOwnUnits,
    buffer: Buffer,
    unseen: int,
    t: int,
    rng: np.random.Generator,
) -> tuple[float, bool]:
    """The lead of the networks' ``policy``, and whether ridge regression predicts about as well.

    The ``ensemble`` has not been fitted to the last ``unseen`` real steps.
    """
    (steps, labels, _), coding = buffer.filled(), ensemble.coding
    real, space = np.flatnonzero(labels[:, IMAGINED] == 0), coding.space
    split = real[-min(unseen, len(real) // 2)]
    seen = Dataset(buffer.keeping(slice(split)), rng)
    tests = steps._replace(actions=space.numbers(steps.actions)).take(slice(split, None))
    ridge = InOwnUnits(RidgeModel(seen, ActionFeatures(space), rng))
    judges = most_accurate([ridge, ensemble], tests, rng)
    if space.is_vector and t >= AMPLE and judges[-1] is ensemble:
        # Steps near the usual action cannot show how badly a parabola suits the others.
        judges = [ensemble]

    def by_networks(states: Floats) -> Floats:
        means, _, logits = policy.distribution(coding.layout, ensemble.scaling.encode(states), True)
        return coding.numbers((logits @ coding.one_hots.T).argmax(axis=1), np.tanh(means))

    def by_linear(states: Floats) -> Floats:
        scores = linear.policies.best.outputs_at(states)[:, 1:] @ linear.spread
        return space.numbers(scores.argmax(axis=1))

    # Where episodes have only ever terminated, a better policy may make them far longer.
    length = seen.longest_episode if steps.truncated.any() else t
    starts = seen.frame.states(seen.starts)
    leads = [lead(by_networks, by_linear, judge, starts, length, rng) for judge in judges]
    return min(leads), ridge in judges


def most_accurate(models: list[Model], steps: Transitions, rng: np.random.Generator) -> list[Model]:
    """The model that predicts these steps best, and any that is nearly as good."""
    errors = np.array([prediction_error(model, steps, rng) for model in models])
    return list(itertools.compress(models, errors <= _NEARLY * errors.min()))


def prediction_error(model: Model, steps: Transitions, rng: np.random.Generator) -> float:
    """The mean error of the motion plus that of the reward, each as a share of its spread."""
    steps = steps.take(np.linspace(0, len(steps.rewards) - 1, _PARTICLES).astype(int))
    calm = 0 * model.disturbance(steps.states, rng)
    successors, rewards, _ = model.outcome(steps.states, steps.actions, calm)

    def missed(predicted: Reals, real: Reals) -> float:
        spread = np.abs(real - real.mean(axis=0)).mean(axis=0)
        errors = np.abs(predicted - real).mean(axis=0)
        return float(np.mean(errors / np.where(spread > 0, spread, np.inf)))

    motion = missed(successors - steps.states, steps.successors - steps.states)
    return motion + missed(rewards, steps.rewards)


def lead(
    new: Controller,
    old: Controller,
    model: Model,
    starts: Floats,
    steps: int,
    rng: np.random.Generator,
) -> float:
    """How much more the new policy earns in ``model`` than the old one, in standard errors."""
    states, seed = rng.choice(starts, _PARTICLES), rng.integers(2**32)
    after, before = (
        returns(rollout(model, policy, states, min(steps, _LONGEST), np.random.default_rng(seed)))
        for policy in (new, old)
    )
    gains = after - before
    return float(gains.mean() / (gains.std() / _PARTICLES**0.5 + 1e-30))
