"""Fitting the reward's potential, and testing whether it has one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fewstep.core.arrays import Array
from fewstep.features.networks import Network, new_network
from fewstep.least_squares import Ridge
from fewstep.models.ensemble.compiling import (
    CHUNK,
    Moments,
    compiled,
    descend,
    falling_rates,
    new_moments,
)
from fewstep.models.ensemble.potential import Potential
from fewstep.models.ensemble.samples import Samples, Scale, replay_rows

_WIDTH, _BATCH, _RATE, _UPDATES = 64, 128, 3e-2, 12
_GAIN = 3.0  # A potential is much larger than its changes.
_TRIAL_ROWS = 2000  # After these, it gets fewer updates unless it shows promise.
_MEMORY = 0.7
# It is taken up when it leaves under the first share of the error, and dropped over the second.
_ADOPT, _DROP = 0.45, 0.7


class PotentialFit(NamedTuple):
    potential: Potential
    costs: Array
    """The weights of a constant, the actions and their squares, which are fitted beside it."""
    moments: Moments
    errors: Array
    """Running means of the error on unseen steps, with the potential and without it."""
    useful: Array

    def trusted(self) -> Potential:
        """The potential, or one that is zero everywhere if it has not proved useful."""
        potential, useful = self.potential, self.useful
        return potential._replace(unit=useful * potential.unit, level=useful * potential.level)


def fit_potential(
    fit: PotentialFit | None, data: Samples, new: int, work: float, rng: np.random.Generator
) -> PotentialFit:
    """Test ``fit`` on the last ``new`` rows, which it has not seen, and then go on fitting it."""
    unseen = (np.arange(len(data.states)) >= len(data.states) - new)[~data.terminated]
    states = Scale.of(data.states)
    if fit is None:
        network = new_network([data.states.shape[1], _WIDTH, 1], rng)
        costs = np.zeros(2 * data.actions.shape[1] + 1, np.float32)
        potential = Potential(network, states, *np.zeros(2, np.float32))
        fit = PotentialFit(potential, costs, new_moments((network, costs)), np.zeros(2), np.False_)
    if not unseen.any():
        return fit
    data = data.rows(~data.terminated)
    terms = data.action_terms()

    rewards = data.rewards - data.rewards.mean()
    shaped = rewards + fit.potential.shaping(data.states, data.successors, 1)
    targets, recent = np.column_stack([shaped, rewards])[unseen], terms[unseen].astype(float)
    left = targets - recent @ Ridge(recent, 1e-9).fit(targets)
    errors = _MEMORY * fit.errors + np.abs(left).mean(axis=0)

    unit = np.abs(rewards).mean()
    potential = _in_units(fit.potential, states, _GAIN * unit)
    parameters, moments = (potential.network, fit.costs), fit.moments
    promising = len(rewards) < _TRIAL_ROWS or errors[0] < _DROP * errors[1]
    for rates in falling_rates(_RATE, work * _UPDATES * (1 if promising else 0.25)):
        rows = replay_rows(len(rewards), (CHUNK, _BATCH), rng)
        batches = data.states[rows], data.successors[rows], terms[rows], rewards[rows] / (unit or 1)
        parameters, moments = _updates(parameters, moments, states, batches, rates)
    (network, costs), moments = jax.device_get((parameters, moments))
    potential = potential._replace(network=network)
    potential = potential._replace(level=np.asarray(potential(data.states).mean()))
    useful = errors[0] < (_DROP if fit.useful else _ADOPT) * errors[1]
    return PotentialFit(potential, costs, moments, errors, useful)


def _in_units(potential: Potential, states: Scale, unit: Array) -> Potential:
    """The same function but for a constant, so that its kinks stay put as the scales move."""
    (first, last), old = potential.network, potential.states
    stretch = np.divide(states.spread, old.spread, np.ones_like(old.spread), where=old.spread > 0)
    first = first._replace(
        weights=stretch[:, None] * first.weights,
        bias=first.bias + old.standardise(states.centre) @ first.weights,
    )
    if potential.unit > 0:
        last = last._replace(weights=last.weights * potential.unit / unit)
    return Potential((first, last), states, np.asarray(unit), np.zeros((), np.float32))


@compiled()
def _updates(
    parameters: tuple[Network, Array],
    moments: Moments,
    scale: Scale,
    batches: tuple[Array, ...],
    rates: Array,
) -> tuple[tuple[Network, Array], Moments]:
    def loss(parameters: tuple[Network, Array], batch: tuple[Array, ...]) -> Array:
        (network, costs), (states, successors, terms, rewards) = parameters, batch
        shaping = Potential(network, scale, _GAIN, 0.0).shaping(states, successors, 1)
        return jnp.sqrt((rewards + shaping - terms @ costs) ** 2 + 1e-3).mean()

    def update(carry: tuple[Array, Moments], inputs: tuple[Array, Array]) -> Array:
        (parameters, moments), (batch, rate) = carry, inputs
        return descend(parameters, jax.grad(loss)(parameters, batch), moments, rate, 1e-3), None

    return jax.lax.scan(update, (parameters, moments), (batches, rates))[0]
