import numpy as np
import pytest

from fewstep.reservoir import Objective
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.layout import Layout
from fewstep.reservoir.network.month import TRANCHES, Expected
from fewstep.reservoir.network.simulator import months_of, simulate, valued
from fewstep.reservoir.network.topology import check_topology


@pytest.fixture(scope="session")
def network_of():
    def build(objective=None, **parts):
        check_topology(layout := Layout(**parts))
        return Network(layout, Objective(**objective or {"supply": 1}), "Mm3")

    return build


@pytest.fixture(scope="session")
def operate():
    """Run months from January, with stored water worth ``values``, and nothing by default."""

    def run(network, inflow, stored, expected=None, values=0.0):
        inflow = np.array(inflow, float).reshape(len(inflow), -1)
        months = months_of(network, np.arange(len(inflow)) % 12, inflow)
        curves = valued(
            network, np.linspace(0, 1, 21), values + np.zeros((1, len(network.spans), 1))
        )
        if expected is not None:
            sure = np.reshape(expected, inflow.shape) @ network.feeds
            expected = Expected(
                sure, *np.zeros((2, len(sure), len(network.fed_junctions), TRANCHES))
            )
        return months, simulate(network, months, curves, np.array(stored, float), expected)

    return run
