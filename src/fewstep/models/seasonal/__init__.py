"""A seasonal inflow, or any disturbance that no action changes, and the system that it drives.

Notation, here and in ``planning.seasonal``: m is the season, s the controlled state, a the action,
q a disturbance, and u the running average of past disturbances. The *context* (q, u) is the last
disturbance and the average that includes it. A model's state is a row (m, u, q, *s).
"""
