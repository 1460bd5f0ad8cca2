"""Networks of reservoirs, in which a month is one least-cost flow problem.

``layout`` is what the user writes, and ``topology`` checks how it joins up. ``graph`` turns it into
arcs, ``month`` solves a month and settles each reservoir by the dam's own water balance, and
``accounts`` scores a run. A rule only says what stored water is worth: see ``rules`` and ``plans``.

A *place* is a reservoir or a junction, and a *site* is a column of the inflow record. A *store* is
a reservoir, or a month's stretch of a delayed link. A *curve* gives the marginal value of the water
in one store, or in a *pool* of several.
"""
