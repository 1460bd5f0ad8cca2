"""d3rlpy's TD3+BC and IQL on logs of control loops, judged as `plant_logs.py` judges fit.

    python benchmarks/peers/d3rlpy_baseline.py {td3+bc,iql} PLANT CASE [--seed 100] [--updates 2500]

It needs d3rlpy, and not fewstep. The settings are d3rlpy's, with every signal scaled. The true
return is printed five times along the way, which is more than a user could know.

The logs to compare on, chosen before either side was run, are those of the reactor with "sluggish,
dither", the conveyor with "sluggish, dither, drift" and the column with "sluggish, dither, cost on
moves".
"""

import argparse
import sys
import time
from pathlib import Path

import d3rlpy
import numpy as np
import torch
from d3rlpy import preprocessing

sys.path.insert(0, str(Path(__file__).parents[1]))
from control_loops import CASES, PLANTS, logged, truth

METHODS = {"td3+bc": d3rlpy.algos.TD3PlusBCConfig, "iql": d3rlpy.algos.IQLConfig}
CHECKS = 5


def learn(method, plant, case, seed, updates):
    log, moments = logged(plant, case, seed)
    readings, actions, costs = (
        log.filter(like=name).to_numpy(np.float32) for name in ("reading", "action", "cost")
    )
    never, last = np.zeros(len(log)), np.arange(len(log)) == len(log) - 1
    data = d3rlpy.dataset.MDPDataset(readings, actions, -costs, never, timeouts=1.0 * last)
    d3rlpy.seed(seed)
    learner = METHODS[method](
        observation_scaler=preprocessing.StandardObservationScaler(),
        action_scaler=preprocessing.MinMaxActionScaler(),
        reward_scaler=preprocessing.StandardRewardScaler(),
    ).create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    seconds, started = 0.0, time.process_time()
    for check, _ in learner.fitter(data, updates, updates // CHECKS, **quiet):
        seconds += time.process_time() - started
        true = truth(moments, lambda seen: learner.predict(seen.astype(np.float32)))
        print(f"{method}, {check * updates // CHECKS} updates, {seconds:.1f} s: {true:.3g}")
        started = time.process_time()
    print(f"The logged controller: {truth(moments):.3g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("plant", choices=PLANTS)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--updates", type=int, default=2500)
    torch.set_num_threads(1)
    learn(**vars(parser.parse_args()))
