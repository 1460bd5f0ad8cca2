"""A model of continuous dynamics as an ensemble of neural networks.

``samples``, ``settings`` and ``potential`` need only NumPy. The other modules import JAX.
"""
