"""What `curiosity` does for `ac-rlstd` on tables: the greedy policy's exact return over 100 steps.

python benchmarks/curiosity.py
"""

import numpy as np

import fewstep as fs

SEEDS, STEPS, HORIZON = range(1000, 1010), 20_000, 100
TASKS = {
    "CliffWalking-v1": fs.envs.ToyText("CliffWalking-v1"),
    "FrozenLake-v1": fs.envs.ToyText("FrozenLake-v1"),
    "Windy grid": fs.envs.Grid.windy(),
    "7×7 grid, slip 0.2": fs.envs.Grid(size=7, slip=0.2),
}


def score(env, curiosity, seed):
    agent = fs.agent("ac-rlstd", curiosity=curiosity)
    run = fs.train(env, agent, steps=STEPS, seed=seed, progress=False)
    actions = [run.policy(state) for state in range(env.states)]
    return fs.policy_value(env, actions, 1, steps=HORIZON).start_value


if __name__ == "__main__":
    print("| Task | Optimum | Default: median, worst | `curiosity=0` |\n|---|---|---|---|")
    for name, env in TASKS.items():
        cells = [name, f"{fs.solve(env, gamma=1, steps=HORIZON).start_value:.3g}"]
        for curiosity in (None, 0.0):
            scores = [score(env, curiosity, seed) for seed in SEEDS]
            cells.append(f"{np.median(scores):.3g}, {min(scores):.3g}")
        print(f"| {' | '.join(cells)} |", flush=True)
