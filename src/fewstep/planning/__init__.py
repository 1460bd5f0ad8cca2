"""Finding a policy in a model: exactly for a finite one, and by rollouts for any other."""
