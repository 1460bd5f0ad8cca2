"""Three reservoirs share a city and a river target, as on the Delaware.

Every use and every storage has its own priority, so each month has one answer.
"""

# Capacity, the tunnel's limit, and the priority of stored water.
LAKES = {"a": (95_700, 15_000, 3.0), "b": (140_200, 20_000, 2.0), "c": (34_900, 15_000, 1.0)}
CITY, RIVER = (24_000, 100.0), (34_000, 50.0)
