"""TD control: one learner, made of a target, a trace and an update."""
