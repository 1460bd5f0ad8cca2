"""What every method shares: greedy sweeps until the error bound meets the tolerance."""

from collections.abc import Callable, Iterator

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import ConvergenceError
from fewstep.planning.criteria import Criterion
from fewstep.planning.following import Follower
from fewstep.planning.linear import ROUNDING
from fewstep.planning.mdp import MDP, sweep

_RELATIVE_TOLERANCE, _LOOSEST = 1e-10, 1e-3
_CONFIRM_EVERY = 1_000


class Iteration:
    """Values on their way up to the optimum, with the policy that is greedy for them."""

    def __init__(
        self, criterion: Criterion, tolerance: float | None, guess: Floats | None = None
    ) -> None:
        self.criterion, self.mdp, self.gamma = criterion, criterion.mdp, criterion.gamma
        self.values = criterion.pessimistic_values() if guess is None else np.array(guess, float)
        self.policy = np.zeros(self.mdp.states, np.uint32)
        self.count, self.residual, self.wanted = 0, np.inf, 0.0
        self._tolerance, self._spare = tolerance, np.empty_like(self.values)
        self._follower = Follower(self.mdp)
        self._sweeps: dict[int, Callable[..., tuple[float, float]]] = {}

    def run(self, method: Iterator[None], max_iterations: int) -> float:
        """Iterate until the tolerance is met, and return the error bound."""
        criterion = self.criterion
        while True:
            self.count += 1
            shift, self.residual = self._sweep_all_at_once(self.mdp)
            scale = max(abs(self.values.min() + shift), abs(self.values.max() + shift))
            if not scale < np.inf:
                raise ConvergenceError("The values overflow. Scale the rewards down.")
            # Confirming now and then also exposes values that would rise for ever.
            if self._is_close(scale) or self.count % _CONFIRM_EVERY == 0:
                criterion.confirm(self.values, self.policy)
                if self._is_close(scale):
                    self.values += shift
                    return self._vetted_bound(scale)
            if self.count >= max_iterations:
                raise ConvergenceError(
                    f"After {self.count:,} iterations the values may still be off by "
                    f"{self.residual * criterion.horizon:.3g}. Raise max_iterations or tolerance."
                )
            next(method)

    def evaluate(self) -> None:
        self.values = self.criterion.evaluate(self.values, self.policy)

    def follow(self, sweeps: int, until: float = 0.0) -> tuple[float, float]:
        """Sweep under the policy, stopping early at a residual of ``until``."""
        chain = self._follower.chain(self.policy)
        for _ in range(sweeps):
            shift, residual = self._sweep_all_at_once(chain)
            if residual <= until:
                break
        return shift, residual

    def spread(self, backward: bool, sweeps: int) -> float:
        """Sweep in place, greedily and then under the policy. Return how far the values rose.

        In place, news crosses the whole task in one sweep if it travels the way the sweep does.
        """
        before = self.values.sum()
        self._sweep(self.mdp, self.values, backward)
        chain = self._follower.chain(self.policy)
        for _ in range(sweeps):
            self._sweep(chain, self.values, backward)
        return float(self.values.sum() - before)

    def _sweep_all_at_once(self, mdp: MDP) -> tuple[float, float]:
        changes = self._sweep(mdp, self._spare, backward=False)
        self.values, self._spare = self._spare, self.values
        return self.criterion.centre(*changes)

    def _sweep(self, mdp: MDP, into: Floats, backward: bool) -> tuple[float, float]:
        arguments = mdp, self.gamma, self.values, into, self.policy, backward
        if id(mdp) not in self._sweeps:  # Looking a kernel up costs as much as a small sweep.
            self._sweeps[id(mdp)] = sweep.entry(*arguments)
        return self._sweeps[id(mdp)](*arguments)

    def _is_close(self, scale: float) -> bool:
        tolerance = self._tolerance or _RELATIVE_TOLERANCE * scale
        noise = ROUNDING * scale
        self.wanted = max(tolerance / self.criterion.horizon - noise, 2 * noise)
        return self.residual <= self.wanted

    def _vetted_bound(self, scale: float) -> float:
        bound = float((self.residual + ROUNDING * scale) * self.criterion.horizon)
        if bound > (self._tolerance or _LOOSEST * scale):
            raise ConvergenceError(
                f"With values as large as {scale:.3g}, rounding alone may leave an error of "
                f"{bound:.3g}. Raise tolerance, or lower gamma."
            )
        return bound
