"""Outcomes from a declared symmetry, which mirrors the whole transition."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats, Ints, State
from fewstep.core.callback import Callback
from fewstep.core.errors import ContradictionError, TaskError
from fewstep.core.jit import as_point, part
from fewstep.core.learner import Learner
from fewstep.core.rng import Rng
from fewstep.core.rows import columns_of, empty_rows, read_row, write_row
from fewstep.core.task import Countable, Task, Transition
from fewstep.opposition.geometry import Geometry
from fewstep.opposition.schemes import Opposer

_FIRST_CHECK, _WINDOW = 64, 2**14


class Mirror(Protocol):
    def image(self, step: Transition) -> Transition: ...


@dataclass(frozen=True)
class Symmetry:
    """Two ordinary functions, which give the mirror image of an observation and of an action.

    The mirrored action, in the mirrored state, must earn the same reward and lead to the mirrored
    successor. The observed steps are checked against that.
    """

    observation: Callable[[Any], Any]
    action: Callable[[Any], Any]

    def build(self, task: Task) -> Mirror:
        like, states, actions = task.observations.example, task.observation_codec, task.action_codec
        row = empty_rows(1, like)[0]

        def reflect() -> None:
            step = read_row(row, like)
            state, successor = (
                states.encode(self.observation(states.decode(end)))
                for end in (step.state, step.successor)
            )
            if not math.isfinite(sum(as_point(state)) + sum(as_point(successor))):
                raise TaskError("The symmetry gave an observation that is not finite.")
            action = actions.encode(self.action(actions.decode(step.action)))
            write_row(row, step._replace(state=state, action=action, successor=successor))

        return _Called(task.link.callback(reflect), row)


def mirroring(mirror: Mirror, task: Task, *, proven: bool) -> Opposer:
    """The opposer that feeds a learner the mirror image of each step."""
    like, kept = task.observations.example, 0 if proven else _WINDOW
    discrete = isinstance(task.observations, Countable)
    real, images = empty_rows(kept, like), empty_rows(kept, like)
    return _Mirroring(mirror, discrete, real, images, np.array([0, _FIRST_CHECK]))


@part
class TypeOneMirror(NamedTuple):
    geometry: Geometry
    actions: Ints

    def image(self, step: Transition) -> Transition:
        state, successor = (
            self.geometry.mirrored(step.state),
            self.geometry.mirrored(step.successor),
        )
        action = int(self.actions[step.action])
        return Transition(state, action, step.reward, successor, step.terminated, step.truncated)


@part
class _Called(NamedTuple):
    reflection: Callback
    row: Floats

    def image(self, step: Transition) -> Transition:
        write_row(self.row, step)
        self.reflection.call(self.row)
        return read_row(self.row, step.state)


@part(saved=["real", "images", "progress"])
class _Mirroring(NamedTuple):
    mirror: Mirror
    discrete: bool
    real: Floats  # the latest steps, and their images, for checking the symmetry
    images: Floats
    progress: Ints  # steps kept so far, and at how many the next check is due

    def choose(self, learner: Learner, state: State, action: int, rng: Rng) -> int:
        return 0

    def imagine(
        self, learner: Learner, chosen: int, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        image = self.mirror.image(step)
        if not learner.admissible.allows(image.state, image.action):
            raise ContradictionError(
                "The declared symmetry is wrong: it mirrors an action into one that is masked."
            )
        learner.reflect(image, step.action, t, rng)
        if len(self.real) > 0:
            write_row(self.real[self.progress[0] % _WINDOW], step)
            write_row(self.images[self.progress[0] % _WINDOW], image)
            self.progress[0] += 1

    def ready(self, t: int) -> bool:
        return bool(self.progress[0] < self.progress[1])

    def serviced(self, t: int) -> "_Mirroring":
        from fewstep.opposition.symmetry_check import check_symmetry

        kept = int(self.progress[0])
        check_symmetry(columns_of(self.real[:kept]), columns_of(self.images[:kept]), self.discrete)
        self.progress[1] = kept + min(kept // 2, _WINDOW)
        return self

    def check(self) -> None:
        """Its count is only ever taken modulo the room there is."""
