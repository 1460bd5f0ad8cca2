"""Minimum flows: those that can never be met, and the months in which the others were not."""

import numpy as np

from fewstep.core.arrays import Flags
from fewstep.core.errors import SettingError
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.month import Run
from fewstep.reservoir.network.simulator import aiming_at, full, months_of, simulate
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import part_of

_YEARS = 10
_ROUNDING = 1e-6


def check_minimums(network: Network, training: Months) -> None:
    """Refuse a minimum that fails though every month is the wettest known, and water is saved."""
    for name, works in network.works.items():
        if (works.minimum > (1 + _ROUNDING) * works.outlet_limits.max(axis=1)).any():
            raise SettingError(f"The minimum_flow of '{name}' is above its max_release.")
    season, period = SEASON_OF_PERIOD[training.period], np.arange(_YEARS * SEASONS) % SEASONS
    wettest = np.array([training.inflow[season == m].max(axis=0) for m in range(SEASONS)])
    months, top = months_of(network, period, wettest[period]), full(network, 0)
    # Delayed links keep flowing, since no rule can look ahead to a minimum at their far end.
    targets = np.append(
        network.graph.works.capacity, list(network.stores.values())[len(network.works) :]
    )
    run = simulate(network, months, aiming_at(network, targets[None]), top)
    last_year = Run(*(column[-SEASONS:] for column in run))
    if missed := missed_minimums(network, part_of(months, -SEASONS), last_year):
        raise SettingError(
            f"Even in the wettest months on record, {' and '.join(missed)} cannot be met. Either "
            "too little water can get there, or it has nowhere to go."
        )


def missed_minimums(network: Network, months: Months, run: Run) -> dict[str, Flags]:
    """Return the months in which each minimum was missed, under a name for it, if there are any."""
    layout, arc_of = network.layout, network.wiring.arc_of
    needs = [
        (f"the minimum_flow of '{name}'", network.graph.outlets + i, works.minimum)
        for i, (name, works) in enumerate(network.works.items())
    ]
    for name, link in layout.named_links.items():
        what = f"the min_flow of the link from '{link.from_}' to '{link.to}'"
        needs.append((what, arc_of["link", name], network.limits(name, link)[:, 0]))
    for name, supply in layout.named_supplies.items():
        what = f"the min_flow of the supplies to '{supply.to}'"
        needs.append((what, arc_of["supply", name], network.limits(name, supply)[:, 0]))
    missed: dict[str, Flags] = {}
    for what, arc, least in needs:
        if (short := run.flows[:, arc] < (1 - _ROUNDING) * least[months.period]).any():
            missed[what] = short | missed.get(what, False)
    return missed
