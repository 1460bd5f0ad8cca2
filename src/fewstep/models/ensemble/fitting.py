"""Fitting the model to real transitions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fewstep.core.arrays import Array
from fewstep.features.networks import Network, forward, new_network
from fewstep.least_squares import cross_validated_ridge
from fewstep.models.ensemble.compiling import (
    CHUNK,
    Moments,
    compiled,
    descend,
    falling_rates,
    new_moments,
)
from fewstep.models.ensemble.dynamics import Baseline, Ensemble, Networks, RewardRegression
from fewstep.models.ensemble.potential import Potential
from fewstep.models.ensemble.samples import Samples, Scale, replay_rows
from fewstep.models.ensemble.settings import Settings

_RATE, _WEIGHT_DECAY, _SPARSITY = 1e-2, 0.1, 1e-3
_JITTER = 0.04  # as a share of a reading's usual change
_HEAD_WIDTH = 48
_REWARD_ERROR = 8.0  # the weight of its square, beside the likelihood
_REGRESSION_ROWS, _SETTLED_ROWS = 4096, 2500
_RARE_SHARE = 8  # One row in this many is drawn for ending an episode or for an unusual reward.


class Fit(NamedTuple):
    networks: Networks
    moments: Moments


def new_fit(data: Samples, settings: Settings, rng: np.random.Generator) -> Fit:
    readings, heads = data.states.shape[1], 1 + data.masks.shape[1]
    body = [settings.model_width(readings + data.reals)] * settings.model_depth
    change = new_network(
        [readings + data.reals, *body, 2 * readings * heads], rng, settings.members
    )
    networks = Networks(change, _new_head(data, settings, rng), ending=None, mask=None)
    return Fit(networks, new_moments(networks))


def _new_head(data: Samples, settings: Settings, rng: np.random.Generator) -> Network:
    """From a transition to two numbers, and two more for each discrete choice."""
    inputs, outputs = 2 * data.states.shape[1] + data.reals, 2 * (1 + data.masks.shape[1])
    return new_network([inputs, _HEAD_WIDTH, _HEAD_WIDTH, outputs], rng, settings.members)


def _completed(fit: Fit, data: Samples, settings: Settings, rng: np.random.Generator) -> Fit:
    """With networks for termination and for masks, once the data call for them."""
    networks = fit.networks
    if networks.ending is None and data.terminated.any():
        networks = networks._replace(ending=_new_head(data, settings, rng))
    if networks.mask is None and not data.masks.all():
        sizes = data.states.shape[1], _HEAD_WIDTH, _HEAD_WIDTH, data.masks.shape[1]
        networks = networks._replace(mask=new_network(sizes, rng, settings.members))
    return fit if networks is fit.networks else Fit(networks, new_moments(networks))


def fit_model(
    fit: Fit,
    data: Samples,
    potential: Potential,
    steps: float,
    settings: Settings,
    rng: np.random.Generator,
    earlier: Scale | None = None,
) -> tuple[Fit, Ensemble]:
    """Go on from ``fit``, with its ``earlier`` scale of states, as far as ``steps`` have earned."""
    fit = _completed(fit, data, settings, rng)
    progress = potential(data.successors) - potential(data.states)
    data = data._replace(rewards=data.rewards - progress * ~data.terminated)
    baseline = fit_baseline(data, rng, earlier)
    shape, rare = (CHUNK, settings.members, settings.model_batch), _rarity(data, baseline)
    tail = settings.model_batch // _RARE_SHARE
    # Weights undo the bias of drawing rare rows more often.
    weights = (1 / (1 + (len(rare) * rare - 1) / _RARE_SHARE)).astype(np.float32)
    cumulative = rare.cumsum()
    usual_change = np.abs(data.successors - data.states - baseline.changes.centre).mean(axis=0)
    for rates in falling_rates(_RATE, steps * settings.model_updates):
        rows = replay_rows(len(rare), shape, rng)
        rows[..., :tail] = cumulative[:-1].searchsorted(rng.random((*shape[:2], tail)))
        batch = data.rows(rows)
        # Taught to undo small errors in its input, the model keeps to states that can occur
        # (Sanchez-Gonzalez et al., 2020). Otherwise a cosine, say, soon parts from its sine.
        jitter = rng.standard_normal(batch.states.shape, np.float32) * usual_change
        batch = batch._replace(states=batch.states + _JITTER * jitter)
        batches = batch, weights[rows], rates
        fit = _updates(fit, baseline, batches)
    return fit, Ensemble(baseline, fit.networks, potential)


def _rarity(data: Samples, baseline: Baseline) -> Array:
    """A distribution over the rows that favours terminations and unusual rewards."""
    unusual = baseline.rewards.standardise(data.rewards).astype(float) ** 2 * ~data.terminated
    rarity = unusual + data.terminated / max(float(baseline.termination), 1e-9) + 1e-3
    return rarity / rarity.sum()


def fit_baseline(data: Samples, rng: np.random.Generator, earlier: Scale | None = None) -> Baseline:
    ended = data.terminated
    going = ~ended if not ended.all() else ended
    unfitted = RewardRegression(np.zeros(0), Scale.of(np.zeros(1)))
    states = Scale.of(np.concatenate([data.states, data.successors]))
    if earlier and len(ended) > _SETTLED_ROWS and not ended.any():
        # A plant that lies fallen for long would otherwise shift and coarsen every network's input.
        states = states.no_wider_than(earlier)
    baseline = Baseline(
        states=states,
        actions=Scale.of(data.actions[:, : data.reals]),
        changes=Scale.of(data.successors - data.states, widest=25),
        rewards=Scale.of(data.rewards[going]),
        final_rewards=Scale.of(data.rewards[ended if ended.any() else going]),
        reward=unfitted,
        termination=np.asarray(ended.mean(), np.float32),
        overconfidence=np.ones_like(states.centre),
    )
    paid = data.rows(rng.permutation(np.flatnonzero(going))[:_REGRESSION_ROWS])
    transition = baseline.transition(paid.states, paid.actions, paid.successors)
    return baseline._replace(reward=_regression(transition.quadratic(), paid.rewards))


def _regression(inputs: Array, targets: Array) -> RewardRegression:
    centred = inputs - inputs.mean(axis=0), (targets - targets.mean(dtype=float))[:, None]
    scales = np.full(inputs.shape[1], (10 * len(inputs)) ** -0.5)
    weights = cross_validated_ridge(*centred, scales)[:, 0]
    return RewardRegression(weights.astype(np.float32), Scale.of(targets - inputs @ weights))


@compiled()
def _updates(
    fit: Fit,
    baseline: Baseline,
    batches: tuple[Samples, Array, Array],
) -> Fit:
    def update(fit: Fit, batch: tuple[Samples, Array, Array]) -> tuple[Fit, None]:
        data, weights, rate = batch
        gradient = jax.grad(_loss)(fit.networks, baseline, data, weights)
        return Fit(*descend(fit.networks, gradient, fit.moments, rate, _WEIGHT_DECAY)), None

    return jax.lax.scan(update, fit, batches)[0]


def _loss(networks: Networks, baseline: Baseline, data: Samples, weights: Array) -> Array:
    causes = baseline.causes(data.states, data.actions)
    changes = baseline.changes.standardise(data.successors - data.states)
    change = _misfit(changes, *networks.change_distribution(causes))

    transition = baseline.transition(data.states, data.actions, data.successors)
    left = data.rewards - transition.quadratic() @ baseline.reward.weights
    # The rewards of steps that terminate are on another scale, and are fitted apart.
    left = jnp.where(data.terminated, 0, baseline.reward.residuals.standardise(left))
    means, log_deviations = networks.reward_distribution(transition)
    reward = _misfit(left[..., None], means, log_deviations)
    # By likelihood alone, a sharp penalty would pass for noise, and the policy would walk into it.
    reward += _REWARD_ERROR * (means[..., 0] - left) ** 2
    losses = change + jnp.where(data.terminated, 0, reward / 2)
    penalty = _input_norms(networks.reward) + 0.1 * _input_norms(networks.change)
    if networks.ending is not None:
        logits, final = networks.ending_distribution(transition)
        final = (final - baseline.final_rewards.standardise(data.rewards)) ** 2
        ending = optax.sigmoid_binary_cross_entropy(logits, data.terminated.astype(logits.dtype))
        # Terminations are few, and their errors costly.
        emphasis = jnp.maximum(baseline.termination, 1e-3) ** -0.5
        losses += emphasis * (ending + jnp.where(data.terminated, final, 0))
        # A few of them could be learned by heart from the choices that happened to precede them.
        by_choice = sum(abs(part[..., 2:]).sum(axis=(1, 2)).mean() for part in networks.ending[-1])
        penalty += 10 * (_input_norms(networks.ending) + by_choice)
    if networks.mask is not None:
        logits = forward(networks.mask, baseline.states.standardise(data.successors))
        losses += optax.sigmoid_binary_cross_entropy(logits, 1.0 * data.masks).mean(axis=-1)
    return (weights * losses).mean() + _SPARSITY * penalty


def _misfit(targets: Array, means: Array, log_deviations: Array) -> Array:
    """The β-likelihood, since the plain one gives up on hard rows (Seitzer et al., 2022)."""
    errors = (means - targets) * jnp.exp(-log_deviations)
    weights = jax.lax.stop_gradient(jnp.exp(log_deviations / 2))
    return (weights * (errors**2 / 2 + log_deviations)).mean(axis=-1)


def _input_norms(network: Network) -> Array:
    """The group lasso (Yuan and Lin, 2006), which switches off inputs that do not matter."""
    return jnp.sqrt((network[0].weights ** 2).sum(axis=-1) + 1e-6).sum(axis=-1).mean()
