"""A costly tunnel that takes a month, into a small lake that fills in winter and runs dry after."""

import numpy as np
import pytest

from fewstep.agents.water_values import WaterValues
from fewstep.reservoir.network.accounts import accounts
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.rules import fit_learned, fit_priorities, follow
from fewstep.reservoir.network.simulator import full, months_of
from fewstep.reservoir.simulator import part_of

LEARNER = WaterValues(sweeps=3, states=40, memory=6, ridge=3)


@pytest.mark.parametrize("method", ["sop", "learned"])
def test_water_is_sent_ahead_of_need_but_not_into_a_spilling_lake(network_of, method):
    network = network_of(
        reservoirs={
            "big": {"capacity": 500, "inflow": "p"},
            "small": {"capacity": 30, "inflow": "q"},
        },
        links=[{"from": "big", "to": "small", "max_flow": 12, "cost": 0.1, "delay": 1}],
        demands={"town": {"at": "small", "demand": 10, "shortage_cost": 1}},
    )
    period, rng = np.arange(120) % 12, np.random.default_rng(0)
    inflow = np.column_stack([50 + 0 * period, 40 * (period < 6)]) * rng.uniform(0.9, 1.1, (120, 2))
    months = months_of(network, period, inflow)
    operator = Operator(network, LEARNER.model(inflow, 0, 12), inflow_known=True)
    rule = (
        fit_priorities(operator, months) if method == "sop" else fit_learned(operator, LEARNER, 0)
    )
    found = accounts(network, part_of(months, 12), follow(rule, months, 12, full(network, 0)))
    # Six dry months need 60, and the lake holds 30.
    assert found["link", "big to small"]["flow"].sum() / 9 == pytest.approx(30, rel=0.25)
    assert found["demand", "town"]["deficit"].mean() < 0.02
