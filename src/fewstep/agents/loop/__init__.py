"""``auto`` on a control loop: a linear controller, tuned in replays of the run's own steps.

The model, the replay and the tuner are those with which ``fit`` treats a loop's log.
"""
