"""Learning a policy from a log of transitions, and judging how far to trust it."""
