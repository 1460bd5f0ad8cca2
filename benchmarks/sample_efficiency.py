"""How good the final policy is after a fixed number of real steps, and after four times as many.

    python benchmarks/sample_efficiency.py [main | control | unseen | disguised | spaces | ...]...

Every run trains through Gymnasium, on one thread. Its greedy policy then plays fresh episodes or,
where the task lists its outcomes and has no mark of its own, is scored exactly. The CPU seconds
are those of training, the environment's own included, once Numba's kernels have been compiled. They
include JAX's compiling, unless its cache holds the task's shape. The memory is the process's peak.
"""

import argparse
import ast
import dataclasses
import resource
import time

import numpy as np
from tasks.catalogue import TABLES
from threadpoolctl import threadpool_limits

import fewstep as fs

_TEST_SEED = 1_000_000


def play(row, policy, env, seed):
    total = 0.0
    for episode in range(row.episodes):
        observation, info = env.reset(seed=None if episode else _TEST_SEED + seed)
        over = False
        while not over:
            action = policy(observation, info.get("action_mask"))
            observation, reward, terminated, truncated, info = env.step(action)
            total += 1 if row.by_length else reward / row.pay
            over = terminated or truncated
    return total / row.episodes


def score(row, policy, seed):
    env = row.make(seed)
    if row.mark is None and hasattr(env.unwrapped, "P"):
        mask_in = getattr(env.unwrapped, "action_mask", lambda state: None)
        actions = [policy(state, mask_in(state)) for state in range(env.observation_space.n)]
        return fs.policy_value(env, actions, 1, steps=env.spec.max_episode_steps).start_value
    return play(row, policy, env, seed)


def mark_for(row, seed):
    """The row's own mark, or a tenth below what its reference earns in the same episodes."""
    if row.mark is not None:
        return row.mark
    env = row.make(seed)
    control = getattr(env, "reference", None) or fs.solve(env, gamma=0.99, steps=np.inf).policy.item
    reference = score(row, lambda observation, mask: control(observation), seed)
    return reference - 0.1 * abs(reference)


def measure(row, agent, seed, multiples, changes):
    """The score and the CPU seconds so far, at each multiple of the budget."""
    run, seconds = fs.Run(row.make(seed), fs.agent(agent, **row.settings), seed=seed), 0.0
    if changes:
        networks = run.session.trainee.learner.networks
        networks.settings = dataclasses.replace(networks.settings, **changes)
    for multiple in multiples:
        started = time.process_time()
        run.train(steps=round(multiple * row.steps) - run.steps)
        seconds += time.process_time() - started
        yield score(row, run.policy, seed), seconds


def report(name, row, agent, seeds, multiples, changes):
    fs.train(row.make(0), fs.agent(agent, **row.settings), steps=100)
    if changes:
        row = dataclasses.replace(row, settings={**row.settings, "networks": True})
    marks = np.array([mark_for(row, seed) for seed in seeds])
    results = np.array([list(measure(row, agent, seed, multiples, changes)) for seed in seeds])
    cells = [name, f"{marks.mean():.4g}", f"{row.steps:,}"]
    for scores, seconds in results.transpose(1, 2, 0):
        cells += [f"{(scores >= marks).sum()}/{len(seeds)}"]
        cells += [f"{np.median(scores):.4g}", f"{scores.min():.4g}", f"{seconds.mean():.1f}"]
    cells += [", ".join(f"{score:.4g}" for score in results[:, 0, 0])]
    cells += [f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=["main"], help=", ".join(TABLES))
    parser.add_argument("--only", default="", help="only the rows whose names contain this")
    parser.add_argument("--agent", choices=["auto", "lspi"], default="auto")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--at", type=float, nargs="+", default=[1, 4], help="budget multiples")
    parser.add_argument(
        "--set",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="use networks, with these settings",
    )
    given = parser.parse_args()
    changes = {name: ast.literal_eval(text) for name, text in (s.split("=") for s in given.set)}
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    heads = ["Task", "Mark", "Steps"]
    for multiple in given.at:
        heads += [f"Met at {multiple:g}x", "Median", "Worst", "CPU s"]
    heads += ["Each seed", "MB"]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    with threadpool_limits(1):
        for table in given.tables:
            for name, row in TABLES[table].items():
                if given.only.lower() in name.lower():
                    report(name, row, given.agent, seeds, given.at, changes)


if __name__ == "__main__":
    main()
