"""What is known when a month's releases are chosen, and what is expected of the month."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from fewstep.core.arrays import Floats, Ints
from fewstep.models.seasonal.sites import SiteInflows
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.month import TRANCHES, Expected
from fewstep.reservoir.network.topology import joins, reached
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS

_ERRORS = np.linspace(-2.75, 1.75, TRANCHES + 1)
_CHANCES = np.diff(ndtr([-np.inf, *(_ERRORS[:-1] + _ERRORS[1:]) / 2, np.inf]))


@dataclass(frozen=True)
class Operator:
    network: Network
    inflows: SiteInflows
    inflow_known: bool
    reliance: int | None = None
    """How many tranches to take as sure, for a rule that has no values to weigh their risk by."""

    def known(self, months: Months, start: int) -> Floats:
        """Return the model's state as releases are chosen, from month ``start`` (at least 1) on."""
        states = self.inflows.along(months.inflow, int(SEASON_OF_PERIOD[months.period[0]]))
        return states[start:] if self.inflow_known else states[start - 1 : -1]

    def seasons(self, states: Floats) -> Ints:
        """Return the seasons in which releases are chosen on these states."""
        return np.asarray((states[:, 0].astype(int) - self.inflow_known) % SEASONS)

    def likely(self, states: Floats) -> Floats:
        """Return each site's inflow in the month: as known, or else its median forecast."""
        return self.inflows.inflows(states) if self.inflow_known else self.inflows.median(states)

    def expected(self, states: Floats) -> Expected | None:
        """Return what to plan on, unless the inflow is known.

        A lake evens out the error in its forecast, but a junction cannot. There only the driest
        likely inflow is sure, and the rest comes in tranches, each at the cost of the shortage that
        relying on it risks. So a plan takes that risk only as far as stored water is dear.
        """
        if self.inflow_known:
            return None
        network, seasons = self.network, self.seasons(states)
        inflow, possible = (
            self.likely(states) @ network.feeds,
            self.inflows.quantiles(states, _ERRORS),
        )
        ends, costs = np.zeros((2, len(states), len(network.fed_junctions), TRANCHES))
        for j, place in enumerate(network.fed_junctions):
            levels = possible[:, network.feeds[:, place].argmax()]
            inflow[:, place] = levels[:, 0]
            ends[:, j] = np.cumsum(np.diff(levels) * (1 - _CHANCES.cumsum()[:-1]), axis=1)
            missing = (levels[:, :-1, None] + levels[:, 1:, None]) / 2 - levels[:, None]
            for season in np.unique(seasons):
                rows, (shortages, prices) = seasons == season, self._shortage_prices[j]
                piece = np.searchsorted(shortages[season, :-1], missing[rows])
                costs[rows, j] = (prices[season, piece] * (missing[rows] > 0)) @ _CHANCES
        if self.reliance is not None:
            ends, costs = np.minimum(ends, ends[:, :, self.reliance - 1, None]), 0 * costs
        return Expected(inflow, ends, costs)

    @cached_property
    def _shortage_prices(self) -> list[tuple[Floats, Floats]]:
        """The pieces of shortage, cheapest first, of the demands that each junction serves."""
        network, layout, tables = self.network, self.network.layout, []
        undammed = [join for join in joins(layout) if join[1] in layout.junctions]
        for place in network.fed_junctions:
            served = reached([list(layout.places)[place]], undammed)
            pieces = [network.gains[name] for name, it in layout.demands.items() if it.at in served]
            pieces.append((np.zeros((len(network.calendar.days), 1)),) * 2)
            widths = np.hstack([np.diff(ends, prepend=0) for ends, _ in pieces])
            prices = np.hstack([gains for _, gains in pieces])
            shortages = np.take_along_axis(widths, prices.argsort(), axis=1).cumsum(axis=1)
            tables.append((shortages, np.sort(prices)))
        return tables
