import pytest

from fewstep.reservoir.evidence import stress
from fewstep.reservoir.rules import hedging, learned


@pytest.fixture(scope="session", autouse=True)
def shorter_tuning():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stress.synthetic_years, "__defaults__", (300,))
        patch.setattr(learned, "_TUNING_YEARS", 200)
        patch.setattr(learned, "_TRIALS", 40)
        patch.setattr(hedging, "_GENERATIONS", 4)
        yield
