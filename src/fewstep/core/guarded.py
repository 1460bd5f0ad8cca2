"""A guarded policy at work beside its baseline. Exports hold this code, so it is NumPy only."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewstep.core.guard import Guard, within
from fewstep.core.history import History, finite_numbers


class Baseline:
    """The user's controller, answering in flat numbers. It need not have a reset or a track."""

    def __init__(self, control: Any, guard: Guard, numbers_of: Callable[[Any], Any]) -> None:
        if isinstance(control, type):
            raise ValueError(f"baseline is a class. Give an instance, as {control.__name__}().")
        self._control, self._bounds, self._numbers_of = control, guard.bounds, numbers_of

    def reset(self) -> None:
        if hasattr(self._control, "reset"):
            self._control.reset()

    def __call__(self, observation: Any, applied: Any = None) -> list[float]:
        """``applied`` is what the plant got at the step before."""
        if applied is not None and hasattr(self._control, "track"):
            self._control.track(applied)
        action = self._numbers_of(self._control(observation))
        numbers = finite_numbers(action, len(self._bounds[0]), "baseline's action")
        return list(map(within, numbers, *self._bounds))


class GuardedController:
    """Call it once a step, and reset it after any break.

    ``policy`` is a ``runtime.Policy`` that has a guard.
    """

    def __init__(self, policy: Any, baseline: Any) -> None:
        if (baseline is None) != (policy.guard.baseline == "none"):
            wanted = "needs it: controller(baseline)" if baseline is None else "takes none"
            which = "a" if baseline is None else "no"
            raise ValueError(f"This policy was trained with {which} baseline, so it {wanted}.")
        self._policy, self._guard = policy, policy.guard
        self._history: History | None = policy.history
        self._baseline = None
        if baseline is not None:
            self._baseline = Baseline(baseline, self._guard, policy.action_numbers)
        self._last: tuple[Any, Any, Any] | None = None
        self._is_reset = False

    def reset(self) -> None:
        self._last, self._is_reset = None, True
        if self._baseline is not None:
            self._baseline.reset()

    @property
    def exact(self) -> Any:
        """The latest action, before it was rounded to the precision of its space."""
        return self._last and self._last[2]

    def __call__(self, observation: Any, mask: Any = None, *, applied: Any = None) -> Any:
        """The action. If the plant got another one at the step before, say what was ``applied``."""
        policy, guard, history = self._policy, self._guard, self._history
        readings = policy.readings(observation).tolist()
        if not self._is_reset:
            self.reset()
        memory, earlier, previous = self._last or (None, None, None)
        if applied is not None:
            previous = finite_numbers(policy.action_numbers(applied), len(guard.whole), "action")
        if history is None:
            memory = []
        elif memory is None:
            memory = history.first(readings, previous).tolist()
        else:
            memory = history.stepped(memory, earlier, previous)
        own = None
        if self._baseline is not None:
            own = self._baseline(observation, None if previous is None else policy.formed(previous))
        proposal = policy.choose(np.array(state := readings + memory), mask).tolist()
        action = guard.allowed(guard.wanted(state, proposal, own), previous)
        self._last = memory, readings, action
        return policy.formed(action)
