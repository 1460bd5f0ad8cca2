"""Stochastic dynamic programming round a cycle of seasons, in ``models.seasonal``'s notation."""
