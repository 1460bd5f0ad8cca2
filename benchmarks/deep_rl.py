"""Real steps and CPU seconds to the first crossing: the default agent beside tuned deep RL.

    python benchmarks/peers/environments.py sb3
    python benchmarks/deep_rl.py [--only fewstep | sb3]

Both sides train on Gymnasium's own environments, on one thread, and peers/crossing.py scores them.
Stable-Baselines3 takes about a quarter of an hour, so its results are kept in
benchmarks/.venvs/sb3.json; delete that file to measure them again.
"""

import argparse
import json

from peers.crossing import MARKS, Referee
from peers.environments import FOLDER, AbsentError, ask
from threadpoolctl import threadpool_limits

import fewstep as fs

SEEDS = (0, 1, 2)
RIVALS = {"CartPole-v1": ("dqn", "ppo"), "Acrobot-v1": ("dqn",), "MountainCar-v0": ("dqn",)}
OUR_BUDGET = 50_000
KEPT = FOLDER / "sb3.json"


def ours(task):
    warm = fs.train(task, steps=1_000, seed=len(SEEDS))
    warm.policy(warm.env.observation_space.sample())
    return [our_crossing(task, seed) for seed in SEEDS]


def our_crossing(task, seed):
    referee = Referee(task)
    run = fs.Run(task, seed=seed)
    while run.steps < OUR_BUDGET:
        run.train(steps=referee.due - run.steps)
        if referee.crossed(run.steps, lambda batch: [run.policy(one) for one in batch]):
            break
    return referee.result


def theirs(algorithm, task, measure):
    kept = json.loads(KEPT.read_text(encoding="utf-8")) if KEPT.exists() else {}
    keys = [f"{algorithm} {task} {seed}" for seed in SEEDS]
    for key in keys:
        if key not in kept:
            if not measure:
                raise AbsentError("not measured yet")
            kept[key] = ask("sb3", *key.split())
            KEPT.write_text(json.dumps(kept, indent=1), encoding="utf-8")
    return [kept[key] for key in keys]


def print_row(task, agent, results):
    cells = [f"{task} ({MARKS[task]})", agent]
    for key, form in (("steps", ",.0f"), ("seconds", ".2f")):
        each = [f"{'' if result['crossed'] else '>'}{result[key]:{form}}" for result in results]
        ranked = sorted(
            range(len(each)), key=lambda n: (not results[n]["crossed"], results[n][key])
        )
        cells += [each[ranked[len(ranked) // 2]], "; ".join(each)]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["fewstep", "sb3"], help="measure only this side")
    only = parser.parse_args().only
    print("| Task (mark) | Agent | Median steps | By seed | Median CPU seconds | By seed |")
    print("|---|---|---|---|---|---|")
    for task, algorithms in RIVALS.items():
        if only != "sb3":
            with threadpool_limits(1):
                print_row(task, "fewstep, untuned", ours(task))
        for algorithm in algorithms:
            name = f"{algorithm.upper()}, tuned"
            try:
                print_row(task, name, theirs(algorithm, task, measure=only != "fewstep"))
            except AbsentError as reason:
                print(f"| {task} | {name} | skipped: {reason} | | | |")
    print("\nA figure after > is where a seed stopped without crossing.")


if __name__ == "__main__":
    main()
