"""What a demand's shortage costs: exactly for scoring, and in straight pieces for solving."""

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.reservoir.network.layout import Demand

_CROWDING = 1.5


def shortage_penalty(demand: Demand, wanted: Floats, deficit: Floats) -> Floats:
    """Return the penalty of ``deficit``, which is a share of the volume ``wanted``."""
    if table := demand.penalty:
        return demand.weight * np.interp(deficit, table.deficits, table.penalties)
    if tiers := demand.shortage_cost:
        totals = np.cumsum([0, *np.multiply(tiers.shares, tiers.costs)])
        return np.asarray(demand.weight * wanted * np.interp(deficit, corners(demand, 0), totals))
    return demand.weight * deficit**2


def corners(demand: Demand, pieces: int, least: float = 0.0) -> Floats:
    """Return the deficits between which the penalty is straight. A square gets ``pieces``.

    Its first reaches to the ``least`` cut, so that most cuts are no smaller.
    """
    if demand.penalty:
        return np.array(demand.penalty.deficits)
    if tiers := demand.shortage_cost:
        return np.asarray(np.cumsum([0, *tiers.shares]) / sum(tiers.shares))
    deficits = np.linspace(0, 1, pieces + 1) ** _CROWDING
    return np.union1d([0, least], deficits[deficits > least + 1e-6])


def delivery_gains(
    demand: Demand, wanted: Floats, pieces: int, least: float = 0.0
) -> tuple[Floats, Floats]:
    """Return, by period, where each piece of delivery ends and what a unit of it saves.

    >>> delivery_gains(Demand(at="town", demand=4), np.array([4.0]), pieces=1)
    (array([[4.]]), array([[0.25]]))
    """
    deficits, volumes = corners(demand, pieces, least)[::-1], wanted[:, None]
    slopes = np.diff(shortage_penalty(demand, volumes, deficits)) / np.diff(deficits)
    gains = slopes / np.where(volumes > 0, volumes, np.inf)
    return volumes * (1 - deficits[1:]), np.minimum.accumulate(gains, axis=1)
