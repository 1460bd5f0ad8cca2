"""The methods. Each iteration is one greedy sweep, and they differ in what follows it."""

from collections.abc import Callable

import numpy as np

from fewstep.core.errors import ConvergenceError
from fewstep.planning.criteria import Criterion, room_for_chain
from fewstep.planning.linear import NO_POLICY, ROUNDING
from fewstep.planning.model import fix_policy, sweep

_RELATIVE_TOLERANCE = 1e-10
_MODIFIED_SWEEPS = 20


class Iteration:
    """Values on their way up to the optimum, with the policy that is greedy for them."""

    def __init__(self, criterion: Criterion, tolerance: float | None) -> None:
        self.criterion, self.model, self.gamma = criterion, criterion.model, criterion.gamma
        self.values = criterion.pessimistic_values()
        self.policy = np.zeros(self.model.states, np.uint32)
        self.count, self.residual, self.wanted = 0, np.inf, 0.0
        self._tolerance, self._spare = tolerance, np.empty_like(self.values)
        self._chain = room_for_chain(self.model)

    def run(self, method: Callable[["Iteration"], None], max_iterations: int) -> float:
        """Iterate until the tolerance is met, and return the error bound."""
        criterion = self.criterion
        while True:
            self.count += 1
            changes = sweep(self.model, self.gamma, self.values, self._spare, self.policy, False)
            self._swap()
            shift, self.residual = criterion.centre(*changes)
            scale = max(abs(self.values.min() + shift), abs(self.values.max() + shift))
            if not scale < np.inf:
                raise ConvergenceError("The values overflow. Scale the rewards down.")
            if self._is_close(scale):
                criterion.confirm(self.values, self.policy)
                if self._is_close(scale):
                    self.values += shift
                    return self._vetted_bound(scale)
            if self.count >= max_iterations:
                raise ConvergenceError(
                    f"After {self.count:,} iterations the values may still be off by "
                    f"{self.residual * criterion.horizon:.3g}. Raise max_iterations or tolerance."
                )
            method(self)

    def evaluate(self) -> None:
        self.values = self.criterion.evaluate(self.values, self.policy)

    def follow(self, sweeps: int, until: float = 0.0) -> float:
        """Sweep under the policy until the residual is down to ``until``, and return it."""
        fix_policy(self.model, self.policy, self._chain)
        for _ in range(sweeps):
            changes = sweep(self._chain, self.gamma, self.values, self._spare, NO_POLICY, False)
            self._swap()
            if (residual := self.criterion.centre(*changes)[1]) <= until:
                break
        return residual

    def spread(self, sweeps: int) -> None:
        """Sweep in place, both ways, so that news can cross the whole task in one pass."""
        values, gains = self.values, []
        for backward in (False, True):
            before = values.sum()
            sweep(self.model, self.gamma, values, values, self.policy, backward)
            gains.append(values.sum() - before)
        fix_policy(self.model, self.policy, self._chain)
        for done in range(sweeps):
            sweep(self._chain, self.gamma, values, values, NO_POLICY, done % 2 == 1)

    def _swap(self) -> None:
        self.values, self._spare = self._spare, self.values

    def _is_close(self, scale: float) -> bool:
        tolerance = self._tolerance or _RELATIVE_TOLERANCE * scale
        noise = ROUNDING * scale
        self.wanted = max(tolerance / self.criterion.horizon - noise, 2 * noise)
        return self.residual <= self.wanted

    def _vetted_bound(self, scale: float) -> float:
        bound = float((self.residual + ROUNDING * scale) * self.criterion.horizon)
        if self._tolerance is not None and bound > self._tolerance:
            raise ConvergenceError(
                f"With values as large as {scale:.3g}, rounding alone may leave an error of "
                f"{bound:.3g}. Raise tolerance."
            )
        return bound


def value_iteration(iteration: Iteration) -> None:
    """The greedy sweep is all there is."""


def policy_iteration(iteration: Iteration) -> None:
    iteration.evaluate()


def modified_policy_iteration(iteration: Iteration) -> None:
    iteration.follow(_MODIFIED_SWEEPS)


class Adaptive:
    """Modified policy iteration that moves to a stronger evaluation when progress is slow."""

    def __init__(self) -> None:
        self._mixes, self._previous, self._slow, self._patience = True, np.inf, 0, 8

    def __call__(self, iteration: Iteration) -> None:
        residual = iteration.residual
        if self._mixes:
            self._mixes = iteration.follow(5, iteration.wanted / 2) < residual / 2
            return
        self._slow += residual > self._previous / 2
        self._previous = residual
        if self._slow > self._patience:
            self._slow = 0
            iteration.evaluate()
        else:
            iteration.spread(10)


METHODS: dict[str, Callable[[], Callable[[Iteration], None]]] = {
    "auto": Adaptive,
    "value-iteration": lambda: value_iteration,
    "policy-iteration": lambda: policy_iteration,
    "modified-policy-iteration": lambda: modified_policy_iteration,
}
