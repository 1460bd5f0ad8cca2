"""A symmetry as a model: each real step tells about one other, its mirror image."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from fewstep.core.arrays import Action, Floats, State
from fewstep.core.callback import Callback
from fewstep.core.errors import TaskError
from fewstep.core.jit import as_point, part
from fewstep.core.rng import Rng
from fewstep.core.rows import empty_rows, read_row, write_row
from fewstep.core.task import Task, Transition


@part
class Image(NamedTuple):
    """The model that knows one pair, from the real step's (Ravindran and Barto, 2001)."""

    state: State
    action: Action
    successor: State
    reward: float
    terminated: bool

    def knows(self, state: State, action: Action) -> bool:
        return bool(state == self.state and action == self.action)

    def disturbance(self, state: State, rng: Rng) -> None:
        """The mirror image of the real one is already in the successor."""

    def outcome(self, state: State, action: Action, disturbance: Any) -> tuple[State, float, bool]:
        return self.successor, self.reward, self.terminated


class Mirror(Protocol):
    def observe(self, step: Transition, disturbance: Any) -> Image: ...


class Reflection(Protocol):
    def mirrored(self, value: Any, /) -> Any: ...


@part
class CompiledMirror(NamedTuple):
    states: Reflection
    actions: Reflection

    def observe(self, step: Transition, disturbance: Any) -> Image:
        state, successor = self.states.mirrored(step.state), self.states.mirrored(step.successor)
        action = self.actions.mirrored(step.action)
        return Image(state, action, successor, step.reward, step.terminated)


@dataclass(frozen=True)
class Symmetry:
    """Two ordinary functions, which give the mirror image of an observation and of an action.

    The mirrored action, in the mirrored state, must earn the same reward and lead to the mirrored
    successor. The observed steps are checked against that.
    """

    observation: Callable[[Any], Any]
    action: Callable[[Any], Any]

    def build(self, task: Task) -> Mirror:
        states, actions = task.observation_codec, task.action_codec
        row = empty_rows(1, *task.example)[0]

        def reflect() -> None:
            step = read_row(row, *task.example)
            state, successor = (
                states.encode(self.observation(states.decode(end)))
                for end in (step.state, step.successor)
            )
            if not math.isfinite(sum(as_point(state)) + sum(as_point(successor))):
                raise TaskError("The symmetry gave an observation that is not finite.")
            action = actions.encode(self.action(actions.decode(step.action)))
            write_row(row, step._replace(state=state, action=action, successor=successor))

        return _PythonMirror(task.link.callback(reflect), row)


@part
class _PythonMirror(NamedTuple):
    reflection: Callback
    row: Floats

    def observe(self, step: Transition, disturbance: Any) -> Image:
        write_row(self.row, step)
        self.reflection.call(self.row)
        image = read_row(self.row, step.state, step.action)
        return Image(image.state, image.action, image.successor, image.reward, image.terminated)
