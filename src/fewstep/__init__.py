"""Reinforcement learning when real steps are scarce."""
