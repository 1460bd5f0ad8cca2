"""Whether a run on a plant improves on the engineer's controller, and what that costs meanwhile.

    python benchmarks/live.py {servo,cstr,inventory,counted,limits,tank,oven,mixer,cruise} ...
    python benchmarks/live.py deadline [--seeds 1000 ...]

Each policy is scored on the same fresh episodes as the classical controllers. "While learning" is
the cost of the training episodes over that of the baseline on the very same episodes, in all and in
the worst one. `deadline` runs the servo in real time, at 20 ms a step, and `counted` is the
inventory as a MultiDiscrete. Nothing was tuned on the mixer and the cruise control, or on
seeds from 1000. The servo, the reactor and the shop are read from ../shared/plants.
"""

import argparse
import functools
import sys
import time
from pathlib import Path

import numpy as np
from rigs import DEVELOPMENT, HELD_OUT

import fewstep as fs

sys.path.append(str(Path(__file__).resolve().parents[2] / "shared" / "plants"))
lazy import cstr
lazy import inventory
lazy import servo

STOPS = {0: (-1.4, 1.4)}


def played(env, control, episodes, seed):
    """The returns of episodes in a row, and every observation."""
    returns, seen = np.zeros(episodes), []
    for episode in range(episodes):
        observation, over = env.reset(seed=None if episode else seed)[0], False
        getattr(control, "reset", lambda: None)()
        while not over:
            observation, reward, _, over, _ = env.step(control(observation))
            returns[episode] += reward
            seen.append(observation)
    return returns, np.array(seen)


def learned(env, baseline, steps, seed, agent="auto", period=0.0, **options):
    """The run, its training's cost beside the baseline's, and each step's info and time."""
    run = fs.online(
        env.observation_space, env.action_space, agent, seed=seed, baseline=baseline, **options
    )
    action, infos, times, began = None, [], [], time.perf_counter()
    for step in range(steps):
        if action is None:
            action = run.start(env.reset(seed=None if step else seed)[0])
        time.sleep(max(began + step * period - time.perf_counter(), 0))
        *outcome, info = env.step(action)
        started, used = time.perf_counter(), time.thread_time()
        action = run.step(*outcome)
        times.append((time.perf_counter() - started, time.thread_time() - used))
        infos.append(info)
    run.close()
    own = run.episodes["return"].to_numpy()
    usual = played(env, baseline, len(own), seed)[0]
    costs = f"while learning {own.sum() / usual.sum():.2f}, worst {(own / usual).max():.2f}"
    return run, costs, infos, np.array(times)


def weak_pd(observation):
    return servo.pd_control(observation, 3, 0.2)


def on_servo(seed, **options):
    run, costs, infos, times = learned(servo.Servo(), weak_pd, 3000, seed, limits=STOPS, **options)
    hits, (wall, own) = sum(it["hit"] for it in infos), 1000 * times.max(axis=0)
    timing = f"median {1000 * np.median(times[:, 0]):.2f} ms, slowest {wall:.2f} ({own:.2f} of CPU)"
    late = f"{(times[:, 0] > 0.002).sum()} steps over 2 ms"
    return f"{servo.score(run.policy)}, {hits} hits, {costs}, {timing}, {late}"


def in_real_time(seed):
    return on_servo(seed, period=0.02, deadline=0.002)


class ReactorPI:
    def __init__(self, env):
        self.env = env

    def reset(self):
        self.pi = cstr.PI(self.env)

    def __call__(self, observation):
        return self.pi(observation)


def on_cstr(seed):
    env, agent = cstr.CSTR(real=True), fs.agent("auto", history="auto")
    limits = {1: (None, cstr.T_MAX)}
    run, costs, infos, _ = learned(env, ReactorPI(env), 5000, seed, agent, limits=limits)
    score = cstr.score(env, lambda own: run.controller(ReactorPI(own)))
    return f"{score}, {sum(it['over'] for it in infos)} violations {costs}"


def on_inventory(seed, space="box"):
    costs = []
    for lead in (2, 4):
        run = fs.train(inventory.LostSales(lead, space), seed=seed, progress=False)
        costs.append(f"lead {lead} {inventory.cost(inventory.LostSales(lead, space), run.policy)}")
    return ", ".join(costs)


def on_rig(kind, seed):
    env, agent = kind(), fs.agent("auto", history=kind.history)
    run, costs, _, _ = learned(env, env.baseline(), 4500, seed, agent, limits=env.limits)
    own, seen = played(env, run.controller(), 10, 5000)
    usual = played(env, env.baseline(), 10, 5000)[0]
    past = run.session.supervision.limits.passed(seen).sum()
    breaches = f"{run.status.breaches} breaches while learning and {past} after"
    return f"cost {own.sum() / usual.sum():.2f} of the PID's, {costs}, {breaches}"


def past_a_limit(seed):
    """The set points often lie past these limits, and the baselines follow them."""
    results = []
    for env, high in ((RIGS["tank"](), 1.3), (RIGS["oven"](), 168)):
        agent, limits = fs.agent("auto", history="auto"), {0: (None, high)}
        run = fs.train(env, agent, steps=1000, seed=seed, baseline=env.baseline(), limits=limits)
        for control in (env.baseline(), run.controller()):
            excess = played(env, control, 10, 5000)[1][:, 0] - high
            results.append(f"{(excess > 0).mean():.1%} past it, by up to {excess.max():.2g}")
    return "tank: PID {}, ours {}; oven: PID {}, ours {}".format(*results)


TASKS = {"servo": on_servo, "deadline": in_real_time, "cstr": on_cstr, "inventory": on_inventory}
TASKS["limits"] = past_a_limit
TASKS["counted"] = functools.partial(on_inventory, space="multi")
RIGS = DEVELOPMENT | HELD_OUT

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="+", choices=[*TASKS, *RIGS])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(1000, 1005))
    given = parser.parse_args()
    for name in given.plants:
        for seed in given.seeds:
            began = time.process_time()
            result = TASKS[name](seed) if name in TASKS else on_rig(RIGS[name], seed)
            print(f"{name} {seed}: {result}; {time.process_time() - began:.0f} s", flush=True)
