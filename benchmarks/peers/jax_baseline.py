"""Q-learning on the 10x10 grid and the paper's AC-RLSTD in JAX: float64, one core, compiled.

Arguments: grid or pendulum, and the steps in all. The rate is the best of 1, 20 and 1,000 seeds,
which share those steps.
Random numbers come in blocks from NumPy's SFC64, which is quicker on a CPU than JAX's generators.
"""

import json
import math
import os
import sys
from functools import partial

import numpy as np
from timing import best_of, pin_to_one_core

pin_to_one_core()  # before XLA sizes its thread pool
# The first flag compiles a whole loop into one function, which makes one pendulum 5x as fast.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000 "
    "--xla_cpu_prefer_vector_width=512",
)

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402

jax.config.update("jax_enable_x64", True)

BLOCK = 100_000  # draws


class Grid:
    SIDE, ALPHA, EPSILON, GAMMA = 10, 0.2, 0.1, 0.99

    def __init__(self):
        row, column = np.divmod(np.arange(self.SIDE**2)[:, None], self.SIDE)
        row, column = row + np.array([-1, 0, 1, 0]), column + np.array([0, 1, 0, -1])
        self.moves = row.clip(0, self.SIDE - 1) * self.SIDE + column.clip(0, self.SIDE - 1)

    def start(self):
        return np.zeros((self.SIDE**2, 4)), np.zeros(4), np.uint32(0), 0.0

    def step(self, carry, draw):
        q, row, state, total = carry
        best = jnp.maximum(jnp.maximum(row[0], row[1]), jnp.maximum(row[2], row[3]))
        explores = draw < self.EPSILON
        within = jnp.where(
            explores, draw / self.EPSILON, (draw - self.EPSILON) / (1 - self.EPSILON)
        )
        counts = [0]
        for action in range(4):
            counts.append(counts[-1] + (explores | (row[action] == best)).astype(jnp.uint32))
        skip = (within * counts[4]).astype(jnp.uint32)
        action = sum((count <= skip).astype(jnp.uint32) for count in counts[1:4])
        successor = jnp.asarray(self.moves, jnp.uint32)[state, action]
        ended = successor == self.SIDE**2 - 1
        target = -1.0 + self.GAMMA * q[successor].max()  # The goal's row stays at zero.
        q = q.at[state, action].add(self.ALPHA * (target - row[action]), mode="promise_in_bounds")
        state, total = jnp.where(ended, 0, successor), total - 1.0
        return (q, q[state], state, jnp.where(ended, 0.0, total)), jnp.where(ended, total, jnp.nan)

    def start_value(self, carry):
        return carry[0][0].max()


class Pendulum:
    GAMMA, LAMBDA, RHO, LIMIT = 0.95, 0.8, 500.0, 1000
    SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(13))
    COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(13))
    CENTRES = np.array([(a, v) for a in (0, -np.pi / 4, 0, np.pi / 4) for v in (-1, 0, 1)])[2:].T

    def features(self, angle, velocity):
        distance = (angle - self.CENTRES[0]) ** 2 + (velocity - self.CENTRES[1]) ** 2
        return jnp.exp(np.r_[0.0, [-0.5] * 9] * distance)

    def acceleration(self, angle, velocity, force):
        square, sin, cos = angle * angle, 0.0, 0.0
        for s, c in zip(self.SIN[::-1], self.COS[::-1], strict=True):
            sin, cos = sin * square + s, cos * square + c
        sin *= angle
        return (98.0 * sin - (force + velocity**2 * sin) * cos) / (20 / 3 - cos * cos)

    def move(self, angle, v1, force, h=0.1):
        a1 = self.acceleration(angle, v1, force)
        a2 = self.acceleration(angle + h / 2 * v1, v2 := v1 + h / 2 * a1, force)
        a3 = self.acceleration(angle + h / 2 * v2, v3 := v1 + h / 2 * a2, force)
        a4 = self.acceleration(angle + h * v3, v4 := v1 + h * a3, force)
        angle += h / 6 * (v1 + 2 * v2 + 2 * v3 + v4)
        return angle, v1 + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)

    def start(self):
        learned = np.zeros(10), self.RHO * np.eye(10), np.zeros((3, 10)), 0.0
        return *learned, self.fresh_episode()

    def fresh_episode(self):
        return 0.0, 0.0, self.features(0.0, 0.0), np.zeros(10), 0

    def step(self, carry, draw):
        w, f, theta, t, (angle, velocity, x, z, length) = carry
        policy = jax.nn.softmax((theta * x).sum(1))
        action = 1 * (draw >= policy[0]) + (draw >= policy[0] + policy[1])
        angle, velocity = self.move(angle, velocity, 50.0 * (action - 1))
        fallen = jnp.abs(angle) > np.pi / 2
        reward, x_next = -1.0 * fallen, self.features(angle, velocity)
        d, z = x - jnp.where(fallen, 0.0, self.GAMMA) * x_next, self.GAMMA * self.LAMBDA * z + x
        fz, df = (f * z).sum(1), (f * d[:, None]).sum(0)
        gain = fz / (1.0 + (d * fz).sum())
        w, f = w + gain * (reward - (d * w).sum()), f - gain[:, None] * df
        step = 0.01 * 1e6 / (1e6 + t) * (reward - (d * w).sum())
        theta += (step * ((jnp.arange(3) == action) - policy))[:, None] * x
        ended, going = fallen | (length + 1 >= self.LIMIT), (angle, velocity, x_next, z, length + 1)
        episode = jax.tree.map(partial(jnp.where, ended), self.fresh_episode(), going)
        return (w, f, theta, t + 1, episode), jnp.where(ended, reward, jnp.nan)

    def start_value(self, carry):
        return carry[0] @ self.features(0.0, 0.0)


def trainer(task, seeds):
    """A function that trains ``seeds`` learners and keeps the returns."""
    first, step = jax.tree.map(jnp.asarray, task.start()), task.step
    if seeds > 1:
        first = jax.tree.map(lambda x: jnp.stack([x] * seeds), first)
        step = jax.vmap(step)
    draws = np.zeros((BLOCK // seeds, seeds) if seeds > 1 else BLOCK)
    block = jax.jit(partial(jax.lax.scan, step)).lower(first, draws).compile()

    def train(steps):
        rng, carry, returns = np.random.Generator(np.random.SFC64(0)), first, []
        for _ in range(steps // BLOCK):
            carry, finished = block(carry, rng.random(out=draws))
            finished = np.asarray(finished)
            returns.append(finished[~np.isnan(finished)])
        return carry, np.concatenate(returns)

    return train


def measure(task, steps):
    rates, results = {}, {}
    for seeds in (1, 20, 1000):
        seconds, results[seeds] = best_of(6, partial(trainer(task, seeds), steps), patience=3)
        rates[seeds] = steps / seconds
    carry, returns = results[1]
    learned = {"episodes": len(returns), "start_value": float(task.start_value(carry))}
    return {"steps_per_second": max(rates.values()), "by_seeds": rates, **learned}


if __name__ == "__main__":
    print(
        json.dumps(measure({"grid": Grid, "pendulum": Pendulum}[sys.argv[1]](), int(sys.argv[2])))
    )
