import pandas as pd
import pytest

from fewstep.agents import Replay
from fewstep.reservoir import Dam, Objective, Study, write_example
from fewstep.reservoir.physics import Months
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.seasons import periods_of
from fewstep.reservoir.simulator import Simulator, part_of
from fewstep.reservoir.works import build_works


@pytest.fixture(scope="session")
def simulator_of():
    def build(unit="Mm3", objective=None, depth=False, **dam):
        weights = Objective(**objective or {"supply": 1})
        return Simulator(build_works(Dam(**dam), weights, unit, depth))

    return build


@pytest.fixture(scope="session")
def months_of():
    def build(inflow, start="2001-01", evaporation=0.0):
        inflow = pd.Series(inflow, dtype=float).to_numpy(copy=True)
        dates = pd.period_range(start, periods=len(inflow), freq="M")
        return Months(periods_of(dates), inflow, 0 * inflow + evaporation)

    return build


@pytest.fixture(scope="session")
def training_of():
    def build(simulator, months, stop=None, inflow_known=False):
        return Training(simulator, part_of(months, 0, stop), inflow_known, Replay())

    return build


@pytest.fixture(scope="session")
def example_file(tmp_path_factory):
    return write_example(tmp_path_factory.mktemp("example"))


@pytest.fixture(scope="session")
def example(example_file):
    return Study.from_file(example_file).run()
