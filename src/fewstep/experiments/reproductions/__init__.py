"""The two papers' experiments as ordinary studies, and their claims as checks on the results."""
