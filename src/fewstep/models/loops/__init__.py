"""Logs of control loops, in which a policy is judged by replaying what happened to the plant.

Notation: y holds the readings, u the action, and m the history of both. The plant's model is

    y' = y + θ φ(y, m, u) + e.

Each logged step gives its own e, which holds all that the action did not cause: noise, loads that
nobody measured, and the moves of set points. With those e the logged actions give the log back
exactly, and another policy meets the very same disturbances (Buesing et al., 2019).
"""
