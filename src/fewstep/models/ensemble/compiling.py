"""How the learner's functions are compiled and optimised."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import jax
import numpy as np
import optax
from platformdirs import user_cache_dir

from fewstep.core.arrays import Array

CHUNK = 25
"""Updates in each compiled call. Their batches are drawn beforehand, so no shape ever changes."""

_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_multi_thread_eigen": False}
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99, eps=1e-10))


@contextmanager
def on_one_core() -> Iterator[None]:
    """Compute on the CPU in single precision, whatever the user's own JAX code has asked for."""
    with jax.default_device(_processor()), jax.enable_x64(False):
        yield


@functools.cache
def _processor() -> Any:
    """Start JAX, unless the user has. More threads would only wait for matrices this small."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        configure: Callable[[str, Any], None] = jax.config.update
        configure("jax_compilation_cache_dir", user_cache_dir("fewstep"))
        configure("jax_persistent_cache_min_compile_time_secs", 0.2)
    chosen = "PJRT_NPROC" in os.environ
    os.environ.setdefault("PJRT_NPROC", "1")
    try:
        return jax.devices("cpu")[0]
    finally:
        if not chosen:
            del os.environ["PJRT_NPROC"]


def compiled[F: Callable[..., Any]](*static: str) -> Callable[[F], F]:
    def jitted(function: F) -> F:
        return cast(F, jax.jit(function, static_argnames=static, compiler_options=_OPTIONS))

    return jitted


class Moments(NamedTuple):
    """Adam's state, with the leaves of the parameters in a row."""

    updates: Array
    means: tuple[Array, ...]
    squares: tuple[Array, ...]


def new_moments(parameters: Any) -> Moments:
    zeros = tuple(np.zeros_like(leaf) for leaf in jax.tree.leaves(parameters))
    return Moments(np.zeros((), np.int32), zeros, zeros)


def descend[Tree](
    parameters: Tree, gradient: Tree, moments: Moments, rate: Array, decay: Array
) -> tuple[Tree, Moments]:
    """One step of AdamW (Loshchilov and Hutter, 2019)."""
    state = optax.EmptyState(), optax.ScaleByAdamState(*moments)
    steps, (_, adam) = _ADAM.update(tuple(jax.tree.leaves(gradient)), state)
    steps = jax.tree.unflatten(jax.tree.structure(parameters), steps)
    moved = jax.tree.map(lambda p, step: p - rate * (step + decay * p), parameters, steps)
    return moved, Moments(*adam)


def falling_rates(rate: float, updates: float) -> Array:
    """Learning rates by chunk and update. They fall, so that each refit ends settled."""
    chunks = max(round(updates / CHUNK), 1)
    return np.linspace(rate, rate / 10, chunks * CHUNK, dtype=np.float32).reshape(chunks, CHUNK)
