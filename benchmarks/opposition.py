"""How many real steps opposition saves, beside the plain learner and the random control.

    python benchmarks/opposition.py [grid] [reservoir] [black-box] [mirror]

Every cell of every table gets its own step size, chosen on seeds that are not reported. A figure
is the median of 20 other seeds, and a seed that never arrives counts as infinitely slow.
"""

import argparse
import itertools
import math
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import fewstep as fs
from fewstep.schedules import Harmonic

LEARNERS = ("q-learning", "q-lambda", "sarsa", "sarsa-lambda")
SCHEMES = ("none", "type-1", "type-2", "random", "all")
TUNING_SEEDS, REPORTED_SEEDS = range(100, 105), range(20)


def steps_until(good_enough, env, agent, seed, most, *, first=10, growth=1.03):
    """The steps at the first check that the policy passes. Checks are ``growth`` times apart."""
    run = fs.train(env, agent, steps=first, seed=seed)
    while not good_enough(run):
        if run.steps >= most:
            return math.inf
        run.train(math.ceil(run.steps * (growth - 1)))
    return run.steps


def tuned(cost, name, choices, reported=REPORTED_SEEDS, **fixed):
    """The median ``cost(agent, seed, bar)`` of the best of ``choices``, and that choice.

    A cost may give up past ``bar``, which spares the hopeless choices most of their steps.
    """
    best, bar = None, math.inf
    for values in itertools.product(*choices.values()):
        choice = dict(zip(choices, values, strict=True))
        agent = fs.agent(name, **fixed, **choice)
        median = np.median([cost(agent, seed, bar) for seed in TUNING_SEEDS])
        if best is None or median < bar:
            best, bar = choice, median
    agent = fs.agent(name, **fixed, **best)
    return np.median([cost(agent, seed, math.inf) for seed in reported]), best


def table(title, rows, schemes=SCHEMES, digits=0):
    """``rows`` gives, for each label, a function from ``opposition=`` to what ``tuned`` gives."""
    print(f"\n{title}\n\n| | {' | '.join(schemes)} |\n{'|---' * (len(schemes) + 1)}|")
    choices = []
    for label, measure in rows.items():
        figures, chosen = zip(*(measure(opposition=scheme) for scheme in schemes), strict=True)
        cells = [f"{x:,.{digits}f}" if x < math.inf else "never" for x in figures]
        for k, figure in enumerate(figures[1:], start=1):
            gain = figures[0] / figure
            if 0 < gain < math.inf and not digits:
                cells[k] += f" ({gain:,.{1 if gain < 100 else 0}f}x)"
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
        choices += [f"{label}, {s}: {c}" for s, c in zip(schemes, chosen, strict=True)]
    print("", *choices, sep="\n")


def grid(side=30):
    env, shortest = fs.envs.Grid(side), 2 * (side - 1)

    def optimal(run):
        return run.evaluate(1, max_steps=shortest + 1).mean_length == shortest

    def cost(agent, seed, bar):
        return steps_until(optimal, env, agent, seed, min(bar, 1_000_000))

    alphas = {"alpha": (0.7, 1.0, 0.9, 0.5, 0.3, 0.1)}
    rows = {name: partial(tuned, cost, name, alphas) for name in LEARNERS}
    table(f"Real steps to an optimal greedy path on the {side}x{side} grid", rows)


def reservoir():
    env = fs.envs.Reservoir()
    least = fs.average_reward(env, fs.solve(env, gamma=0.999999))

    def over_optimum(run):
        values = np.where(env.forbidden, -np.inf, run.parameters[0].reshape(env.forbidden.shape))
        return fs.average_reward(env, values.argmax(axis=1)) / least

    def after_50_years(agent, seed, bar):
        return over_optimum(fs.train(env, agent, steps=50 * 12, seed=seed))

    def years_needed(agent, seed, bar):
        most = 12 * min(bar, 2_000 if agent.opposition and agent.opposition.pairs == "all" else 3e5)
        return steps_until(close, env, agent, seed, most, first=120, growth=1.25) / 12

    def close(run):
        return over_optimum(run) <= 1.1

    # A low initial value keeps a learner off the releases that it has never tried.
    choices = {"alpha": (0.1, 0.3, 0.6, 1.0), "epsilon": (0.5, 0.1), "initial": (0.0, -1.0)}
    rows = {name: partial(tuned, after_50_years, name, choices, gamma=0.95) for name in LEARNERS}
    table("Cost over the optimum after 50 years", rows, digits=2)
    falling = [Harmonic(0.5, 12 * years) for years in (3_000, 300)]
    choices = {"alpha": (*falling, 0.1, 0.4), "epsilon": (1.0, 0.3)}
    rows = {"q-learning": partial(tuned, years_needed, "q-learning", choices, gamma=0.95)}
    table("Years of inflow to come within 10% of the optimum", rows)


def black_box():
    """On both tasks the outcomes are learned from the steps seen."""
    taxi, car = fs.envs.ToyText("Taxi-v4"), fs.envs.MountainCar()

    def delivers(run):
        return fs.policy_value(taxi, run, gamma=1, steps=200).start_value >= 7.5

    def climbs(run):
        return run.evaluate(20).mean >= -130

    def on_taxi(agent, seed, bar):
        return steps_until(delivers, "Taxi-v4", agent, seed, min(bar, 2e5), first=2000, growth=1.1)

    def on_car(agent, seed, bar):
        return steps_until(climbs, car, agent, seed, min(bar, 1e6), first=2000, growth=1.1)

    def learned(cost, name, alphas, opposition):
        outcomes = {} if opposition == "none" else {"outcomes": "learned"}
        return tuned(cost, name, {"alpha": alphas}, opposition=opposition, **outcomes)

    rows = {
        "Taxi-v4 to 7.5, q-learning": partial(learned, on_taxi, "q-learning", (1.0, 0.7)),
        "Mountain car to -130, q-learning": partial(learned, on_car, "q-learning", (0.5, 1, 0.2)),
    }
    table("Real steps with learned outcomes", rows, ("none", "type-1", "random", "all"))


def mirror():
    def falls(agent, seed, bar):
        run = fs.train(
            "fewstep/InvertedPendulum-v0",
            agent,
            episodes=min(bar, 300) // 1,
            callback=lambda run: not run.session.episodes(last=1)[0, 2],
            seed=seed,
        )
        return len(run.episodes) if run.stopped_by == "callback" else math.inf

    rows = {"ac-rlstd": partial(tuned, falls, "ac-rlstd", {"beta": (7, 3.5, 14)}, range(100))}
    title = "Episodes to the first 1,000-step balance of the noisy pendulum (100 seeds)"
    table(title, rows, ("none", "mirror", "random", "all"))


if __name__ == "__main__":
    parts = {"grid": grid, "reservoir": reservoir, "black-box": black_box, "mirror": mirror}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    with threadpool_limits(1):
        for chosen in parser.parse_args().parts or parts:
            parts[chosen]()
