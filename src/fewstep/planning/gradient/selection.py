"""Comparing policies by playing whole episodes in the model, so that a good one is not lost."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from fewstep.core.arrays import Array
from fewstep.models.ensemble.compiling import CHUNK, compiled
from fewstep.models.ensemble.dynamics import Ensemble
from fewstep.models.ensemble.samples import ActionLayout
from fewstep.planning.gradient.policy import Policy

_PARTICLES = 8  # for each member
_OVER = 0.002  # Play stops when no more than this share of the particles is alive.


def play(
    model: Ensemble,
    policies: Sequence[Policy],
    layout: ActionLayout,
    starts: Array,
    steps: int,
    rng: np.random.Generator,
) -> Array:
    """The greedy returns by policy and particle, all from the same starts and disturbances."""
    shape = model.members, _PARTICLES
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *policies)
    states = np.stack([rng.choice(starts, shape)] * len(policies))
    alive, returns = np.ones(states.shape[:-1], np.float32), np.zeros(states.shape[:-1])
    for done in range(0, steps, CHUNK):
        disturbances = model.disturbance(np.empty((CHUNK, *states.shape[1:])), rng)
        (states, alive), rewards = _advance(model, stacked, states, alive, disturbances, layout)
        returns += np.asarray(rewards)[:, : steps - done].sum(axis=1, dtype=float)
        if np.asarray(alive).mean() < _OVER:
            break
    return returns.reshape(len(policies), -1)


@compiled("layout")
def _advance(
    model: Ensemble,
    policies: Policy,
    states: Array,
    alive: Array,
    disturbances: Array,
    layout: ActionLayout,
) -> tuple[tuple[Array, Array], Array]:
    def run(policy: Policy, states: Array, alive: Array) -> tuple[tuple[Array, Array], Array]:
        def step(now: tuple[Array, Array], disturbance: Array) -> tuple[tuple[Array, Array], Array]:
            states, alive = now
            actions = policy.distribution(layout, states, model.masks(states)).action(layout)
            successors, rewards, endings = model.outcome(states, actions, disturbance)
            # Where no real step has been, the model's promises are not believed.
            strayed = model.baseline.states.reached(successors)
            usual = model.baseline.rewards.centre - model.potential.shaping(states, successors, 1)
            rewards = jnp.where(strayed, jnp.minimum(rewards, usual), rewards)
            return (successors, alive * (1 - endings)), alive * rewards

        return jax.lax.scan(step, (states, alive), disturbances)

    return jax.vmap(run)(policies, states, alive)
