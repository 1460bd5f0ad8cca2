"""Multilayer perceptrons, written so that they run on NumPy's arrays and on JAX's alike."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Array


class Layer(NamedTuple):
    weights: Array
    bias: Array


type Network = tuple[Layer, ...]


def new_network(
    sizes: Sequence[int], rng: np.random.Generator, members: int | None = None
) -> Network:
    """A network whose outputs start near zero, or an ensemble of them along a leading axis."""
    stack = () if members is None else (members,)
    gains = [1.0] * (len(sizes) - 2) + [0.05]
    return tuple(
        Layer(
            rng.normal(0, gain / inputs**0.5, (*stack, inputs, outputs)).astype(np.float32),
            np.zeros((members, 1, outputs) if members else outputs, np.float32),
        )
        for gain, (inputs, outputs) in zip(gains, pairwise(sizes), strict=True)
    )


def features(network: Network, inputs: Array, *, normalised: bool = False) -> Array:
    """The last hidden layer. Normalising (Zhang and Sennrich, 2019) steadies bootstrapping."""
    xp = inputs.__array_namespace__()
    for weights, bias in network[:-1]:
        inputs = inputs @ weights + bias
        if normalised:
            inputs = inputs * (1 / xp.sqrt((inputs * inputs).mean(axis=-1, keepdims=True) + 0.01))
        inputs = _silu(inputs)
    return inputs


def forward(network: Network, inputs: Array, *, normalised: bool = False) -> Array:
    weights, bias = network[-1]
    return features(network, inputs, normalised=normalised) @ weights + bias


def residual_forward(network: Network, inputs: Array) -> Array:
    """A linear embedding, to which each hidden layer adds (He et al., 2016).

    What is nearly linear then stays so, and a fit carries further beyond its data.
    """
    embedding, *blocks, last = network
    hidden = inputs @ embedding.weights + embedding.bias
    for weights, bias in blocks:
        hidden = hidden + _silu(hidden @ weights + bias)
    return hidden @ last.weights + last.bias


def _silu(inputs: Array) -> Array:
    half = inputs / 2
    return half + half * inputs.__array_namespace__().tanh(half)
