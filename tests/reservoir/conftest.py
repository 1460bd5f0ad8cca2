import pytest

from fewstep.reservoir.evidence import stress
from fewstep.reservoir.rules import learned


@pytest.fixture(scope="session", autouse=True)
def shorter_synthetic_records():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stress.synthetic_years, "__defaults__", (300,))
        patch.setattr(learned, "_TUNING_YEARS", 200)
        yield
