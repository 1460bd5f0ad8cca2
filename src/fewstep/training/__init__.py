"""Runs: the one loop, the three ways to drive it, and saving."""
