"""Which pairs are backed up after a real step.

Pairs are chosen before the real update. That update has seen the disturbance, and a choice that
depended on it would move the fixed point.
"""

from typing import Any, NamedTuple, Protocol

from fewstep.core.arrays import State
from fewstep.core.jit import jitable, part
from fewstep.core.learner import NO_ACTION, Learner
from fewstep.core.rng import Rng
from fewstep.core.task import Transition
from fewstep.opposition.geometry import Geometry
from fewstep.opposition.opposites import Opposites


class Outcomes(Protocol):
    """A source for what would have happened."""

    def observe(self, step: Transition) -> None:
        """See a real step, to learn from it or to be checked against it."""

    def knows(self, state: State, action: int) -> bool: ...

    def predict(self, state: State, action: int, disturbance: Any, rng: Rng) -> Transition:
        """The step from a pair that it ``knows``, under the real step's disturbance."""


class Opposer(Protocol):
    def choose(self, learner: Learner, state: State, action: int, rng: Rng) -> Any:
        """Whatever ``imagine`` needs to have decided before the real update."""

    def imagine(
        self, learner: Learner, chosen: Any, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        """Make the extra backups."""

    def ready(self, t: int) -> bool:
        """If this can be false, see ``Serviceable``."""


@jitable
def _back_up(
    learner: Learner,
    outcomes: Outcomes,
    state: State,
    action: int,
    disturbance: Any,
    t: int,
    rng: Rng,
) -> None:
    if learner.admissible.allows(state, action) and outcomes.knows(state, action):
        learner.backup(outcomes.predict(state, action, disturbance, rng), t, rng)


@jitable
def _knows_all(learner: Learner, outcomes: Outcomes, state: State) -> bool:
    for action in range(learner.admissible.actions):
        if learner.admissible.allows(state, action) and not outcomes.knows(state, action):
            return False
    return True


@part
class Unopposed(NamedTuple):
    def choose(self, learner: Learner, state: State, action: int, rng: Rng) -> int:
        return 0

    def imagine(
        self, learner: Learner, chosen: int, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        pass

    def ready(self, t: int) -> bool:
        return True


@part(saved_as={"opposites": "", "outcomes": "model"})
class OppositePairs(NamedTuple):
    """(s, ã) for opposite actions, (s̃, a) for opposite states, and (s̃, ã) too for both."""

    opposites: Opposites
    outcomes: Outcomes
    of_actions: bool
    of_states: bool

    def choose(
        self, learner: Learner, state: State, action: int, rng: Rng
    ) -> tuple[State, int, int]:
        self.opposites.notice(learner, state, action)
        there = self.opposites.state(learner, state, rng) if self.of_states else state
        instead_here = instead_there = NO_ACTION
        if self.of_actions:
            instead_here = self.opposites.action(learner, state, action, rng)
            if there != state:
                instead_there = self.opposites.action(learner, there, action, rng)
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
        self.outcomes.observe(step)
        there, instead_here, instead_there = chosen
        if instead_here != NO_ACTION and instead_here != step.action:
            _back_up(learner, self.outcomes, step.state, instead_here, disturbance, t, rng)
        if there != step.state:
            _back_up(learner, self.outcomes, there, step.action, disturbance, t, rng)
        if instead_there != NO_ACTION and instead_there != step.action:
            _back_up(learner, self.outcomes, there, instead_there, disturbance, t, rng)

    def ready(self, t: int) -> bool:
        return True


@part(saved_as={"opposites": "", "outcomes": "model"})
class OppositeStates(NamedTuple):
    """For a learner of state values, which one action alone would bias: every action of s and s̃."""

    opposites: Opposites
    outcomes: Outcomes
    of_actions: bool
    of_states: bool

    def choose(self, learner: Learner, state: State, action: int, rng: Rng) -> State:
        return self.opposites.state(learner, state, rng) if self.of_states else state

    def imagine(
        self, learner: Learner, there: State, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        self.outcomes.observe(step)
        for state, wanted in ((step.state, self.of_actions), (there, there != step.state)):
            if wanted and _knows_all(learner, self.outcomes, state):
                for action in range(learner.admissible.actions):
                    _back_up(learner, self.outcomes, state, action, disturbance, t, rng)

    def ready(self, t: int) -> bool:
        return True


@part(saved_as={"outcomes": "model"})
class EveryPair(NamedTuple):
    """Every pair that the step tells about. On a continuum, that is every action in its state."""

    geometry: Geometry
    outcomes: Outcomes
    of_actions: bool
    of_states: bool
    learns_state_values: bool

    def choose(self, learner: Learner, state: State, action: int, rng: Rng) -> int:
        return 0

    def imagine(
        self, learner: Learner, chosen: int, step: Transition, disturbance: Any, t: int, rng: Rng
    ) -> None:
        self.outcomes.observe(step)
        for k in range(self.geometry.peers if self.of_states else 1):
            state = self.geometry.peer(step.state, k) if self.of_states else step.state
            if self.learns_state_values and not _knows_all(learner, self.outcomes, state):
                continue
            for action in range(learner.admissible.actions):
                wanted = self.of_actions if action != step.action else state != step.state
                if wanted or self.learns_state_values:
                    _back_up(learner, self.outcomes, state, action, disturbance, t, rng)

    def ready(self, t: int) -> bool:
        return True
