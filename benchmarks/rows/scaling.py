"""How the cost of traces and of least-squares critics grows with the task."""

from functools import partial

import gymnasium
import numpy as np
from peers import blas_baseline as blas
from peers.timing import best_of

import fewstep as fs
from rows.table import DifferentWorkError, at_least, at_most, speed, training_rate, within


def traces():
    for name, title in (("q-lambda", "Q(λ)"), ("sarsa-lambda", "Sarsa(λ)")):
        small, large = (training_rate(fs.envs.Grid(n), name, 5_000_000, 3)[0] for n in (100, 1000))
        work = f"{title}, 1,000x1,000 grid: time"
        yield at_most(2, small / large, work, speed(large), f"100x100, {speed(small)}")
        yield within(
            1e-6, _gap_from_dense_traces(name), "", f"{title}: gap in values", "dense traces"
        )


def ilstd():
    def timed(name, tiles, steps):
        agent = fs.agent(name, features=fs.features.Tiles(8, tiles))
        return training_rate(fs.envs.MountainCar(), agent, steps, repeats=3)

    (small, _), (large, run) = timed("ac-ilstd", 15, 10_000), timed("ac-ilstd", 35, 10_000)
    work, beside = "iLSTD, 10,368 tiles: time", f"2,048 tiles, {speed(small)}"
    yield at_most(10_368 / 2_048, small / large, work, speed(large), beside)

    arrays = list(_arrays_in(run.session.trainee.learner))
    size = sum(array.nbytes for array in arrays)
    entries = sum(np.count_nonzero(array) for array in arrays if array.dtype == float)
    beside = f"{size / 1e6:.0f} MB in all; dense, {8 * 10_368**2 / 1e6:.0f} MB"
    yield within(100, size / entries, "bytes", "iLSTD, 10,368 tiles: memory per non-zero", beside)

    # RLSTD skips the rows of tiles that it has not met, so both sides meet the same number.
    (ours, _), (dense, _) = timed("ac-ilstd", 15, 5_000), timed("ac-rlstd", 15, 5_000)
    yield at_least(50, ours / dense, "iLSTD, 2,048 tiles", speed(ours), f"RLSTD, {speed(dense)}")


def rlstd():
    """The critic alone, on the very arrays that BLAS gets."""
    critic = fs.critics.RLSTD(rho=blas.RHO)
    learn = partial(fs.critics.estimate, critic, gamma=blas.GAMMA, lam=blas.LAMBDA)
    for size in (100, 300, 1_000, 2_000):
        data = blas.trajectory(size)
        learn(*(column[:2] for column in data))
        (ours, w), (theirs, expected) = (best_of(3, partial(f, *data)) for f in (learn, blas.rlstd))
        if not np.allclose(w, expected, atol=1e-6):
            raise DifferentWorkError(f"RLSTD and BLAS disagree at {size} features.")
        steps, work = len(data[1]), f"RLSTD, {size:,} dense features"
        yield at_least(
            1, theirs / ours, work, speed(steps / ours), f"BLAS, {speed(steps / theirs)}"
        )


def _gap_from_dense_traces(name, steps=20_000, alpha=0.2, gamma=0.99, lam=0.8):
    """Follow a run with the textbook's update, which fades every entry of the trace."""
    env = gymnasium.make("fewstep/Grid-v0", size=20, slip=0.1)
    agent = fs.agent(name, alpha=alpha, gamma=gamma, lam=lam, trace="replacing")
    run = fs.online(env.observation_space, env.action_space, agent)
    q, z, noise = np.zeros((400, 4)), np.zeros((400, 4)), np.random.default_rng(0)
    state = env.reset(seed=0)[0]
    action, watkins = run.start(state), name == "q-lambda"
    for _ in range(steps):
        successor, reward, ended, _, _ = env.step(action)
        reward += noise.normal()  # No two values then tie, which rounding could break either way.
        following = run.step(successor, reward, ended)
        future = 0.0 if ended else q[successor].max() if watkins else q[successor, following]
        z *= 0.0 if watkins and q[state, action] < q[state].max() else gamma * lam
        z[state, action] = 1.0
        q += alpha * (reward + gamma * future - q[state, action]) * z
        state, action = successor, following
        if ended:
            state, z[:] = env.reset()[0], 0.0
            action = run.start(state)
    return np.abs(run.parameters[0].reshape(q.shape) - q).max()


def _arrays_in(part):
    if isinstance(part, np.ndarray):
        yield part
    elif isinstance(part, tuple):
        for field in part:
            yield from _arrays_in(field)
