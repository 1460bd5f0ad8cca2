"""The actor and the critic, as acting needs them.

The actor has a squashed Gaussian for real actions, and a softmax for each discrete one.
"""

from typing import NamedTuple

from fewstep.core.arrays import Array
from fewstep.core.formula import Formula
from fewstep.features.networks import Network, forward
from fewstep.models.ensemble.potential import Potential
from fewstep.models.ensemble.samples import ActionLayout, Scale

_FORBIDDEN = -1e4
_SHARPNESS = 3.0
# Choices are drawn more greedily than the softmax says. Otherwise it learns to mix them like a
# throttle, and its greedy choice alone is of no use.
_CHOICE_NOISE = 0.5
_LEAST_LOG_DEVIATION, _LOG_DEVIATION_RANGE = -9.0, 9.5


class Distribution(NamedTuple):
    means: Array
    """Of the real parts, before they are squashed."""
    log_deviations: Array
    logits: Array

    def action(self, layout: ActionLayout, normal: Array = 0.0, gumbel: Array = 0.0) -> Array:
        """The action that this standard noise picks. With none, it is the greedy action."""
        xp = self.means.__array_namespace__()
        parts = [xp.tanh(self.means + xp.exp(self.log_deviations) * normal)]
        scores = self.logits + _CHOICE_NOISE * gumbel
        for part, count in zip(layout.one_hots, layout.choices, strict=True):
            chosen = scores[..., part].argmax(axis=-1)[..., None] == xp.arange(count)
            parts.append(chosen.astype(scores.dtype))
        return xp.concatenate(parts, axis=-1)


class Policy(NamedTuple):
    """All that acting needs. It keeps the scale of the states on which it was trained."""

    network: Network
    states: Scale

    def inputs(self, states: Array) -> Array:
        return self.states.standardise(self.states.clip(states))

    def distribution(self, layout: ActionLayout, states: Array, masks: Array) -> Distribution:
        xp, reals = states.__array_namespace__(), layout.reals
        outputs = forward(self.network, self.inputs(states), normalised=True)
        share = (1 + xp.tanh(outputs[..., reals : 2 * reals] + 0.7)) / 2
        return Distribution(
            outputs[..., :reals],
            _LEAST_LOG_DEVIATION + _LOG_DEVIATION_RANGE * share,
            xp.where(masks, _SHARPNESS * outputs[..., 2 * reals :], _FORBIDDEN),
        )

    def formula(self, one_hots: Array) -> Formula:
        """``one_hots`` has a row for each level."""
        layers = {
            f"{name}_{depth}": array
            for depth, layer in enumerate(self.network)
            for name, array in layer._asdict().items()
        }
        scale = {f"state_{name}": array for name, array in self.states._asdict().items()}
        return {"features": "network", "spread": _SHARPNESS * one_hots.T, **layers, **scale}


class Critic(NamedTuple):
    """The value of a state, in the task's own rewards."""

    network: Network
    states: Scale
    shift: Array
    scale: Array
    potential: Potential

    def __call__(self, states: Array) -> Array:
        inputs = self.states.standardise(self.states.clip(states))
        output = forward(self.network, inputs, normalised=True)[..., 0]
        return self.shift + self.scale * output - self.potential(states)
