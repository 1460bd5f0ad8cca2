"""QuantEcon's fastest way to a policy within the tolerance. Arguments: grid or random, the states.

Up to 10,000 states it tries every method that could win. Past that, value and policy iteration lag
too far to wait for, and it takes the evaluation sweeps, k, that did best in a wider search.
"""

import json
import sys
from functools import partial

import numpy as np
from mdps import ACTIONS, GAMMA, MDPS, TOLERANCE, probe
from quantecon.markov import DiscreteDP
from timing import best_of, pin_to_one_core

_BEST_WHEN_LARGE = {"grid": (20,), "random": (4, 6)}  # Each k costs the grid 20 seconds.


def build(matrix, rewards):
    state, action = np.divmod(np.arange(rewards.size), ACTIONS)
    return DiscreteDP(rewards.ravel(), matrix, GAMMA, state, action)


def methods(kind, states):
    sweeps = _BEST_WHEN_LARGE[kind] if states > 10_000 else (2, 4, 6, 10, 20, 40)
    listed = [{"method": "mpi", "k": k} for k in sweeps]
    if states <= 10_000:
        listed.append({"method": "vi"})
    if states <= 10_000 and kind == "grid":  # A random matrix has dense factors.
        listed.append({"method": "pi", "max_iter": 250})
    return listed


def measure(kind, states):
    build(*MDPS[kind](100)).solve("mpi")  # compiles
    building, problem = best_of(3, partial(build, *MDPS[kind](states)))
    best = {"seconds": np.inf}
    for method in methods(kind, states):
        settings = {"epsilon": TOLERANCE, "max_iter": 100_000} | method
        seconds, result = best_of(7, partial(problem.solve, **settings), patience=3)
        if seconds < best["seconds"]:
            best = {"seconds": seconds, **method, "values": probe(result.v)}
    return best | {"building": building}


if __name__ == "__main__":
    pin_to_one_core()
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
