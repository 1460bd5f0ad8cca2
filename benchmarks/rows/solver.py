"""``fs.solve`` beside QuantEcon, from the same sparse matrix to the same tolerance."""

from functools import partial

import numpy as np
from peers.environments import AbsentError, ask
from peers.mdps import GAMMA, MDPS, TOLERANCE, probe
from peers.timing import best_of

import fewstep as fs
from rows.table import DifferentWorkError, at_least, skipped

TITLES = {"grid": "slippery grid", "random": "random MDP"}


def solver(states):
    fs.solve(fs.envs.Finite(*MDPS["grid"](900)))
    for kind, title in TITLES.items():
        work = f"`fs.solve`, {title}, {states:,} states"
        try:
            theirs = ask("quantecon", kind, states)
        except AbsentError as reason:
            yield skipped(work, reason)
            continue
        building, env = best_of(7, partial(fs.envs.Finite, *MDPS[kind](states)), patience=1.5)
        solve = partial(fs.solve, env, GAMMA, tolerance=TOLERANCE)
        seconds, solution = best_of(7, solve, patience=3)
        if not np.allclose(probe(solution.values), theirs["values"], rtol=0, atol=2 * TOLERANCE):
            raise DifferentWorkError(f"fewstep and QuantEcon disagree on the {title}.")
        method = theirs["method"].upper() + (f", k={theirs['k']}" if "k" in theirs else "")
        for suffix, ours, rival in (
            ("", seconds, theirs["seconds"]),
            (", with set-up", seconds + building, theirs["seconds"] + theirs["building"]),
        ):
            beside = f"QuantEcon ({method}), {rival:.3g} s"
            yield at_least(2, rival / ours, work + suffix, f"{ours:.3g} s", beside)
