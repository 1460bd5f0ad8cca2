"""How far the estimate of `fs.fit` can be trusted, and how long fitting and exporting take.

    python benchmarks/logs.py accuracy [--seeds 100 101] [--only WORD ...]
    python benchmarks/logs.py speed

Each log is fitted with no options and no environment. The truth is exact on the finite tasks, and
otherwise the mean of 40 fresh episodes, over the same horizon as the estimate. "Full" is the return
over the task's own time limit, which a log of early failures says nothing about.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd

import fewstep as fs
from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading
from fewstep.logs.writing import write_log


class Tank(gymnasium.Env):
    """Hold a level at 1 m against a wandering outflow, at some cost for pumping. It never ends."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gymnasium.spaces.Box(0.0, 1.0, (1,), np.float64)

    def __init__(self, starts=((1.0, 0.5),)):
        self.starts = starts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.draw = self.np_random.choice(self.starts)
        return np.array([self.level, self.draw]), {}

    def step(self, action):
        pump, noise = float(action[0]), self.np_random.normal(size=2)
        reward = -10 * (self.level - 1) ** 2 - 0.1 * pump**2
        self.level += 0.2 * (pump - self.draw * max(self.level, 0) ** 0.5) + 0.005 * noise[0]
        self.draw += 0.05 * (0.5 - self.draw) + 0.04 * noise[1]
        return np.array([self.level, self.draw]), reward, False, False, {}


def swing_up(x):
    angle, speed = np.arctan2(x[1], x[0]), x[2]
    pumping = speed * (15 * (1 - x[0]) - speed**2 / 2) + 1e-3
    return np.clip([-10 * angle - 2 * speed if x[0] > 0.85 else pumping], -2, 2)


# Each task's id, its options, and a good controller.
TASKS = {
    "Grid": ("fewstep/Grid-v0", {"size": 10, "slip": 0.2, "max_steps": 200}, None),
    "FrozenLake": ("FrozenLake-v1", {}, None),
    "Taxi": ("Taxi-v4", {}, None),
    "CartPole": ("CartPole-v1", {}, lambda x: int(x @ [0.1, 0.3, 3, 1] > 0)),
    "Noisy pendulum": (
        "fewstep/InvertedPendulum-v0",
        {},
        lambda x: int(np.digitize(x @ [3, 1], [-0.5, 0.5])),
    ),
    "Pendulum": ("Pendulum-v1", {}, swing_up),
    "MountainCar": ("MountainCar-v0", {}, lambda x: 2 * int(x[1] >= 0)),
    "Acrobot": ("Acrobot-v1", {}, lambda x: 2 * int(x[5] >= 0)),
    "Tank": (None, {}, lambda x: np.clip([0.5 + 0.3 * (1 - x[0])], 0, 1)),
}
# The task, the log's steps, and the share of its actions that are random.
LOGS = [
    ("Grid", 20_000, 1.0),
    ("Grid", 2_000, 0.3),
    ("Grid", 2_000, 0.0),
    ("FrozenLake", 20_000, 1.0),
    ("FrozenLake", 1_000, 1.0),
    ("FrozenLake", 5_000, 0.1),
    ("FrozenLake", 5_000, 0.0),
    ("Taxi", 100_000, 1.0),
    ("Taxi", 5_000, 1.0),
    ("Taxi", 20_000, 0.0),
    ("Taxi", 1_000, 0.0),
    ("CartPole", 5_000, 1.0),
    ("CartPole", 5_000, 0.0),
    ("Noisy pendulum", 2_000, 1.0),
    ("Noisy pendulum", 5_000, 0.0),
    ("Pendulum", 10_000, 1.0),
    ("Pendulum", 5_000, 0.0),
    ("MountainCar", 5_000, 1.0),
    ("MountainCar", 5_000, 0.3),
    ("Acrobot", 5_000, 0.3),
    ("Tank", 5_000, 0.2),
    ("Tank", 5_000, 0.0),
]


def made(task):
    name, options, _ = TASKS[task]
    return gymnasium.make(name, **options) if name else Tank()


def logged(task, steps, random, seed):
    env, (name, options, controller) = made(task), TASKS[task]
    controller = controller or fs.solve(name, env_options=options).policy.item
    rng, rows, state = np.random.default_rng(seed), [], env.reset(seed=seed)[0]
    env.action_space.seed(seed)
    for whim in rng.random(steps) < random:
        action = env.action_space.sample() if whim else controller(state)
        after, reward, terminated, truncated, _ = env.step(action)
        rows.append((state, after, action, reward, terminated, truncated))
        state = env.reset()[0] if terminated or truncated else after
    names = "obs", "next_obs", "action", "reward", "terminated", "truncated"
    frame = {}
    for stem, column in zip(names, map(np.array, zip(*rows, strict=True)), strict=True):
        many = column.ndim > 1
        frame |= {f"{stem}_{at}": it for at, it in enumerate(column.T)} if many else {stem: column}
    return pd.DataFrame(frame)


def unmasked(taxi):
    """A log holds no masks, so let the taxi drive into walls. One more state stands for the end."""
    moves, rewards = np.zeros((501, 6, 501)), np.zeros((501, 6))
    moves[500, :, 500] = 1
    for state, action in np.ndindex(500, 6):
        [(_, after, rewards[state, action], ends)] = taxi.P[state][action]
        moves[state, action, 500 if ends else after] = 1
    return fs.envs.Finite(moves, rewards, [500], np.append(taxi.initial_state_distrib, 0))


def truth(task, run, log):
    """The policy's real return over the estimate's horizon, and over the task's time limit."""
    env, (name, options, controller), horizon = made(task), TASKS[task], run.assessment.horizon
    limit = (env.spec and env.spec.max_episode_steps) or options.get("max_steps") or 1000
    limit = limit if name else horizon
    if controller is None:
        known = run.session.observations.space
        policy = [run.policy(s) if s in known else 0 for s in range(env.observation_space.n)]
        exact = (
            unmasked(env.unwrapped)
            if task == "Taxi"
            else fs.envs.Grid(**options)
            if options
            else name
        )
        policy += [0] * (task == "Taxi")
        return [fs.policy_value(exact, policy, 1, steps=n).start_value for n in (horizon, limit)]
    env = env if name else Tank(log[["obs_0", "obs_1"]].to_numpy())
    scores = {n: run.evaluate(40, env=env, max_steps=n).mean for n in {horizon, limit}}
    return scores[horizon], scores[limit]


def accuracy(seeds, only):
    rows = []
    for task, steps, random in LOGS:
        label = f"{task}, {steps:,} steps, {random:.0%} random"
        for seed in seeds if not only or any(word in label for word in only) else ():
            log, started = logged(task, steps, random, seed), time.process_time()
            run = fs.fit(log, seed=seed)
            seconds, it, (true, full) = (
                time.process_time() - started,
                run.assessment,
                truth(task, run, log),
            )
            rows.append(
                (it.verdict, it.low - 1e-9 <= true <= it.high + 1e-9, true >= it.low - 1e-9)
            )
            print(
                f"{label:42} horizon {it.horizon:4} logged {it.logged_return:8.4g} "
                f"modelled {it.modelled_return:8.4g} estimate "
                f"{it.value:8.4g} ({it.low:8.4g} to {it.high:8.4g}) true {true:8.4g} "
                f"{' ' if rows[-1][1] or it.reason else '!'} full {full:8.4g} "
                f"coverage {it.coverage:4.0%} "
                f"{(it.reason or it.verdict) + ', copies' * it.imitates:21} {seconds:4.1f} s",
                flush=True,
            )
    table = pd.DataFrame(rows, columns=["verdict", "inside", "not below"]).assign(fits=1)
    print(table.groupby("verdict").sum())


def timed(work, *arguments, **options):
    """CPU seconds, with those of any command that it runs."""
    started = sum(os.times()[:4])
    work(*arguments, **options)
    return f"{sum(os.times()[:4]) - started:.2f}"


def command(*words):
    subprocess.run(
        [sys.executable, "-m", "fewstep", *map(str, words)], check=True, capture_output=True
    )


def speed(folder):
    rows, log, saved, module = [], folder / "log.csv", folder / "run.fewstep", folder / "policy.py"
    walker = fs.agent("q-learning", epsilon=1.0)
    for env in ("fewstep/Grid-v0", "fewstep/CartPole-v0"):
        for steps in (1_000, 100_000, 1_000_000) if "Grid" in env else (100_000, 1_000_000):
            write_log(fs.train(env, walker, steps=steps, record=True).log, log)
            rows.append(
                {
                    "log": f"{env}, {steps:,} rows",
                    "pandas.read_csv": timed(pd.read_csv, log),
                    "read": timed(read_log, log, Reading()),
                    "fs.fit": timed(lambda: fs.fit(log).save(saved)),
                    "fewstep fit": timed(command, "fit", log, "--out", saved),
                    "run.export": timed(fs.load(saved).export, module),
                    "fewstep export": timed(command, "export", saved, "--out", module),
                    "kB": module.stat().st_size // 1000,
                }
            )
    # The smallest log only warms the caches.
    print(pd.DataFrame(rows).drop(0).to_string(index=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101])
    parser.add_argument("--only", nargs="+", help="words in the names of the logs to fit")
    asked = parser.parse_args()
    if asked.what == "accuracy":
        accuracy(asked.seeds, asked.only)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(Path(scratch))
