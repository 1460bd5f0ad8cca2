"""What the actor maximises: the λ-return of a short rollout in the model, plus entropy.

All chance is drawn beforehand, so the gradient passes through the whole rollout (Heess et al.,
2015; Hafner et al., 2020).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fewstep.core.arrays import Array
from fewstep.critics.batch import lambda_returns
from fewstep.features.networks import Network
from fewstep.models.density import Visits
from fewstep.models.ensemble.dynamics import Ensemble
from fewstep.models.ensemble.samples import ActionLayout
from fewstep.planning.gradient.actor_critic import ActorCritic, value
from fewstep.planning.gradient.policy import Distribution, Policy
from fewstep.planning.gradient.risk import Risk

_TRACE_DECAY, _VALUED_EVERY = 0.97, 4
_GRADIENT_LIMIT = 3.0  # times the mean over the particles


class Goal(NamedTuple):
    discount: float
    patience: float
    """The discount with which the reward's potential is taken out."""
    reach: Array
    """The share of each real action's range that has proved useful."""
    risk: Risk
    novelty: Visits | None = None
    """If given, their bonus is sought instead of the model's reward."""


class Chance(NamedTuple):
    """Standard noise, by step and particle."""

    disturbances: Array
    normal: Array
    gumbel: Array


class Rollout(NamedTuple):
    """By step and particle."""

    states: Array
    returns: Array
    alive: Array
    """The chance of not having terminated before each state."""
    entropies: Array
    """The means for the real and the discrete parts of an action."""


def actor_loss(
    actor: Network,
    learner: ActorCritic,
    model: Ensemble,
    starts: Array,
    chance: Chance,
    goal: Goal,
    layout: ActionLayout,
) -> tuple[Array, Rollout]:
    policy, (shift, scale, discount) = Policy(actor, model.baseline.states), learner.units

    def step(states: Array, now: Chance) -> tuple[Array, tuple[Array, ...]]:
        distribution = policy.distribution(layout, states, model.masks(states))
        actions, entropies = _sample(distribution, layout, now.normal, now.gumbel)
        moved = model.moved(states, actions, now.disturbances)
        moved = _with_limited_gradient(moved, policy.states.spread)
        return policy.states.clip(moved), (actions, moved, entropies)

    _, (actions, moved, entropies) = jax.lax.scan(step, starts, chance)
    successors = policy.states.clip(moved)
    states = jnp.concatenate([starts[None], successors])
    rewards, endings = model.payoff(states[:-1], actions, successors)
    standard = policy.states.standardise(successors)
    if goal.novelty is None:
        rewards += model.potential.shaping(states[:-1], successors, goal.patience * (1 - endings))
        rewards -= goal.risk(moved, successors)
    else:
        rewards = goal.novelty.bonus(standard)
    going = discount * (1 - endings)
    rewards = (rewards - shift * (1 - discount + discount * endings)) / scale
    returns = _returns(rewards, going, learner.target, standard)

    survival = jax.lax.stop_gradient(1 - endings)
    alive = jnp.cumprod(jnp.concatenate([jnp.ones_like(survival[:1]), survival]), axis=0)
    weights = alive[:-1] * ((discount * _TRACE_DECAY) ** jnp.arange(len(returns)))[:, None]
    entropy = (weights[..., None] * entropies).sum(axis=0).mean(axis=0)
    objective = returns[0].mean() + jnp.exp(learner.log_temperatures) @ entropy
    return -objective, Rollout(states, returns, alive, entropy / weights.sum(axis=0).mean())


def _returns(rewards: Array, going: Array, critic: Network, standard_successors: Array) -> Array:
    """Each value has little weight and costs much, so only every few steps have one."""
    every = np.arange(1, len(rewards) + 1)[:, None] % _VALUED_EVERY == 0
    values = value(critic, standard_successors[_VALUED_EVERY - 1 :: _VALUED_EVERY])
    decays = np.where(every, _TRACE_DECAY**_VALUED_EVERY, 1).astype(np.float32)
    return lambda_returns(rewards, going, values.repeat(_VALUED_EVERY, axis=0), decays)


def _sample(
    distribution: Distribution, layout: ActionLayout, normal: Array, gumbel: Array
) -> tuple[Array, Array]:
    """Actions through which gradients pass, and the entropies of their real and discrete parts."""
    means, log_deviations, logits = distribution
    actions = distribution.action(layout, normal, gumbel)
    size = jnp.abs(means + jnp.exp(log_deviations) * normal)
    log_slope = 2 * (np.log(2) - size - jnp.log(1 + jnp.exp(-2 * size)))
    real = (log_deviations + np.log(2 * np.pi * np.e) / 2 + log_slope).sum(axis=-1)
    discrete = jnp.zeros_like(real)
    if layout.choices:
        logs = jnp.concatenate([jax.nn.log_softmax(logits[..., p]) for p in layout.one_hots], -1)
        chances = jnp.exp(logs)
        # The straight-through estimator (Bengio et al., 2013).
        actions = actions.at[..., layout.reals :].add(chances - jax.lax.stop_gradient(chances))
        discrete = -(chances * logs).sum(axis=-1)
    return actions, jnp.stack([real, discrete], axis=-1)


@jax.custom_vjp
def _with_limited_gradient(states: Array, spread: Array) -> Array:
    """The same states. Chaos makes a few particles' gradients huge, and those are cut back."""
    return states


def _limited(spread: Array, gradient: Array) -> tuple[Array, None]:
    norms = jnp.sqrt(((gradient * spread) ** 2).sum(axis=-1, keepdims=True) + 1e-30)
    return gradient * jnp.minimum(1, _GRADIENT_LIMIT * norms.mean() / norms), None


_with_limited_gradient.defvjp(lambda states, spread: (states, spread), _limited)
