"""An actor-critic that improves in the model.

The actor follows the gradient of the λ-return through short rollouts (Heess et al., 2015; Hafner et
al., 2020), with its entropy held at a target (Haarnoja et al., 2018). The critic is fitted to the
same returns, in units that follow their mean and spread (van Hasselt et al., 2016).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fewstep.core.arrays import Array
from fewstep.features.networks import Layer, Network, features, forward, new_network
from fewstep.models.ensemble.compiling import (
    CHUNK,
    Moments,
    compiled,
    descend,
    falling_rates,
    new_moments,
)
from fewstep.models.ensemble.dynamics import Baseline, Ensemble
from fewstep.models.ensemble.samples import ActionLayout, Samples, draw_rows
from fewstep.models.ensemble.settings import Settings
from fewstep.planning.gradient.novelty import Novelty
from fewstep.planning.gradient.policy import Distribution, Policy

_WEIGHT_DECAY = 0.02
_TARGET_RATE = 0.2
_TEMPERATURE_RATE = 0.02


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


class Goal(NamedTuple):
    discount: float
    patience: float
    """The discount with which the reward's potential is taken out."""
    reach: Array
    """The share of each real action's range that has proved useful."""
    novelty: Novelty | None = None
    """If given, it is sought instead of the model's reward."""


class _Draws(NamedTuple):
    """What is random in an update."""

    member: Array
    starts: Array
    chances: Array
    disturbances: Array
    normal: Array
    gumbel: Array


class _Aims(NamedTuple):
    entropies: Array
    trace_decay: float
    continuing: float
    critic_to_actor_rate: float
    gradient_limit: float
    patience: float
    reach: Array
    novelty: Novelty | None


class _Rollout(NamedTuple):
    """By step and particle."""

    states: Array
    returns: Array
    alive: Array
    """The chance of not having terminated before each state."""
    entropies: Array


def new_actor_critic(
    baseline: Baseline, layout: ActionLayout, settings: Settings, rng: np.random.Generator
) -> ActorCritic:
    discount = settings.discount(0)
    readings = len(baseline.states.centre)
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


def improve(
    learner: ActorCritic,
    model: Ensemble,
    data: Samples,
    layout: ActionLayout,
    steps: float,
    goal: Goal,
    settings: Settings,
    rng: np.random.Generator,
) -> ActorCritic:
    """Go on from ``learner`` with the updates that ``steps`` new steps have earned."""
    discount, patience, reach, novelty = goal
    learner = _rescaled(learner, discount, model.baseline.termination)
    # Noise shrinks with the actions that prove useful, so that wide bounds do no harm.
    reals = (settings.entropy + np.log(reach)).sum()
    choices = settings.choice_entropy * np.log(layout.choices).sum()
    aims = _Aims(
        np.array([reals, choices], np.float32),
        settings.trace_decay,
        settings.continuing,
        settings.critic_rate / settings.actor_rate,
        settings.gradient_limit,
        patience,
        reach,
        novelty,
    )
    shape = (settings.particles,)
    particles = np.zeros((*shape, data.states.shape[1]), np.float32), np.zeros(shape, np.float32)
    for rates in falling_rates(settings.actor_rate, steps * settings.policy_updates):
        draws = _draw(model, data, layout, settings, rng)
        learner, particles = _updates(
            learner, particles, model, draws, rates, aims, layout, settings.least_squares_critic
        )
    return learner


def _rescaled(learner: ActorCritic, discount: float, termination: Array) -> ActorCritic:
    """The same values, in units that suit the latest returns and the new discount."""
    old, (mean, square) = learner.units, learner.return_moments
    spread = np.sqrt(np.clip(square - mean**2, 0.25, 16))
    stretch = (1 - old.discount * (1 - termination)) / (1 - discount * (1 - termination))
    shift = (old.shift + old.scale * mean) * stretch

    def moved(network: Network) -> Network:
        weights, bias = network[-1]
        return (*network[:-1], Layer(weights / spread, (bias - mean) / spread))

    return learner._replace(
        critic=moved(learner.critic),
        target=moved(learner.target),
        log_temperatures=learner.log_temperatures - np.log(spread),
        return_moments=np.array([0, 1], np.float32),
        units=Units(*np.array([shift, old.scale * spread, discount], np.float32)),
    )


def _draw(
    model: Ensemble,
    data: Samples,
    layout: ActionLayout,
    settings: Settings,
    rng: np.random.Generator,
) -> _Draws:
    paired = settings.opposite_noise or settings.opposite_actions
    lanes = (settings.particles // (1 + paired),)
    steps = CHUNK, settings.rollout, *lanes
    rows = draw_rows(len(data.states), (CHUNK, *lanes), settings.recent_share, rng)
    chances = rng.random(rows.shape, np.float32)
    disturbances = settings.noise * model.disturbance(steps, rng)
    normal = rng.standard_normal((*steps, layout.reals), np.float32)
    uniform = rng.uniform(1e-6, 1 - 1e-6, (*steps, sum(layout.choices))).astype(np.float32)
    if paired:
        # Twins start together and take opposite actions, under opposite or the same disturbances.
        rows, chances = np.tile(rows, 2), np.tile(chances, 2)
        twin = -disturbances if settings.opposite_noise else disturbances
        disturbances = np.concatenate([disturbances, twin], axis=-2)
        normal = np.concatenate([normal, -normal], axis=-2)
        uniform = np.concatenate([uniform, 1 - uniform], axis=-2)
    members = (rng.integers(settings.members) + np.arange(CHUNK)) % settings.members
    return _Draws(
        members, data.states[rows], chances, disturbances, normal, -np.log(-np.log(uniform))
    )


@compiled("layout", "least_squares")
def _updates(
    learner: ActorCritic,
    particles: tuple[Array, Array],
    model: Ensemble,
    draws: _Draws,
    rates: Array,
    aims: _Aims,
    layout: ActionLayout,
    least_squares: bool,
) -> tuple[ActorCritic, tuple[Array, Array]]:
    def update(
        carry: tuple[ActorCritic, tuple[Array, Array]], inputs: tuple[_Draws, Array]
    ) -> tuple[tuple[ActorCritic, tuple[Array, Array]], tuple[Array, Array, Array]]:
        (old, (ends, alive)), (draws, rate) = carry, inputs
        goes_on = draws.chances < aims.continuing * alive
        draws = draws._replace(starts=jnp.where(goes_on[..., None], ends, draws.starts))
        gradient, rollout = jax.grad(_actor_loss, has_aux=True)(
            old.actor, old, model.member(draws.member), draws, aims, layout
        )
        actor, actor_moments = descend(old.actor, gradient, old.actor_moments, rate, _WEIGHT_DECAY)
        pace = jnp.concatenate([aims.reach, jnp.ones(layout.size)])
        actor = (
            *actor[:-1],
            jax.tree.map(lambda a, b: a + pace * (b - a), old.actor[-1], actor[-1]),
        )

        # The later returns are mostly the critic's own guesses.
        half = len(rollout.returns) // 2
        states = model.baseline.states.standardise(rollout.states[:half])
        states = states.reshape(-1, states.shape[-1])
        returns, weights = rollout.returns[:half].ravel(), rollout.alive[:half].ravel()
        weights /= weights.sum()
        gradient = jax.grad(_critic_loss)(old.critic, states, returns, weights)
        critic, critic_moments = descend(
            old.critic,
            gradient,
            old.critic_moments,
            rate * aims.critic_to_actor_rate,
            _WEIGHT_DECAY,
        )
        shortfall = (aims.entropies - rollout.entropies) / jnp.array(
            [max(layout.reals, 1), max(len(layout.choices), 1) / 2]
        )
        log_temperatures = old.log_temperatures + _TEMPERATURE_RATE * shortfall.clip(-1, 1)
        moments = jnp.stack([weights @ returns, weights @ returns**2])
        new = ActorCritic(
            actor,
            critic,
            optax.incremental_update(critic, old.target, _TARGET_RATE),
            actor_moments,
            critic_moments,
            log_temperatures.clip(-16, 2),
            optax.incremental_update(moments, old.return_moments, 0.03),
            old.units,
        )
        return (new, (rollout.states[-1], rollout.alive[-1])), (states, returns, weights)

    (learner, particles), targets = jax.lax.scan(update, (learner, particles), (draws, rates))
    if least_squares:
        critic = _least_squares(learner.critic, *(jnp.concatenate(part[-8:]) for part in targets))
        learner = learner._replace(critic=critic, target=critic)
    return learner, particles


def _value(critic: Network, standard_states: Array) -> Array:
    return forward(critic, standard_states, normalised=True)[..., 0]


def _critic_loss(critic: Network, states: Array, returns: Array, weights: Array) -> Array:
    # XLA takes a batched product's gradient several times faster than a plain one's.
    halves = jax.vmap(_value)(
        jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), critic), jnp.stack(jnp.split(states, 2))
    )
    return weights @ (halves.ravel() - returns) ** 2


def _least_squares(critic: Network, states: Array, returns: Array, weights: Array) -> Network:
    """Solve for the last layer, with its present weights as the prior (Levine et al., 2017)."""
    hidden = features(critic, states, normalised=True)
    hidden = jnp.concatenate([hidden, jnp.ones_like(hidden[:, :1])], axis=1)
    weighted = hidden.T * weights / weights.sum()
    gram = weighted @ hidden + 1e-2 * jnp.eye(len(weighted))
    step = jnp.linalg.solve(gram, weighted @ (returns - _value(critic, states)))
    return (*critic[:-1], Layer(critic[-1].weights + step[:-1, None], critic[-1].bias + step[-1:]))


def _actor_loss(
    actor: Network,
    learner: ActorCritic,
    model: Ensemble,
    draws: _Draws,
    aims: _Aims,
    layout: ActionLayout,
) -> tuple[Array, _Rollout]:
    policy, (shift, scale, discount) = Policy(actor, model.baseline.states), learner.units
    trace_decay, spread = aims.trace_decay, model.baseline.states.spread

    def step(states: Array, noise: tuple[Array, Array, Array]) -> tuple[Array, tuple[Array, ...]]:
        disturbances, normal, gumbel = noise
        distribution = policy.distribution(layout, states, model.masks(states))
        actions, entropies = _sample(distribution, layout, normal, gumbel)
        successors = model.successors(states, actions, disturbances)
        successors = _tamed(successors, spread, aims.gradient_limit)
        return successors, (actions, successors, entropies)

    noise = draws.disturbances, draws.normal, draws.gumbel
    _, (actions, successors, entropies) = jax.lax.scan(step, draws.starts, noise)
    states = jnp.concatenate([draws.starts[None], successors])
    rewards, endings = model.payoff(states[:-1], actions, successors)
    standard = model.baseline.states.standardise(successors)
    if aims.novelty is None:
        rewards += model.potential.shaping(states[:-1], successors, aims.patience * (1 - endings))
    else:
        rewards = aims.novelty(standard)
    going = discount * (1 - endings)
    rewards = (rewards - shift * (1 - discount + discount * endings)) / scale
    values = _value(learner.target, standard)

    def back(later: Array, now: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        reward, going, value = now
        result = reward + going * (value + trace_decay * (later - value))
        return result, result

    _, returns = jax.lax.scan(back, values[-1], (rewards, going, values), reverse=True)
    survival = jax.lax.stop_gradient(1 - endings)
    alive = jnp.cumprod(jnp.concatenate([jnp.ones_like(survival[:1]), survival]), axis=0)
    weights = alive[:-1] * ((discount * trace_decay) ** jnp.arange(len(returns)))[:, None]
    entropy = (weights[..., None] * entropies).sum(axis=0).mean(axis=0)
    objective = returns[0].mean() + jnp.exp(learner.log_temperatures) @ entropy
    return -objective, _Rollout(states, returns, alive, entropy / weights.sum(axis=0).mean())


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
def _tamed(states: Array, spread: Array, limit: Array) -> Array:
    """The states, with no particle's gradient over ``limit`` times the mean, despite chaos."""
    return states


def _tame(given: tuple[Array, Array], gradient: Array) -> tuple[Array, None, None]:
    spread, limit = given
    norms = jnp.sqrt(((gradient * spread) ** 2).sum(axis=-1, keepdims=True) + 1e-30)
    return gradient * jnp.minimum(1, limit * norms.mean() / norms), None, None


_tamed.defvjp(lambda states, spread, limit: (states, (spread, limit)), _tame)
