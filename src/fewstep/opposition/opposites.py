"""What the opposite of a state or an action is."""

import math
from typing import NamedTuple, Protocol

from fewstep.core.admissible import restrict
from fewstep.core.arrays import Floats, Ints, State
from fewstep.core.choice import any_reaching, highest
from fewstep.core.jit import from_row, jitable, part
from fewstep.core.learner import NO_ACTION, Learner
from fewstep.core.rng import Rng
from fewstep.core.rows import write_point
from fewstep.opposition.geometry import Geometry
from fewstep.opposition.values import Values


class Opposites(Protocol):
    def notice(self, learner: Learner, state: State, action: int) -> None:
        """See the real pair, before anything is chosen."""

    def state(self, learner: Learner, state: State, rng: Rng) -> State: ...

    def action(self, learner: Learner, state: State, action: int, rng: Rng) -> int:
        """The opposite of ``action`` in ``state``, or ``NO_ACTION`` if there is none."""


@part
class InInput(NamedTuple):
    """Type-1: low + high - x, or whatever the environment declares."""

    geometry: Geometry
    actions: Ints

    def notice(self, learner: Learner, state: State, action: int) -> None:
        pass

    def state(self, learner: Learner, state: State, rng: Rng) -> State:
        return self.geometry.mirrored(state)

    def action(self, learner: Learner, state: State, action: int, rng: Rng) -> int:
        return int(self.actions[action])


@part(saved_as={"values": "approximator"})
class InOutput(NamedTuple):
    """Type-2: whichever other one has the value nearest to max + min - its own."""

    geometry: Geometry
    values: Values
    scratch: Floats  # a value for each action
    state_values: Floats  # one for each candidate
    candidates: Floats  # the candidates themselves

    def notice(self, learner: Learner, state: State, action: int) -> None:
        self.values.notice(learner, state, action)

    def state(self, learner: Learner, state: State, rng: Rng) -> State:
        """The candidates are all the state's peers or, if there are too many, a sample."""
        listed = len(self.state_values) == self.geometry.peers
        for k in range(len(self.state_values)):
            candidate = self.geometry.peer(state, k) if listed else self.geometry.drawn(state, rng)
            write_point(self.candidates[k], candidate)
            value = self.values.of_state(learner, candidate)
            self.state_values[k] = -math.inf if candidate == state else value
        k = _opposite_in_value(self.state_values, self.values.of_state(learner, state), rng)
        return state if k == NO_ACTION else from_row(state, self.candidates[k])

    def action(self, learner: Learner, state: State, action: int, rng: Rng) -> int:
        self.values.of_actions(learner, state, self.scratch)
        own = self.scratch[action]
        restrict(self.scratch, learner.admissible, state)
        self.scratch[action] = -math.inf
        return _opposite_in_value(self.scratch, own, rng)


@jitable
def _opposite_in_value(others: Floats, own: float, rng: Rng) -> int:
    """Minus infinity marks those out of the running. Ties are drawn, and ``others`` is spent."""
    least = most = own
    for value in others:
        if value > -math.inf:
            least, most = min(least, value), max(most, value)
    for k in range(len(others)):
        others[k] = -abs(others[k] - (most + least - own))
    nearest = highest(others, len(others))
    if nearest == -math.inf:
        return NO_ACTION
    return any_reaching(others, len(others), nearest, rng.uniform())


@part
class AtRandom(NamedTuple):
    """The control, which tells opposition from mere extra work."""

    geometry: Geometry

    def notice(self, learner: Learner, state: State, action: int) -> None:
        pass

    def state(self, learner: Learner, state: State, rng: Rng) -> State:
        return self.geometry.drawn(state, rng)

    def action(self, learner: Learner, state: State, action: int, rng: Rng) -> int:
        chosen, seen = NO_ACTION, 0
        for other in range(learner.admissible.actions):
            if other != action and learner.admissible.allows(state, other):
                seen += 1
                chosen = other if rng.below(seen) == 0 else chosen
        return chosen
