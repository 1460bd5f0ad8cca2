"""Measure fewstep beside its peers, and print a Markdown table of figures against targets.

    python benchmarks/peers/environments.py jax mushroom quantecon
    python benchmarks/speed.py [NAME ...]

Everything runs on one core, in float64. A figure is the best of several runs, in CPU time, once
compiled; ours is a whole call to ``fs.train``, with its episodes recorded, or to ``fs.compare``.
"""

import argparse
import os
from functools import partial

from peers.environments import ONE_THREAD
from peers.timing import pin_to_one_core


def main():
    os.environ.update(ONE_THREAD)  # before NumPy starts its threads
    pin_to_one_core()
    from rows import interfaces, learners, reading, scaling, solver, table

    work = {
        "grid": learners.grid,
        "pendulum": learners.pendulum,
        "traces": scaling.traces,
        "tiles": learners.tiles,
        "ilstd": scaling.ilstd,
        "rlstd": scaling.rlstd,
        "opposition": learners.opposition,
        "bridge": interfaces.bridge,
        "solve": partial(solver.solver, 10_000),
        "solve-large": partial(solver.solver, 1_000_000),
        "reading": reading.logs,
        "startup": interfaces.startup,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(work)}")
    names = parser.parse_args().names
    if unknown := set(names) - set(work):
        parser.error(f"unknown name {unknown.pop()!r}; the choices are: {', '.join(work)}")
    print(table.HEADING)
    for name in names or work:
        for row in work[name]():
            print(row, flush=True)


if __name__ == "__main__":
    main()
