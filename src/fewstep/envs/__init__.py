"""Environments that run in the compiled loop."""
