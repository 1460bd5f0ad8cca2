"""Incremental actor-critics: one learner, made of a critic, an actor and a trace."""
