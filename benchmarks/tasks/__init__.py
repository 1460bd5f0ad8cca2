"""The tasks on which sample_efficiency.py measures the default agent."""
