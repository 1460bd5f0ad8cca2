"""One real step, from the learner's side. Every way of training goes through this."""

from typing import Any, NamedTuple

import numpy as np

from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Action, Floats, Ints, State, check_saved
from fewstep.core.buffer import Buffer
from fewstep.core.errors import DivergenceError, TaskError
from fewstep.core.jit import part
from fewstep.core.learner import NO_ACTION, Learner
from fewstep.core.rng import Rng
from fewstep.core.task import Transition
from fewstep.opposition import Opposer

STEPS, EPISODE_START, FINISHED = range(3)
RETURN, LARGEST_REWARD = range(2)
EPISODE_COLUMNS = ("return", "length", "terminated", "steps")

_BUFFERED_EPISODES = 2048
_RUNAWAY = 1e10  # A TD error of this many times the largest reward means divergence.


@part(saved=["counts", "sums"])
class Tally(NamedTuple):
    """The step count, and the episodes that have finished since Python last collected them."""

    counts: Ints
    sums: Floats
    episodes: Floats

    def begin(self, t: int) -> None:
        self.counts[EPISODE_START], self.sums[RETURN] = t, 0.0

    def add(self, step: Transition, t: int) -> None:
        self.counts[STEPS] = t + 1
        self.sums[RETURN] += step.reward
        if step.terminated or step.truncated:
            row = self.episodes[self.counts[FINISHED]]
            row[0], row[1] = self.sums[RETURN], t + 1 - self.counts[EPISODE_START]
            row[2], row[3] = step.terminated, t + 1
            self.counts[FINISHED] += 1

    def ready(self) -> bool:
        return bool(self.counts[FINISHED] < _BUFFERED_EPISODES)

    def check(self) -> None:
        check_saved(self.counts[FINISHED] == 0 and self.counts.min() >= 0, "step count")


def new_tally() -> Tally:
    episodes = np.empty((_BUFFERED_EPISODES, len(EPISODE_COLUMNS)))
    return Tally(np.zeros(3, np.int64), np.array([0.0, 1.0]), episodes)


@part
class Totals(NamedTuple):
    """A tally that only adds the finished episodes up, and so is never full."""

    counts: Ints
    sums: Floats
    finished: Floats  # their number, and the sums of their returns and of their lengths

    def begin(self, t: int) -> None:
        self.counts[EPISODE_START], self.sums[RETURN] = t, 0.0

    def add(self, step: Transition, t: int) -> None:
        self.sums[RETURN] += step.reward
        if step.terminated or step.truncated:
            self.finished[0] += 1
            self.finished[1] += self.sums[RETURN]
            self.finished[2] += float(t + 1 - self.counts[EPISODE_START])

    def ready(self) -> bool:
        return True


@part
class Unrecorded(NamedTuple):
    """Stands in for the buffer of a run that keeps no log."""

    def begin(self) -> None:
        pass

    def add(self, step: Transition, admissible: Admissible, imagined: bool) -> None:
        pass

    def ready(self, t: int) -> bool:
        return True


@part(saved=["tally"], saved_as={"learner": "", "opposer": "opposition", "recorder": "recording"})
class Trainee(NamedTuple):
    learner: Learner
    opposer: Opposer
    recorder: Buffer | Unrecorded
    tally: Tally

    def begin(self, state: State, t: int, rng: Rng) -> Action:
        """Start an episode, and choose its first action."""
        self.tally.begin(t)
        self.recorder.begin()
        self.learner.begin(state, t)
        return self.learner.act(state, t, rng)

    def step(self, step: Transition, disturbance: Any, t: int, rng: Rng) -> Action:
        """Learn from a step. Return the next action, unless the episode is over."""
        if not abs(step.reward) <= self.tally.sums[LARGEST_REWARD]:
            if not abs(step.reward) < 1e290:
                raise TaskError("The reward is not a finite number.")
            self.tally.sums[LARGEST_REWARD] = abs(step.reward)

        chosen = self.opposer.choose(self.learner, step.state, step.action, rng)
        error, committed = self.learner.learn(step, t, rng)
        if not abs(error) <= _RUNAWAY * self.tally.sums[LARGEST_REWARD]:
            raise DivergenceError
        self.opposer.imagine(self.learner, chosen, step, disturbance, t, rng)
        self.recorder.add(step, self.learner.admissible, False)
        self.tally.add(step, t)

        if step.terminated or step.truncated:
            return step.action
        if committed != NO_ACTION:
            return self.learner.action_at(step.successor, committed)
        return self.learner.act(step.successor, t + 1, rng)

    def ready(self, t: int) -> bool:
        """Whether it can take another step before Python sees to it."""
        roomy = self.tally.ready() and self.recorder.ready(t)
        return bool(roomy and self.learner.ready(t) and self.opposer.ready(t))
