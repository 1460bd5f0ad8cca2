"""A model says what a step would bring, whether or not it was taken.

An equation, a symmetry, counts, a fit and an inflow process are all models. Each keeps chance apart
from the rest, as a *disturbance*, so that different actions can be tried under the same luck.
"""

from typing import Any, Protocol

from fewstep.core.arrays import Action, State


class Model(Protocol):
    """A compiled model takes one state at a time, and an ``Rng``.

    Any other takes arrays with a row for each state, and a NumPy generator.
    """

    def disturbance(self, state: State, rng: Any) -> Any:
        """Draw whatever chance decides in this step: a slip, a gust, a residual, an inflow."""

    def outcome(self, state: State, action: Action, disturbance: Any) -> tuple[State, Any, Any]:
        """The successor, the reward, and whether (or how probably) the episode has terminated."""
