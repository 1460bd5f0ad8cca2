"""Which pairs are backed up after a real step (Tizhoosh, 2006; Mahootchi et al., 2014).

Pairs are chosen before the real update. That update has seen the disturbance, and a choice that
depended on it would move the fixed point. A pair's action is one of the levels.
"""

from typing import Any, NamedTuple, Protocol

from fewstep.core.actions import Levels
from fewstep.core.arrays import Action, State
from fewstep.core.jit import part
from fewstep.core.learner import NO_ACTION, Learner
from fewstep.core.rng import Rng
from fewstep.core.task import Transition
from fewstep.models.online import Counterfactual, OnlineModel, imagined
from fewstep.opposition.geometry import Geometry
from fewstep.opposition.opposites import Opposites


class Opposer(Protocol):
    def choose(self, learner: Learner, state: State, action: Action, rng: Rng) -> Any:
        """Whatever ``imagine`` needs to have decided before the real update."""

    def imagine(
        self, learner: Learner, chosen: Any, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        """Make the extra backups."""

    def ready(self, t: int) -> bool:
        """If this can be false, see ``Serviceable``."""


@part
class _Backups(NamedTuple):
    """Teaches a learner the pairs that one real step tells about."""

    learner: Learner
    model: Counterfactual
    levels: Levels
    t: int
    rng: Rng

    def make(self, state: State, level: int) -> None:
        action = self.levels.action(level)
        if self.learner.admissible.allows(state, level) and self.model.knows(state, action):
            self.learner.backup(imagined(self.model, state, action, self.rng), self.t, self.rng)

    def can_cover(self, state: State) -> bool:
        for level in range(self.learner.admissible.actions):
            allowed = self.learner.admissible.allows(state, level)
            if allowed and not self.model.knows(state, self.levels.action(level)):
                return False
        return True


@part
class Unopposed(NamedTuple):
    def choose(self, learner: Learner, state: State, action: Action, rng: Rng) -> int:
        return 0

    def imagine(
        self, learner: Learner, chosen: int, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        pass

    def ready(self, t: int) -> bool:
        return True


@part(saved=["model"], saved_as={"opposites": ""})
class OppositePairs(NamedTuple):
    """(s, ã) for opposite actions, (s̃, a) for opposite states, and (s̃, ã) too for both."""

    opposites: Opposites
    model: OnlineModel
    levels: Levels
    of_actions: bool
    of_states: bool

    def choose(
        self, learner: Learner, state: State, action: Action, rng: Rng
    ) -> tuple[State, int, int]:
        taken = self.levels.nearest(action)
        self.opposites.notice(learner, state, taken)
        there = self.opposites.state(learner, state, rng) if self.of_states else state
        instead_here = instead_there = NO_ACTION
        if self.of_actions:
            instead_here = self.opposites.action(learner, state, taken, rng)
            if there != state:
                instead_there = self.opposites.action(learner, there, taken, rng)
        return there, instead_here, instead_there

    def imagine(
        self,
        learner: Learner,
        chosen: tuple[State, int, int],
        step: Transition,
        disturbance: Any,
        t: int,
        rng: Rng,
    ) -> None:
        backups = _Backups(learner, self.model.observe(step, disturbance), self.levels, t, rng)
        (there, instead_here, instead_there), taken = chosen, self.levels.nearest(step.action)
        if instead_here != NO_ACTION and instead_here != taken:
            backups.make(step.state, instead_here)
        if there != step.state:
            backups.make(there, taken)
        if instead_there != NO_ACTION and instead_there != taken:
            backups.make(there, instead_there)

    def ready(self, t: int) -> bool:
        return True


@part(saved=["model"], saved_as={"opposites": ""})
class OppositeStates(NamedTuple):
    """For a learner of state values, which one action alone would bias: every action of s and s̃."""

    opposites: Opposites
    model: OnlineModel
    levels: Levels
    of_actions: bool
    of_states: bool

    def choose(self, learner: Learner, state: State, action: Action, rng: Rng) -> State:
        return self.opposites.state(learner, state, rng) if self.of_states else state

    def imagine(
        self, learner: Learner, there: State, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        backups = _Backups(learner, self.model.observe(step, disturbance), self.levels, t, rng)
        for state, wanted in ((step.state, self.of_actions), (there, there != step.state)):
            if wanted and backups.can_cover(state):
                for level in range(learner.admissible.actions):
                    backups.make(state, level)

    def ready(self, t: int) -> bool:
        return True


@part(saved=["model"])
class EveryPair(NamedTuple):
    """Every pair that the step tells about. On a continuum, that is every action in its state."""

    geometry: Geometry
    model: OnlineModel
    levels: Levels
    of_actions: bool
    of_states: bool
    whole_states: bool  # for a learner of state values

    def choose(self, learner: Learner, state: State, action: Action, rng: Rng) -> int:
        return 0

    def imagine(
        self, learner: Learner, chosen: int, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        backups = _Backups(learner, self.model.observe(step, disturbance), self.levels, t, rng)
        taken = self.levels.nearest(step.action)
        for k in range(self.geometry.peers if self.of_states else 1):
            state = self.geometry.peer(step.state, k) if self.of_states else step.state
            if self.whole_states and not backups.can_cover(state):
                continue
            for level in range(learner.admissible.actions):
                wanted = self.of_actions if level != taken else state != step.state
                if wanted or self.whole_states:
                    backups.make(state, level)

    def ready(self, t: int) -> bool:
        return True
