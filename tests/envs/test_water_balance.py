import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewstep.envs.water_balance import water_balance

volumes = st.floats(0, 200)


@given(st.floats(0, 100), st.floats(-200, 200), st.floats(-10, 200), st.floats(0, 100), volumes)
def test_water_is_conserved_and_limits_hold(storage, inflow, decision, dead, evaporation):
    after, release, spill, lost = water_balance(storage, inflow, decision, 100.0, dead, evaporation)
    assert after + release + spill + lost == pytest.approx(storage + inflow, abs=1e-9)
    assert 0 <= after <= 100
    assert 0 <= release <= max(decision, 0)
    assert spill == 0 or (spill > 0 and after == 100)
    assert release == 0 or after >= dead - 1e-9


def test_evaporation_draws_below_dead_storage_and_a_release_does_not():
    assert water_balance(12.0, 0.0, 5.0, 100.0, 10.0, 0.0) == (10, 2, 0, 0)
    assert water_balance(12.0, 0.0, 5.0, 100.0, 10.0, 3.0) == (9, 0, 0, 3)
