"""Real steps and CPU seconds to the first crossing: the default agent beside tuned deep RL.

    python benchmarks/peers/environments.py sb3
    python benchmarks/deep_rl.py [--only fewstep | sb3] [--picture FILE.svg]

Both sides train on Gymnasium's own environments, on one thread, and peers/crossing.py scores them.
Stable-Baselines3 takes about a quarter of an hour, so its results are kept in
benchmarks/.venvs/sb3.json; delete that file to measure them again.
"""

import argparse
import json
import statistics
from pathlib import Path

from peers.crossing import MARKS, Referee
from peers.environments import FOLDER, AbsentError, ask
from threadpoolctl import threadpool_limits

import fewstep as fs
from fewstep.reports.figures import COLOURS, drawing, encode

SEEDS = (0, 1, 2)
RIVALS = {"CartPole-v1": ("dqn", "ppo"), "Acrobot-v1": ("dqn",), "MountainCar-v0": ("dqn",)}
OURS, OUR_BUDGET = "fewstep, untuned", 50_000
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


def draw(measured, path):
    panels = {"steps": ("Real steps to first solve it", ",.0f"), "seconds": ("CPU seconds", ".1f")}
    labels = [f"{task}:  {name}" if name == OURS else name for task, name in measured]
    places = [row + 0.6 * list(RIVALS).index(task) for row, (task, _) in enumerate(measured)]
    colours = [COLOURS[0 if name == OURS else -1] for _, name in measured]
    with drawing(8.5, 2.5) as figure:
        for axes, key in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
            medians = [statistics.median(one[key] for one in runs) for runs in measured.values()]
            bars = axes.barh(places, medians, color=colours, tick_label=labels)
            axes.bar_label(bars, [format(median, panels[key][1]) for median in medians], padding=3)
            axes.set(title=panels[key][0], xticks=[], xlim=(0, 1.2 * max(medians)))
            axes.yaxis.set_inverted(True)
            axes.spines["bottom"].set_visible(False)
            axes.grid(False)
    path.write_bytes(encode(figure, path.suffix[1:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["fewstep", "sb3"], help="measure only this side")
    parser.add_argument("--picture", type=Path, help="draw the medians in this file")
    given, measured = parser.parse_args(), {}
    only = given.only
    print("| Task (mark) | Agent | Median steps | By seed | Median CPU seconds | By seed |")
    print("|---|---|---|---|---|---|")
    for task, algorithms in RIVALS.items():
        if only != "sb3":
            with threadpool_limits(1):
                measured[task, OURS] = ours(task)
            print_row(task, OURS, measured[task, OURS])
        for algorithm in algorithms:
            name = f"{algorithm.upper()}, tuned"
            try:
                measured[task, name] = theirs(algorithm, task, measure=only != "fewstep")
                print_row(task, name, measured[task, name])
            except AbsentError as reason:
                print(f"| {task} | {name} | skipped: {reason} | | | |")
    print("\nA figure after > is where a seed stopped without crossing.")
    if given.picture:
        draw(measured, given.picture)


if __name__ == "__main__":
    main()
