"""Improving a policy by the gradient of its return through a model.

``policy`` needs only NumPy. The other modules import JAX.
"""
