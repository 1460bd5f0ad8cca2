"""The methods. Each iteration is one greedy sweep, and they differ in what follows it."""

import itertools
from collections.abc import Callable, Iterator

from fewstep.planning.iteration import Iteration

Method = Callable[[Iteration], Iterator[None]]
"""It yields whenever it wants the next greedy sweep."""

_MODIFIED_SWEEPS = 20
_EVALUATION_COST = 30  # An exact evaluation takes about as long as this many rounds in place.


def value_iteration(iteration: Iteration) -> Iterator[None]:
    return itertools.repeat(None)


def policy_iteration(iteration: Iteration) -> Iterator[None]:
    while True:
        iteration.evaluate()
        yield


def modified_policy_iteration(iteration: Iteration) -> Iterator[None]:
    while True:
        iteration.follow(_MODIFIED_SWEEPS)
        yield


def adaptive(iteration: Iteration) -> Iterator[None]:
    """Modified policy iteration with the cheapest kind of evaluation that makes headway."""
    yield from _while_mixing(iteration)
    patience = 4
    while True:
        yield from _while_spreading(iteration, patience)
        before = iteration.residual
        iteration.evaluate()
        yield
        patience = 1 if iteration.residual < before / 10 else 2 * patience


def _while_mixing(iteration: Iteration) -> Iterator[None]:
    """Where states soon forget their start, values rise together and the bounds close quickly.

    Sweeping in place would spoil that.
    """
    first, (shift, residual) = iteration.residual, iteration.follow(3)
    if abs(shift) <= 0.6 * residual * iteration.criterion.horizon:  # At 0.5, some are not rising.
        return
    yield
    while True:
        before = iteration.residual
        enough = max(before * min(0.3, 3 * before / first), iteration.wanted)
        if iteration.follow(_MODIFIED_SWEEPS, enough)[1] > max(enough, before / 2):
            return
        yield


def _while_spreading(iteration: Iteration, patience: int) -> Iterator[None]:
    """Sweep in place, mostly the way that pays, until ``patience`` rounds have been too slow."""
    while patience > 0:
        before = iteration.residual
        forward, backward = iteration.spread(False, 1), iteration.spread(True, 1)
        iteration.spread(backward > forward, 8)
        yield
        pace = min(iteration.residual / before, 1.0) if before else 1.0
        patience -= iteration.residual * pace**_EVALUATION_COST > iteration.wanted


METHODS: dict[str, Method] = {
    "auto": adaptive,
    "value-iteration": value_iteration,
    "policy-iteration": policy_iteration,
    "modified-policy-iteration": modified_policy_iteration,
}
