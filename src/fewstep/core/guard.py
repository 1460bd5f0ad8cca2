"""What stands between a policy and a plant. Exports hold this code, so it is NumPy only."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.history import History, finite_numbers


class Guard(NamedTuple):
    """The action is the baseline's, plus a share of the correction that the policy proposes.

    Each field but the last is an array. A pair of rows holds the low ends and then the high ones.
    """

    bounds: Any  # of the action
    whole: Any
    max_move: Any
    trust: Any  # the largest correction
    known: Any  # Beyond these readings the correction fades, and one ``fade`` further it is gone.
    fade: Any
    limits: Any  # Two ``band`` within these it begins to fade, and one within it is gone.
    band: Any
    effects: Any  # by reading and actuator: 1 if it raises the reading, -1 if it lowers it, or 0
    baseline: str  # "none", "stateless", "tracking", or "stateful" if its state may have wound up

    def corrected(self, readings: Any, proposal: Any, baseline: Any) -> Any:
        gaps = np.array([readings - self.limits[0], self.limits[1] - readings]) / self.band
        side, at = divmod(int(gaps.argmin()), len(readings))
        nearness, toward = _share(2 - gaps.item(side, at)), (2 * side - 1) * self.effects[at]
        low, high = self.bounds[0], self.bounds[1]
        proposal = _within(proposal, low, high)
        if self.baseline == "none":
            return _within(proposal - nearness * toward * (high - low), low, high)
        beyond = np.maximum(self.known[0] - readings, readings - self.known[1]) / self.fade
        known = _share(1 - max(beyond.tolist()))
        correction = _within(proposal - baseline, -self.trust, self.trust)
        share: Any = min(known, 1 - nearness)
        # An integrator that has not been in charge may be far off, so the safer action is taken.
        if nearness and self.baseline == "stateful":
            share = np.where(correction * toward < 0, max(known, nearness), share)
        return baseline + correction * share

    def allowed(self, action: Any, previous: Any) -> Any:
        """The nearest that the actuators can take, after the ``previous`` one if that is known."""
        if previous is not None:
            action = _within(action, previous - self.max_move, previous + self.max_move)
        if any(self.whole):
            action = np.where(self.whole, np.floor(action + 0.5), action)
        return _within(action, self.bounds[0], self.bounds[1])


def _within(values: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(values, low), high)  # np.clip takes three times as long.


def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)


class Baseline:
    """The user's controller, answering in flat numbers. It need not have a reset or a track."""

    def __init__(self, control: Any, guard: Guard, numbers_of: Callable[[Any], Any]) -> None:
        if isinstance(control, type):
            raise ValueError(f"baseline is a class. Give an instance, as {control.__name__}().")
        self._control, self._bounds, self._numbers_of = control, guard.bounds, numbers_of

    def reset(self) -> None:
        if hasattr(self._control, "reset"):
            self._control.reset()

    def __call__(self, observation: Any, applied: Any = None) -> Any:
        """``applied`` is what the plant got at the step before."""
        if applied is not None and hasattr(self._control, "track"):
            self._control.track(applied)
        action = self._numbers_of(self._control(observation))
        low, high = self._bounds[0], self._bounds[1]
        return _within(finite_numbers(action, len(low), "baseline's action"), low, high)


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
        readings = policy.readings(observation)
        if not self._is_reset:
            self.reset()
        memory, earlier, previous = self._last or (None, None, None)
        if applied is not None:
            previous = finite_numbers(policy.action_numbers(applied), len(guard.whole), "action")
        if history is None:
            memory = readings[:0]
        elif memory is None:
            memory = history.first(readings, previous)
        else:
            memory = history.after(memory, earlier, previous)
        own = None
        if self._baseline is not None:
            own = self._baseline(observation, None if previous is None else policy.formed(previous))
        proposal = policy.choose(np.concatenate([readings, memory]), mask)
        action = guard.allowed(guard.corrected(readings, proposal, own), previous)
        self._last = memory, readings, action
        return policy.formed(action)
