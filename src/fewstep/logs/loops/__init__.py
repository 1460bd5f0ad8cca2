"""Logs of control loops, in which a policy is judged by replaying what happened to the plant.

``models.loops`` has the replay and its notation.
"""
