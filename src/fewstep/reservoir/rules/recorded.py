"""Recorded operations: the measured outflows, replayed in the simulator."""

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.reservoir.physics import Months
from fewstep.reservoir.simulator import Curves, Simulator


def replay_recorded(
    simulator: Simulator, months: Months, outflow: Floats, storage: float
) -> dict[str, Floats]:
    """Release what was released, but let no flood water go twice.

    The flood curve may spill water months before the real operators let it go. Replaying their
    release on top of that would drain the reservoir, so the part above the demand is cut by as
    much as the storage lies below where their releases alone would have left it.
    """
    works = simulator.with_any_cut().works
    unruled = Simulator(works._replace(flood_curve=np.full_like(works.flood_curve, works.capacity)))
    theirs = unruled.run(months, Curves.flat(outflow), storage)["storage"]
    supply = np.minimum(outflow, works.demand[months.period])
    storages = np.column_stack([theirs - (outflow - supply), theirs])
    curves = Curves(storages, np.column_stack([supply, outflow]))
    return Simulator(works).run(months, curves, storage)
