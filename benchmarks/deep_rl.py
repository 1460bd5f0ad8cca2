"""Real steps and CPU seconds to the first crossing: the default agent beside tuned deep RL.

    python benchmarks/peers/environments.py sb3 sbx
    python benchmarks/deep_rl.py [sb3 | sbx] [--only ALGORITHM...] [--picture FILE.svg]

Both sides train on Gymnasium's own environments, on one thread, and peers/crossing.py scores them.
Stable-Baselines3 is the peer for discrete actions, and SBX for continuous ones. They are slow, so
their results are kept in benchmarks/.venvs/PEER.json; delete that file to measure them again.
SBX is stopped once it has had both twice the steps and twice the time of our slowest seed.
"""

import argparse
import json
import math
import statistics
from pathlib import Path

from peers.crossing import MARKS, Referee
from peers.environments import FOLDER, AbsentError, ask
from threadpoolctl import threadpool_limits

import fewstep as fs
from fewstep.reports.figures import COLOURS, drawing, encode

_CONTROL = "InvertedPendulum-v5", "InvertedDoublePendulum-v5", "Reacher-v5"
RIVALS = {
    "sb3": {"CartPole-v1": ("DQN", "PPO"), "Acrobot-v1": ("DQN",), "MountainCar-v0": ("DQN",)},
    "sbx": dict.fromkeys(_CONTROL, ("SAC", "CrossQ", "DroQ")),
}
FIRST_SEED = 6000  # No default was tuned on these.
OURS, OUR_BUDGET = "fewstep, untuned", 50_000


def ours(task, seeds):
    warm = fs.train(task, steps=500)
    warm.policy(warm.env.observation_space.sample())
    return [our_crossing(task, seed) for seed in seeds]


def our_crossing(task, seed):
    referee = Referee(task)
    run = fs.Run(task, seed=seed)
    while run.steps < OUR_BUDGET:
        run.train(steps=referee.due - run.steps)
        if referee.crossed(run.steps, lambda batch: [run.policy(one) for one in batch]):
            break
    return referee.result


def theirs(peer, algorithm, task, seeds, measure, allowance):
    file = FOLDER / f"{peer}.json"
    kept = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    keys = [f"{algorithm} {task} {seed}" for seed in seeds]
    for key in keys:
        if key not in kept:
            if not measure:
                raise AbsentError("not measured yet")
            kept[key] = ask(peer, *key.split(), *allowance)
            file.write_text(json.dumps(kept, indent=1), encoding="utf-8")
    return [kept[key] for key in keys]


def twice_the_most(results):
    return [math.ceil(2 * max(one[key] for one in results)) for key in ("steps", "seconds")]


def print_row(task, agent, results):
    cells = [f"{task} ({MARKS[task]})", agent]
    for key, form in (("steps", ",.0f"), ("seconds", ".2f")):
        each = [f"{'' if result['crossed'] else '>'}{result[key]:{form}}" for result in results]
        ranked = sorted(
            range(len(each)), key=lambda n: (not results[n]["crossed"], results[n][key])
        )
        cells += [each[ranked[len(ranked) // 2]], "; ".join(each)]
    print(f"| {' | '.join(cells)} |", flush=True)


def draw(measured, path):
    panels = {"steps": ("Real steps to first solve it", ",.0f"), "seconds": ("CPU seconds", ".1f")}
    labels = [f"{task}:  {name}" if name == OURS else name for task, name in measured]
    tasks = list(dict.fromkeys(task for task, _ in measured))
    places = [row + 0.6 * tasks.index(task) for row, (task, _) in enumerate(measured)]
    colours = [COLOURS[0 if name == OURS else -1] for _, name in measured]
    with drawing(9.5, 2.8) as figure:
        for axes, key in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
            medians = [statistics.median(one[key] for one in runs) for runs in measured.values()]
            texts = [
                f"{'' if all(one['crossed'] for one in runs) else 'over '}{median:{panels[key][1]}}"
                for runs, median in zip(measured.values(), medians, strict=True)
            ]
            bars = axes.barh(places, medians, color=colours, tick_label=labels)
            axes.bar_label(bars, texts, padding=3)
            axes.set(title=panels[key][0], xticks=[], xlim=(0, 1.3 * max(medians)))
            axes.yaxis.set_inverted(True)
            axes.spines["bottom"].set_visible(False)
            axes.grid(False)
    path.write_bytes(encode(figure, path.suffix[1:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", nargs="?", choices=list(RIVALS), default="sb3")
    parser.add_argument("--only", nargs="*", help="measure only these of the peer's algorithms")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, help="if the peer is to have fewer")
    parser.add_argument("--picture", type=Path, help="draw the medians in this file")
    given, measured = parser.parse_args(), {}
    only, seeds = given.only, range(FIRST_SEED, FIRST_SEED + given.seeds)
    print("| Task (mark) | Agent | Median steps | By seed | Median CPU seconds | By seed |")
    print("|---|---|---|---|---|---|")
    for task, algorithms in RIVALS[given.peer].items():
        with threadpool_limits(1):
            measured[task, OURS] = ours(task, seeds)
        print_row(task, OURS, measured[task, OURS])
        allowance = twice_the_most(measured[task, OURS]) if given.peer == "sbx" else []
        for algorithm in algorithms:
            name = f"{algorithm}, tuned" if given.peer == "sb3" else algorithm
            try:
                wanted, own = only is None or algorithm in only, seeds[: given.peer_seeds]
                measured[task, name] = theirs(given.peer, algorithm, task, own, wanted, allowance)
                print_row(task, name, measured[task, name])
            except AbsentError as reason:
                print(f"| {task} | {name} | skipped: {reason} | | | |")
    print("\nA figure after > is where a seed stopped without crossing.")
    if given.picture:
        draw(measured, given.picture)


if __name__ == "__main__":
    main()
