"""One period's water balance of a reservoir."""

from fewstep.core.jit import jitable


@jitable
def water_balance(
    storage: float, inflow: float, decision: float, capacity: float, dead: float, evaporation: float
) -> tuple[float, float, float, float]:
    """Return the next storage, the release, the spill and what evaporated.

    Evaporation comes first and may draw below ``dead`` storage; the release may not. Whatever is
    then above ``capacity`` spills. The four results always add up to ``storage + inflow``: if a
    negative inflow takes more than there is, the part not taken shows as negative evaporation.

    >>> water_balance(90.0, 40.0, decision=20.0, capacity=100.0, dead=0.0, evaporation=1.0)
    (100.0, 20.0, 9.0, 1.0)
    """
    evaporated = min(evaporation, storage + inflow)
    water = storage + inflow - evaporated
    release = max(min(decision, water - dead), 0.0)
    next_storage = min(water - release, capacity)
    return next_storage, release, water - release - next_storage, evaporated
