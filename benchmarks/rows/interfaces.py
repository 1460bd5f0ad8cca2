"""What fewstep adds to a step through Gymnasium or in a user's own loop, and to starting up."""

import itertools
import os
import shutil
import subprocess
import sysconfig
import tempfile
import time
from functools import partial

import gymnasium
import numpy as np
from peers.timing import best_of

import fewstep as fs
from rows.table import Row, verdict, within

STEPS, PENDULUM = 100_000, "fewstep/InvertedPendulum-v0"
LEARNERS = (
    ("Q-learning, a table", "fewstep/Grid-v0", "q-learning", 2),
    ("Sarsa(λ), 8 tilings", "MountainCar-v0", "sarsa-lambda", 4),
    ("AC-RLSTD, the paper's 10 features", PENDULUM, fs.agent("ac-rlstd", preset="paper"), 4),
    ("AC-RLSTD, the default 65 features", PENDULUM, "ac-rlstd", 4),
)


class Replay(gymnasium.Env):
    """Plays a real environment's steps back, so that its own cost is small and steady."""

    def __init__(self, task):
        env = gymnasium.make(task)
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self._first, steps = env.reset(seed=0)[0], []
        for action in np.random.default_rng(0).integers(env.action_space.n, size=10_000):
            steps.append((*env.step(int(action))[:4], {}))
            if steps[-1][2] or steps[-1][3]:
                env.reset()
        self._steps = itertools.cycle(steps)

    def reset(self, *, seed=None, options=None):
        return self._first, {}

    def step(self, action):
        return next(self._steps)


def bridge():
    for title, task, agent, target in LEARNERS:
        env = Replay(task)
        bare, _ = best_of(5, partial(_bare_loop, env))
        ways = {
            "Through Gymnasium": partial(fs.train, env, agent, steps=STEPS),
            "Step by step": partial(_own_loop, env, agent),
        }
        for way, work in ways.items():
            work()  # compiles
            added = (best_of(5, work, patience=1)[0] - bare) / STEPS * 1e6
            yield within(target, added, "µs", f"{way}: {title}", "added to a bare loop's step")


def startup():
    """Wall time, unlike the other rows: it is what a user waits."""
    train = ("train", PENDULUM, "--agent", "ac-rlstd", "--steps", "100")
    with tempfile.TemporaryDirectory() as cache:
        seconds = min(_command(cache, "--help")[0] for _ in range(5))
        yield within(0.3, seconds, "s", "`fewstep --help`")
        seconds, printed = _command(cache, *train, "--test-episodes", "0")
        says = "compiling" in printed.lower()
        work, beside = "`fewstep train`, cold", "says that it compiles" if says else "is silent"
        yield Row(
            work, f"{seconds:.3g} s", beside, "", "at most 6 s", verdict(says and seconds <= 6)
        )
        seconds = min(_command(cache, *train, "--test-episodes", "0")[0] for _ in range(3))
        yield within(1, seconds, "s", "`fewstep train`, warm")


def _bare_loop(env):
    for _ in range(STEPS):
        _, _, terminated, truncated, _ = env.step(0)
        if terminated or truncated:
            env.reset()


def _own_loop(env, agent):
    run = fs.online(env.observation_space, env.action_space, agent)
    action = run.start(env.reset()[0])
    for _ in range(STEPS):
        observation, reward, terminated, truncated, _ = env.step(action)
        action = run.step(observation, reward, terminated, truncated)
        if terminated or truncated:
            action = run.start(env.reset()[0])


def _command(cache, *arguments):
    program = shutil.which("fewstep", path=sysconfig.get_path("scripts"))
    variables, started = os.environ | {"NUMBA_CACHE_DIR": cache}, time.perf_counter()
    printed = subprocess.check_output(
        [program, *arguments], env=variables, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    return time.perf_counter() - started, printed
