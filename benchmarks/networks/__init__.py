"""The systems and the rivals of ``reservoir_networks.py``."""
