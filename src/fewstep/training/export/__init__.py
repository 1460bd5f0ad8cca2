"""Writing a policy as one Python module that needs only NumPy."""
