"""The values of a chain, V = r + gamma P V, to rounding error."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
lazy from scipy.sparse import eye_array
lazy from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from fewstep.core.arrays import Floats
from fewstep.core.errors import ConvergenceError
from fewstep.planning.mdp import MDP, sweep

ROUNDING = 16 * float(np.finfo(float).eps)
"""How far one backup may be off, relative to the largest value."""

NO_POLICY = np.zeros(0, np.uint32)

_ALWAYS_FACTORED = 500
_KRYLOV_STEPS = 100


def chain_values(chain: MDP, gamma: float, guess: Floats | None = None) -> Floats:
    """Krylov steps suit a chain that mixes fast, and factoring suits one that does not.

    The factors of a chain that mixes fast would be dense, so the steps come first.
    """
    if chain.states > _ALWAYS_FACTORED:
        values = np.zeros(chain.states) if guess is None else guess.copy()
        with np.errstate(all="ignore"):
            if _refine(chain, gamma, values):
                return values
    return _factor_and_solve(chain, gamma)


def _refine(chain: MDP, gamma: float, values: Floats) -> bool:
    """Correct ``values`` by BiCGSTAB on Gauss-Seidel sweeps, and say if they are now exact."""

    def backed_up(x: Floats, reward: Floats) -> Floats:
        result = np.empty(len(x))
        sweep(chain._replace(reward=reward), gamma, x, result, NO_POLICY, False)
        return result

    def swept_both_ways(reward: Floats) -> Floats:
        x = np.zeros(len(reward))
        for backward in (False, True):
            sweep(chain._replace(reward=reward), gamma, x, x, NO_POLICY, backward)
        return x

    shape, nothing = (chain.states, chain.states), np.zeros(chain.states)
    operator: Any = LinearOperator
    system = operator(shape, lambda x: x - backed_up(x, nothing), dtype=float)
    nearly_inverse = operator(shape, swept_both_ways, dtype=float)
    # BiCGSTAB breaks down on a sparse residual, so start it from a dense guess.
    nudge = np.random.default_rng(0).uniform(-1e-3, 1e-3, chain.states)
    previous = np.inf
    while True:
        residual = backed_up(values, chain.reward) - values
        size, floor = np.abs(residual).max(), ROUNDING / 2 * np.abs(values).max()
        if size <= floor or not size < previous / 100:
            return bool(size <= 2 * floor)
        previous, wanted = size, max(1e-8, 0.1 * floor / size)
        correction, _ = bicgstab(
            system, residual / size, nudge, rtol=wanted, maxiter=_KRYLOV_STEPS, M=nearly_inverse
        )
        values += size * correction


def _factor_and_solve(chain: MDP, gamma: float) -> Floats:

    system = (eye_array(chain.states) - gamma * chain.matrix).tocsc()
    try:
        factors = _interruptibly(lambda: splu(system))
    except RuntimeError as error:
        raise ConvergenceError(
            "Episodes last so long that their returns are lost in rounding. Lower gamma."
        ) from error
    values: Floats = factors.solve(chain.reward)
    values += factors.solve(chain.reward - system @ values)
    return values


def _interruptibly(work: Callable[[], Any]) -> Any:
    """Factoring never looks for Ctrl-C, so it runs in a thread that can be left to finish alone.

    Not a daemon: shutting Python down would free SuperLU's memory while it was still in use.
    """
    pool = ThreadPoolExecutor(1)
    outcome = pool.submit(work)
    pool.shutdown(wait=False)
    while not wait([outcome], timeout=0.1).done:
        pass
    return outcome.result()
