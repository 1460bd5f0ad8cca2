"""Improving a policy by the gradient of its return through a model.

``policy`` and ``novelty`` need only NumPy. The other modules import JAX.
"""
