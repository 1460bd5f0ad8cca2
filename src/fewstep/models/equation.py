"""A known equation as a model, under the disturbance that really came."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Action, Floats, State
from fewstep.core.callback import Callback
from fewstep.core.errors import ContradictionError, TaskError
from fewstep.core.jit import as_point, part
from fewstep.core.model import Model
from fewstep.core.rng import Rng
from fewstep.core.rows import empty_rows, read_row, write_row
from fewstep.core.task import Task, Transition
from fewstep.models.online import Counterfactual, OnlineModel


@dataclass(frozen=True)
class Equation:
    """``function(observation, action, disturbance) -> (next_observation, reward, terminated)``

    It is ordinary Python, in the environment's own observations and actions. ``disturbance`` is
    the real step's ``info.get("disturbance")``. Every real step is checked against it, to within
    ``tolerance`` times the size of each quantity.
    """

    function: Callable[[Any, Any, Any], tuple[Any, float, bool]]
    tolerance: float = 1e-4

    def build(self, task: Task) -> OnlineModel:
        row = empty_rows(1, *task.example)[0]
        sizes = np.zeros(len(as_point(task.observations.example)) + 1)

        def predict() -> None:
            write_row(row, self._step(task, read_row(row, *task.example)))

        def verify() -> None:
            real = read_row(row, *task.example)
            self._compare(task, real, self._step(task, real), sizes)

        return _PythonEquation(task.link.callback(predict), task.link.callback(verify), row)

    def _step(self, task: Task, pair: Transition) -> Transition:
        observation = task.observation_codec.decode(pair.state)
        action = task.action_codec.decode(pair.action)
        result = self.function(observation, action, task.link.disturbance)
        if not (isinstance(result, tuple) and len(result) == 3):
            raise TaskError("An equation must return (next_observation, reward, terminated).")
        successor, reward = task.observation_codec.encode(result[0]), float(result[1])
        if not math.isfinite(reward + sum(as_point(successor))):
            raise TaskError(f"The equation gave {result!r} for {observation!r} and {action!r}.")
        return Transition(pair.state, pair.action, reward, successor, bool(result[2]), False)

    def _compare(self, task: Task, real: Transition, told: Transition, sizes: Floats) -> None:
        seen, said = (np.array([step.reward, *as_point(step.successor)]) for step in (real, told))
        np.maximum(sizes, np.abs(seen), out=sizes)
        slack = self.tolerance * sizes + 1e-12
        if not isinstance(real.state, tuple):
            slack[1] = 0.0
        if real.terminated == told.terminated and (np.abs(seen - said) <= slack).all():
            return
        decode = task.observation_codec.decode
        real_text, told_text = (
            f"({decode(step.successor)}, {step.reward:g}, {bool(step.terminated)})"
            for step in (real, told)
        )
        raise ContradictionError(
            f"The declared equation is wrong. From {decode(real.state)}, action "
            f"{task.action_codec.decode(real.action)} led to {real_text}, but the equation gives "
            f"{told_text}. If chance had a part, report it as info['disturbance']."
        )


@part
class CompiledEquation(NamedTuple):
    """A compiled environment is its own model, so there is nothing to check."""

    dynamics: Model

    def observe(self, step: Transition, disturbance: Any) -> Counterfactual:
        return _Replayed(self.dynamics, disturbance)


@part
class _Replayed(NamedTuple):
    dynamics: Model
    real: Any

    def knows(self, state: State, action: Action) -> bool:
        return True

    def disturbance(self, state: State, rng: Rng) -> Any:
        return self.real

    def outcome(self, state: State, action: Action, disturbance: Any) -> tuple[State, float, bool]:
        return self.dynamics.outcome(state, action, disturbance)


@part
class _PythonEquation(NamedTuple):
    prediction: Callback
    verification: Callback
    row: Floats

    def observe(self, step: Transition, disturbance: Any) -> Counterfactual:
        write_row(self.row, step)
        self.verification.call(self.row)
        return self

    def knows(self, state: State, action: Action) -> bool:
        return True

    def disturbance(self, state: State, rng: Rng) -> None:
        """It can be any object, so it stays on Python's side of the call."""

    def outcome(self, state: State, action: Action, disturbance: Any) -> tuple[State, float, bool]:
        write_row(self.row, Transition(state, action, 0.0, state, False, False))
        self.prediction.call(self.row)
        told = read_row(self.row, state, action)
        return told.successor, told.reward, told.terminated
