"""Studies: many runs, their statistics and their report.

A *study* lists environments and agents. A *cell* is one environment with one agent, all settings
fixed. A *run* is a cell with a seed, and is scored at the *checkpoints* of the cell's protocol.

Nothing is imported here, so that a worker process loads neither pandas nor SciPy's statistics.
"""
