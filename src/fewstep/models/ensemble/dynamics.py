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
from fewstep.features.networks import Network, forward, residual_forward
from fewstep.models.ensemble.potential import Potential
from fewstep.models.ensemble.samples import Scale

_FLAT = 0.1
_UNKNOWN_HAZARD = 0.03  # the chance of termination in a step at the edge of what has been seen


class Inputs(NamedTuple):
    reals: Array
    """Standardised."""
    one_hots: Array

    def quadratic(self) -> Array:
        """Features for the reward's regression, since costs are so often squares."""
        xp = self.reals.__array_namespace__()
        return xp.concatenate([self.reals, self.reals**2, self.one_hots], axis=-1)


class RewardRegression(NamedTuple):
    weights: Array
    residuals: Scale


class Baseline(NamedTuple):
    """The part of the model that is found in closed form."""

    states: Scale
    actions: Scale
    """Of their real parts."""
    changes: Scale
    rewards: Scale
    final_rewards: Scale
    """Of the steps that terminate, which often pay on another scale."""
    reward: RewardRegression
    termination: Array
    """The share of steps that terminate."""
    overconfidence: Array
    """By reading: how much larger the errors on unseen steps were than the networks expected."""

    def survival_pays(self) -> Array:
        return (self.termination > 0) & (self.rewards.centre > 0)

    def survival_is_all(self) -> Array:
        """Whether it also hardly matters what else is done."""
        return self.survival_pays() & (self.rewards.spread < _FLAT * self.rewards.centre)

    def tempts_to_stand_still(self) -> bool:
        """Whether staying alive pays, although other things pay too."""
        return bool(self.survival_pays() and not self.survival_is_all())

    def causes(self, states: Array, actions: Array) -> Inputs:
        return self._inputs(actions, self.states.standardise(states))

    def transition(self, states: Array, actions: Array, successors: Array) -> Inputs:
        changes = self.changes.standardise(successors - states)
        return self._inputs(actions, self.states.standardise(successors), changes)

    def _inputs(self, actions: Array, *parts: Array) -> Inputs:
        xp, reals = actions.__array_namespace__(), len(self.actions.centre)
        standard = self.actions.standardise(actions[..., :reals])
        return Inputs(xp.concatenate([*parts, standard], axis=-1), actions[..., reals:])


class Networks(NamedTuple):
    change: Network
    reward: Network
    ending: Network | None
    """None until an episode has terminated."""
    mask: Network | None
    """None unless some action has been forbidden."""

    def change_distribution(self, causes: Inputs) -> tuple[Array, Array]:
        """The mean and log deviation of the change of state, in standard units."""
        return _gaussian(_chosen(residual_forward(self.change, causes.reals), causes))

    def reward_distribution(self, transition: Inputs) -> tuple[Array, Array]:
        """The same, for what the regression leaves of the reward."""
        return _gaussian(_chosen(forward(self.reward, transition.reals), transition))

    def ending_distribution(self, transition: Inputs) -> tuple[Array, Array]:
        """The logit of termination, and the standard reward if it comes."""
        assert self.ending is not None
        outputs = _chosen(forward(self.ending, transition.reals), transition)
        return 4 * outputs[..., 0] - 3, outputs[..., 1]


def _chosen(outputs: Array, inputs: Inputs) -> Array:
    """Shared outputs, plus those of each discrete choice.

    Being linear in the one-hots, its slope along them is what another choice would change.
    """
    shared, *by_choice = jnp.split(outputs, 1 + inputs.one_hots.shape[-1], axis=-1)
    return shared + sum(inputs.one_hots[..., k, None] * own for k, own in enumerate(by_choice))


def _gaussian(outputs: Array) -> tuple[Array, Array]:
    means, rest = jnp.split(outputs, 2, axis=-1)
    return means, -2.5 + 3.5 * jnp.tanh(rest / 2 + 0.7)


class Ensemble(NamedTuple):
    baseline: Baseline
    networks: Networks
    potential: Potential

    @property
    def members(self) -> int:
        return len(self.networks.change[0].weights)

    def member(self, index: Array) -> Ensemble:
        return self._replace(networks=jax.tree.map(lambda leaf: leaf[index], self.networks))

    def disturbance(self, states: Array, rng: np.random.Generator) -> Array:
        return rng.standard_normal(states.shape, np.float32)

    def outcome(
        self, states: Array, actions: Array, disturbances: Array
    ) -> tuple[Array, Array, Array]:
        """The successors, the expected rewards and the chances of termination."""
        successors = self.baseline.states.clip(self.moved(states, actions, disturbances))
        return successors, *self.payoff(states, actions, successors)

    def moved(self, states: Array, actions: Array, disturbances: Array) -> Array:
        """The successors, before they are held to the range that has been seen."""
        baseline = self.baseline
        causes = baseline.causes(states, actions)
        means, log_deviations = self.networks.change_distribution(causes)
        deviations = baseline.overconfidence * jax.lax.stop_gradient(jnp.exp(log_deviations))
        changes = means + deviations * disturbances
        return states + baseline.changes.restore(changes)

    def payoff(self, states: Array, actions: Array, successors: Array) -> tuple[Array, Array]:
        baseline = self.baseline
        transition = baseline.transition(states, actions, successors)
        residuals = self.networks.reward_distribution(transition)[0][..., 0]
        rewards = transition.quadratic() @ baseline.reward.weights
        rewards = baseline.rewards.clip(rewards + baseline.reward.residuals.restore(residuals))
        rewards += self.potential(successors) - self.potential(states)
        if self.networks.ending is None:
            return rewards, jnp.zeros_like(rewards)
        logits, final = self.networks.ending_distribution(transition)
        final = baseline.final_rewards.clip(baseline.final_rewards.restore(final))
        ending = jnp.where(baseline.termination < 1, jax.nn.sigmoid(logits), 1)
        ending *= baseline.termination > 0
        # With no reward to hold it, a state may drift to the edge, which is no safe wall.
        hazard = _UNKNOWN_HAZARD * baseline.survival_is_all() * baseline.states.reached(successors)
        return rewards + ending * (final - rewards), ending + hazard * (1 - ending)

    def masks(self, states: Array) -> Array:
        if self.networks.mask is None:
            return True
        return forward(self.networks.mask, self.baseline.states.standardise(states)) > 0
