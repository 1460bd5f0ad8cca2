"""Improving an actor-critic in the model.

Each update rolls some particles out in one member of the ensemble. The actor climbs their returns,
with its entropy held at a target (Haarnoja et al., 2018), and the critic is fitted to them.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fewstep.core.arrays import Array
from fewstep.models.ensemble.compiling import CHUNK, compiled, descend, falling_rates
from fewstep.models.ensemble.dynamics import Ensemble
from fewstep.models.ensemble.samples import ActionLayout, Samples, replay_rows
from fewstep.models.ensemble.settings import Settings
from fewstep.planning.gradient.actor_critic import ActorCritic, critic_loss, with_solved_head
from fewstep.planning.gradient.objective import Chance, Goal, Rollout, actor_loss

_ACTOR_RATE, _CRITIC_RATE, _WEIGHT_DECAY = 1e-3, 1.5e-3, 0.02
_TARGET_RATE, _TEMPERATURE_RATE, _MOMENT_RATE = 0.2, 0.02, 0.03
# The share of particles that go on from where the last rollout left them, if it had 16 steps.
_CONTINUING, _FULL_ROLLOUT = 0.3, 16
_RECOMBINED, _SWAPPED = 0.4, 0.3  # shares of the starts, and of their readings
_SOLVED_UPDATES = 8  # A least-squares critic is fitted to the returns of so many.


class _Particles(NamedTuple):
    states: Array
    alive: Array


class _Draws(NamedTuple):
    """What is random in an update."""

    member: Array
    starts: Array
    restarts: Array
    chance: Chance


class _Targets(NamedTuple):
    states: Array
    returns: Array
    weights: Array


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
    learner = learner.rescaled(goal.discount, model.baseline.termination)
    # Noise shrinks with the actions that prove useful, so that wide bounds do no harm.
    reals = (settings.entropy + np.log(goal.reach)).sum()
    choices = settings.choice_entropy * np.log(layout.choices).sum()
    entropies, solved = np.array([reals, choices], np.float32), settings.least_squares_critic
    if model.baseline.tempts_to_stand_still():
        # Near a fall, long rollouts give wild gradients, and they teach the actor to stand still.
        settings = replace(
            settings, rollout=settings.rollout // 2, particles=2 * settings.particles
        )
    nowhere = np.zeros((settings.particles, data.states.shape[1]), np.float32)
    particles = _Particles(nowhere, alive=nowhere[:, 0])
    for rates in falling_rates(1.0, steps * settings.policy_updates):
        draws = _draw(model, data, layout, settings, rng)
        learner, particles = _updates(
            learner, particles, model, draws, rates, goal, entropies, layout, solved
        )
    return learner


def _draw(
    model: Ensemble,
    data: Samples,
    layout: ActionLayout,
    settings: Settings,
    rng: np.random.Generator,
) -> _Draws:
    particles = settings.particles // (1 + settings.opposite_noise)
    shape = CHUNK, settings.rollout, particles
    rows = replay_rows(len(data.states), (CHUNK, particles), rng)
    restarts = rng.random(rows.shape, np.float32)
    disturbances = model.disturbance(np.empty((*shape, data.states.shape[1])), rng)
    normal = rng.standard_normal((*shape, layout.reals), np.float32)
    uniform = rng.uniform(1e-6, 1 - 1e-6, (*shape, sum(layout.choices))).astype(np.float32)
    starts = data.states[rows]
    if model.potential.unit and model.baseline.termination:
        starts = _recombined(starts, data.states, rng)
    if settings.opposite_noise:
        starts, restarts = np.tile(starts, (2, 1)), np.tile(restarts, 2)
        disturbances, normal = (np.concatenate([one, -one], -2) for one in (disturbances, normal))
        uniform = np.concatenate([uniform, 1 - uniform], axis=-2)
    members = (rng.integers(settings.members) + np.arange(CHUNK)) % settings.members
    return _Draws(
        members, starts, restarts, Chance(disturbances, normal, -np.log(-np.log(uniform)))
    )


def _recombined(starts: Array, states: Array, rng: np.random.Generator) -> Array:
    """Some starts take a few of their readings from another state.

    Where progress is paid, the goal may so far have been reached only in failing. The critic would
    then fear the place itself, unless it also sees it with a good state's other readings.
    """
    others = states[rng.integers(len(states), size=starts.shape[:-1])]
    chosen = rng.random((*starts.shape[:-1], 1)) < _RECOMBINED
    return np.where(chosen & (rng.random(starts.shape) < _SWAPPED), others, starts)


@compiled("layout", "solved")
def _updates(
    learner: ActorCritic,
    particles: _Particles,
    model: Ensemble,
    draws: _Draws,
    rates: Array,
    goal: Goal,
    entropies: Array,
    layout: ActionLayout,
    solved: bool,
) -> tuple[ActorCritic, _Particles]:
    def update(
        carry: tuple[ActorCritic, _Particles], inputs: tuple[_Draws, Array]
    ) -> tuple[tuple[ActorCritic, _Particles], _Targets]:
        (learner, particles), (draws, rate) = carry, inputs
        share = _CONTINUING ** (len(draws.chance.normal) / _FULL_ROLLOUT)
        goes_on = draws.restarts < share * particles.alive
        starts = jnp.where(goes_on[:, None], particles.states, draws.starts)
        gradient, rollout = jax.grad(actor_loss, has_aux=True)(
            learner.actor, learner, model.member(draws.member), starts, draws.chance, goal, layout
        )
        learner = _step_actor(learner, gradient, rate, goal.reach)
        learner = _step_temperatures(learner, entropies - rollout.entropies, layout)
        targets = _targets(rollout, model)
        particles = _Particles(rollout.states[-1], rollout.alive[-1])
        return (_step_critic(learner, targets, rate), particles), targets

    (learner, particles), targets = jax.lax.scan(update, (learner, particles), (draws, rates))
    if solved:
        latest = (jnp.concatenate(part[-_SOLVED_UPDATES:]) for part in targets)
        critic = with_solved_head(learner.critic, *latest)
        learner = learner._replace(critic=critic, target=critic)
    return learner, particles


def _step_actor(learner: ActorCritic, gradient: Array, rate: Array, reach: Array) -> ActorCritic:
    old = learner.actor
    new, moments = descend(old, gradient, learner.actor_moments, rate * _ACTOR_RATE, _WEIGHT_DECAY)
    # Small actions need steps as much smaller.
    pace = jnp.ones_like(old[-1].bias).at[: len(reach)].set(reach)
    last = jax.tree.map(lambda before, after: before + pace * (after - before), old[-1], new[-1])
    return learner._replace(actor=(*new[:-1], last), actor_moments=moments)


def _step_temperatures(learner: ActorCritic, shortfall: Array, layout: ActionLayout) -> ActorCritic:
    shortfall /= jnp.array([max(layout.reals, 1), max(len(layout.choices), 1) / 2])
    logs = learner.log_temperatures + _TEMPERATURE_RATE * shortfall.clip(-1, 1)
    return learner._replace(log_temperatures=logs.clip(-16, 2))


def _targets(rollout: Rollout, model: Ensemble) -> _Targets:
    """From the first half of the rollout. The later returns are mostly the critic's own guesses."""
    half = len(rollout.returns) // 2
    states = model.baseline.states.standardise(rollout.states[:half])
    returns, alive = rollout.returns[:half].ravel(), rollout.alive[:half].ravel()
    return _Targets(states.reshape(len(returns), -1), returns, alive / alive.sum())


def _step_critic(learner: ActorCritic, targets: _Targets, rate: Array) -> ActorCritic:
    gradient = jax.grad(critic_loss)(learner.critic, *targets)
    critic, moments = descend(
        learner.critic, gradient, learner.critic_moments, rate * _CRITIC_RATE, _WEIGHT_DECAY
    )
    powers = jnp.stack([targets.returns, targets.returns**2]) @ targets.weights
    return learner._replace(
        critic=critic,
        critic_moments=moments,
        target=optax.incremental_update(critic, learner.target, _TARGET_RATE),
        return_moments=optax.incremental_update(powers, learner.return_moments, _MOMENT_RATE),
    )
