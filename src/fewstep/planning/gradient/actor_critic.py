"""An actor and a critic in training, and how the critic is fitted.

The critic works in units that follow the returns' mean and spread (van Hasselt et al., 2016).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fewstep.core.arrays import Array
from fewstep.features.networks import Layer, Network, features, forward, new_network
from fewstep.models.ensemble.compiling import Moments, new_moments
from fewstep.models.ensemble.dynamics import Baseline
from fewstep.models.ensemble.samples import ActionLayout
from fewstep.models.ensemble.settings import Settings

_SMALL_ERROR = 0.5  # in the critic's units
_PRIOR = 1e-2  # the weight of the critic's last layer against a least-squares fit of it


class Units(NamedTuple):
    """A value is ``shift + scale * output`` under ``discount``."""

    shift: Array
    scale: Array
    discount: Array


class ActorCritic(NamedTuple):
    actor: Network
    critic: Network
    target: Network
    actor_moments: Moments
    critic_moments: Moments
    log_temperatures: Array
    """The weights of the real and of the discrete actions' entropies."""
    return_moments: Array
    """Running means of the returns and of their squares, in the critic's units."""
    units: Units

    def rescaled(self, discount: float, termination: Array) -> ActorCritic:
        """The same values, in units that suit the latest returns and the new discount."""
        old, (mean, square) = self.units, self.return_moments
        spread = np.sqrt(np.clip(square - mean**2, 0.25, 16))
        stretch = (1 - old.discount * (1 - termination)) / (1 - discount * (1 - termination))
        shift = (old.shift + old.scale * mean) * stretch

        def moved(network: Network) -> Network:
            weights, bias = network[-1]
            return (*network[:-1], Layer(weights / spread, (bias - mean) / spread))

        return self._replace(
            critic=moved(self.critic),
            target=moved(self.target),
            log_temperatures=self.log_temperatures - np.log(spread),
            return_moments=np.array([0, 1], np.float32),
            units=Units(*np.array([shift, old.scale * spread, discount], np.float32)),
        )


def new_actor_critic(
    baseline: Baseline, layout: ActionLayout, settings: Settings, rng: np.random.Generator
) -> ActorCritic:
    discount, readings = settings.discount(0), len(baseline.states.centre)
    actor = new_network([readings, *[settings.actor_width] * 2, layout.reals + layout.size], rng)
    critic = new_network([readings, *[settings.critic_width] * 2, 1], rng)
    horizon = 1 / (1 - discount * (1 - baseline.termination))
    shift = baseline.rewards.centre * horizon
    scale = baseline.rewards.spread * horizon / 2 + abs(shift) * (baseline.termination > 0)
    return ActorCritic(
        actor,
        critic,
        critic,
        new_moments(actor),
        new_moments(critic),
        log_temperatures=np.full(2, -5, np.float32),
        return_moments=np.array([0, 1], np.float32),
        units=Units(*np.array([shift, scale or 1, discount], np.float32)),
    )


def value(critic: Network, standard_states: Array) -> Array:
    return forward(critic, standard_states, normalised=True)[..., 0]


def critic_loss(critic: Network, states: Array, returns: Array, weights: Array) -> Array:
    # XLA takes a batched product's gradient several times faster than a plain one's.
    twins = jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), critic)
    errors = jax.vmap(value)(twins, jnp.stack(jnp.split(states, 2))).ravel() - returns
    # Large errors count linearly, or hopeless states would take the precision from the rest.
    return weights @ jnp.sqrt(errors**2 + _SMALL_ERROR**2)


def with_solved_head(critic: Network, states: Array, returns: Array, weights: Array) -> Network:
    """Its last layer by least squares, with the present one as the prior (Levine et al., 2017)."""
    hidden = features(critic, states, normalised=True)
    hidden = jnp.concatenate([hidden, jnp.ones_like(hidden[:, :1])], axis=1)
    weighted = hidden.T * weights / weights.sum()
    gram = weighted @ hidden + _PRIOR * jnp.eye(len(weighted))
    step = jnp.linalg.solve(gram, weighted @ (returns - value(critic, states)))
    return (*critic[:-1], Layer(critic[-1].weights + step[:-1, None], critic[-1].bias + step[-1:]))
