"""Feeding a learner the mirror image of each step, while checking that the symmetry holds."""

from typing import Any, NamedTuple

import numpy as np

from fewstep.core.actions import Levels
from fewstep.core.arrays import Action, Floats, Ints, State
from fewstep.core.errors import ContradictionError
from fewstep.core.jit import part
from fewstep.core.learner import Learner
from fewstep.core.rng import Rng
from fewstep.core.rows import empty_rows, transitions_of, write_row
from fewstep.core.task import Countable, Task, Transition, rounded
from fewstep.models.online import imagined
from fewstep.models.symmetry import Mirror
from fewstep.opposition.schemes import Opposer
lazy from fewstep.models.symmetry_check import check_symmetry

_FIRST_CHECK, _WINDOW = 64, 2**14


def mirroring(mirror: Mirror, task: Task, *, proven: bool) -> Opposer:
    like, kept = task.observations.example, 0 if proven else _WINDOW
    discrete, progress = isinstance(task.observations, Countable), np.array([0, _FIRST_CHECK])
    real, images = empty_rows(kept, like, 0), empty_rows(kept, like, 0)
    return _Mirroring(mirror, task.action_space.levels, discrete, real, images, progress)


@part(saved=["real", "images", "progress"])
class _Mirroring(NamedTuple):
    mirror: Mirror
    levels: Levels
    discrete: bool
    real: Floats  # the latest steps and their images, with levels for actions
    images: Floats
    progress: Ints  # steps kept so far, and at how many the next check is due

    def choose(self, learner: Learner, state: State, action: Action, rng: Rng) -> int:
        return 0

    def imagine(
        self, learner: Learner, chosen: int, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        model = self.mirror.observe(step, disturbance)
        image = imagined(model, model.state, model.action, rng)
        if not learner.admissible.allows(image.state, self.levels.nearest(image.action)):
            raise ContradictionError(
                "The declared symmetry is wrong: it mirrors an action into one that is masked."
            )
        learner.reflect(image, step.action, t, rng)
        if len(self.real) > 0:
            write_row(self.real[self.progress[0] % _WINDOW], rounded(step, self.levels))
            write_row(self.images[self.progress[0] % _WINDOW], rounded(image, self.levels))
            self.progress[0] += 1

    def ready(self, t: int) -> bool:
        return bool(self.progress[0] < self.progress[1])

    def serviced(self, t: int) -> _Mirroring:

        kept = int(self.progress[0])
        real, images = (transitions_of(rows[:kept], 0) for rows in (self.real, self.images))
        check_symmetry(real, images, self.discrete)
        self.progress[1] = kept + min(kept // 2, _WINDOW)
        return self

    def check(self) -> None:
        """Its count is only ever taken modulo the room there is."""
