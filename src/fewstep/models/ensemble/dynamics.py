"""An ensemble of probabilistic networks (Chua et al., 2018) as a model of the environment.

The reward and termination are read from the whole transition, successor included, of which they are
usually simple functions. The reward is a ridge regression, plus networks for what it leaves. The
whole ensemble takes arrays by member and particle, and one member takes them in any shape.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fewstep.core.arrays import Array
from fewstep.features.networks import Network, forward
from fewstep.models.ensemble.potential import Potential
from fewstep.models.ensemble.samples import Scale


class Regression(NamedTuple):
    weights: Array
    residuals: Scale


class Baseline(NamedTuple):
    """The part of the model that is found in closed form."""

    states: Scale
    actions: Scale
    changes: Scale
    rewards: Scale
    final_rewards: Scale
    """Of the steps that terminate, which often pay on another scale."""
    reward: Regression
    termination: Array
    """The share of steps that terminate."""

    def causes(self, states: Array, actions: Array) -> Array:
        xp = states.__array_namespace__()
        parts = self.states.standardise(states), self.actions.standardise(actions)
        return xp.concatenate(parts, axis=-1)

    def transition(self, states: Array, actions: Array, successors: Array) -> Array:
        xp = states.__array_namespace__()
        parts = self.states.standardise(successors), self.changes.standardise(successors - states)
        return xp.concatenate([*parts, self.actions.standardise(actions)], axis=-1)


class Networks(NamedTuple):
    change: Network
    reward: Network
    ending: Network
    mask: Network | None
    """None unless some action has been forbidden."""

    def change_distribution(self, causes: Array) -> tuple[Array, Array]:
        """The mean and log deviation of the change of state, in standard units."""
        return _gaussian(forward(self.change, causes))

    def reward_distribution(self, transition: Array) -> tuple[Array, Array]:
        """The same, for what the regression leaves of the reward."""
        return _gaussian(forward(self.reward, transition))

    def ending_distribution(self, transition: Array) -> tuple[Array, Array]:
        """The logit of termination, and the standard reward if it comes."""
        outputs = forward(self.ending, transition)
        return 4 * outputs[..., 0] - 3, outputs[..., 1]


def _gaussian(outputs: Array) -> tuple[Array, Array]:
    means, rest = jnp.split(outputs, 2, axis=-1)
    return means, -2.5 + 3.5 * jnp.tanh(rest / 2 + 0.7)


def quadratic(transition: Array) -> Array:
    """Features for the reward's regression, since costs are so often squares."""
    return transition.__array_namespace__().concatenate([transition, transition**2], axis=-1)


class Ensemble(NamedTuple):
    baseline: Baseline
    networks: Networks
    potential: Potential

    def member(self, index: Array) -> "Ensemble":
        return self._replace(networks=jax.tree.map(lambda leaf: leaf[index], self.networks))

    def disturbance(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal((*shape, len(self.baseline.states.centre)), np.float32)

    def outcome(
        self, states: Array, actions: Array, disturbances: Array
    ) -> tuple[Array, Array, Array]:
        """The successors, the expected rewards and the chances of termination."""
        successors = self.successors(states, actions, disturbances)
        return successors, *self.payoff(states, actions, successors)

    def successors(self, states: Array, actions: Array, disturbances: Array) -> Array:
        baseline = self.baseline
        causes = baseline.causes(states, actions)
        means, log_deviations = self.networks.change_distribution(causes)
        changes = means + jax.lax.stop_gradient(jnp.exp(log_deviations)) * disturbances
        return baseline.states.clip(states + baseline.changes.restore(changes))

    def payoff(self, states: Array, actions: Array, successors: Array) -> tuple[Array, Array]:
        baseline = self.baseline
        transition = baseline.transition(states, actions, successors)
        residuals = self.networks.reward_distribution(transition)[0][..., 0]
        rewards = quadratic(transition) @ baseline.reward.weights
        rewards = baseline.rewards.clip(rewards + baseline.reward.residuals.restore(residuals))
        rewards += self.potential(successors) - self.potential(states)
        logits, final = self.networks.ending_distribution(transition)
        final = baseline.final_rewards.clip(baseline.final_rewards.restore(final))
        ending = jnp.where(baseline.termination < 1, jax.nn.sigmoid(logits), 1)
        ending *= baseline.termination > 0
        return rewards + ending * (final - rewards), ending

    def masks(self, states: Array) -> Array:
        if self.networks.mask is None:
            return True
        return forward(self.networks.mask, self.baseline.states.standardise(states)) > 0
