"""Learning on a plant that is in service: a baseline, limits, a deadline and automatic saves."""
