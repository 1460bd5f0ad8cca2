"""Whole learners in the compiled loop, beside JAX, MushroomRL and hand-fused loops."""

import math
from functools import partial

import hand_fused
from peers.environments import AbsentError, ask
from peers.timing import best_of

import fewstep as fs
from rows.table import (
    DifferentWorkError,
    Row,
    at_least,
    at_most,
    skipped,
    speed,
    times,
    training_rate,
)

SEEDS = 32


def grid():
    agent = fs.agent("q-learning", alpha=0.2, epsilon=0.1, gamma=0.99)
    work = "Q-learning, 10x10 grid"
    yield from _race("grid", work, fs.envs.Grid(10), agent, 0, 20_000_000, hand_fused.q_learning)


def pendulum():
    env, agent = fs.envs.InvertedPendulum(noise=0, start=0), fs.agent("ac-rlstd", preset="paper")
    work = "AC-RLSTD, the paper's pendulum"
    yield from _race("pendulum", work, env, agent, (0.0, 0.0), 1_000_000, hand_fused.ac_rlstd)


def tiles():
    settings = {"alpha": 0.2, "epsilon": 0.1, "gamma": 0.99, "lam": 0.8}
    agent = fs.agent("sarsa-lambda", features=fs.features.Tiles(8, 8), **settings)
    rate, _ = training_rate(fs.envs.MountainCar(), agent, 1_000_000)
    yield from _against_mushroom("mountain-car", "Tile-coded Sarsa(λ), mountain car", rate, 500)


def opposition():
    env, steps = fs.envs.Grid(30), 10_000_000
    plain, _ = training_rate(env, fs.agent("q-learning"), steps)
    opposed, _ = training_rate(env, fs.agent("q-learning", opposition="type-1"), steps)
    work = "Type-1 opposition, four updates, 30x30 grid: time"
    yield at_most(3, plain / opposed, work, speed(opposed), f"plain, {speed(plain)}")


def _race(task, work, env, agent, start, steps, fused):
    rate, run = training_rate(env, agent, steps)
    ours = len(run.episodes), run.value(start)

    fused(1_000)
    seconds, (episodes, value) = best_of(5, partial(fused, steps))
    _check_same_learning("the hand-fused loop", ours, (len(episodes), value))
    beside = f"hand-fused Numba, {speed(steps / seconds)}"
    yield at_most(1.15, steps / seconds / rate, f"{work}: time", speed(rate), beside)

    together = _study_rate(env, agent, steps // 3)
    try:
        jax = ask("jax", task, steps)
    except AbsentError as reason:
        yield skipped(work, reason)
    else:
        _check_same_learning("JAX", ours, (jax["episodes"], jax["start_value"]))
        each = " / ".join(f"{batched / 1e6:.3g}M" for batched in jax["by_seeds"].values())
        beside = f"JAX, 1 / 20 / 1,000 seeds: {each}"
        yield Row(work, speed(rate), beside, times(rate / jax["steps_per_second"]))
        together = max(together, _study_rate(env, agent, steps // 3))  # on both sides of JAX's turn
        study = f"{work}, {SEEDS} seeds through `fs.compare`"
        yield at_least(2, together / jax["steps_per_second"], study, speed(together), "JAX's best")
    yield from _against_mushroom(task, work, rate, 1_000)


def _study_rate(env, agent, steps):
    """Steps per CPU second of a whole study. Like JAX's loops, it plays no test episodes."""
    untested = {"test_episodes": 0, "metric": "training_return"}
    study = partial(fs.compare, environments=env, agents=agent, steps=steps, workers=1, **untested)
    seconds, results = best_of(2, partial(study, seeds=SEEDS))
    alone, among = study(seeds=1).curves, results.curves.query("seed == 0")
    if not alone.drop(columns="score").equals(among.drop(columns="score")):  # Its gaps are pooled.
        raise DifferentWorkError("A seed has other results among many than alone.")
    return SEEDS * steps / seconds


def _against_mushroom(task, work, rate, target):
    try:
        rivals = ask("mushroom", task)
    except AbsentError as reason:
        yield skipped(work, reason)
        return
    for name, theirs in rivals.items():
        beside = f"MushroomRL's {name}, {speed(theirs)}"
        yield at_least(target, rate / theirs, work, speed(rate), beside)


def _check_same_learning(rival, ours, theirs):
    """Their random numbers differ, so the episodes and the start's value agree only roughly."""
    same_episodes = math.isclose(ours[0], theirs[0], rel_tol=0.1)
    if not (same_episodes and math.isclose(ours[1], theirs[1], abs_tol=0.01)):
        raise DifferentWorkError(f"Episodes and value: {ours} for us, {theirs} for {rival}.")
