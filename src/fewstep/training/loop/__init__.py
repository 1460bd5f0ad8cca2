"""The one training loop, what it changes, and the ways to drive and to stop it."""
