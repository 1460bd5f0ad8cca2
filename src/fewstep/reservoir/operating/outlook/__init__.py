"""The coming year from today's state, for a dam or a network."""
