"""The settings of opposition, and how they become parts."""

import dataclasses

import numpy as np

from fewstep.core.errors import SettingError
from fewstep.core.jit import as_point
from fewstep.core.settings import one_of, settings
from fewstep.core.task import Task
from fewstep.models.equation import CompiledEquation, Equation
from fewstep.models.neighbours import neighbour_model
from fewstep.models.online import OnlineModel
from fewstep.models.symmetry import CompiledMirror, Symmetry
from fewstep.opposition.geometry import (
    Geometry,
    geometry_for,
    opposite_levels,
    reflection_for_actions,
)
from fewstep.opposition.mirroring import mirroring
from fewstep.opposition.opposites import AtRandom, InInput, InOutput, Opposites
from fewstep.opposition.schemes import EveryPair, Opposer, OppositePairs, OppositeStates
from fewstep.opposition.values import OwnValues, fitted_values

PAIRS = ("type-1", "type-2", "random", "all")
_LISTED_UP_TO, _SAMPLED = 1024, 32  # candidates for a type-2 opposite state


@settings
class Opposition:
    """Also learn from steps that were not taken.

    ``pairs`` is ``"type-1"``, ``"type-2"``, ``"random"`` or ``"all"``, and ``scope`` is
    ``"actions"``, ``"states"`` or ``"both"``. Type-2 reads its ``values`` from the ``"table"`` or
    from an ``"approximator"``.

    ``outcomes`` says what would have happened: ``"equation"``, ``"symmetry"`` (that type-1
    opposites mirror each other), ``"learned"``, or an :class:`Equation` or a :class:`Symmetry` of
    your own. By default it is the environment's equation if it has one, and otherwise learned;
    under type-1, an actor-critic prefers a symmetry that the environment declares.
    """

    pairs: str = "type-1"
    scope: str = "both"
    values: str = "table"
    outcomes: str | Equation | Symmetry | None = None

    def __post_init__(self) -> None:
        one_of("opposition", self.pairs, PAIRS)
        one_of("scope", self.scope, ("both", "actions", "states"))
        one_of("values", self.values, ("table", "approximator"))
        if not isinstance(self.outcomes, Equation | Symmetry | None):
            one_of("outcomes", self.outcomes, ("equation", "symmetry", "learned"))
        if self._mirrors and (self.pairs, self.scope) != ("type-1", "both"):
            raise SettingError("A symmetry mirrors state and action together, so it needs type-1.")

    @property
    def _mirrors(self) -> bool:
        return self.outcomes == "symmetry" or isinstance(self.outcomes, Symmetry)

    def settled(self, task: Task, learns_state_values: bool) -> Opposition:
        """These settings with the source of outcomes filled in."""
        declared = task.structure
        if self.outcomes is not None:
            return self
        if (
            learns_state_values
            and declared.symmetric
            and (self.pairs, self.scope) == ("type-1", "both")
        ):
            return dataclasses.replace(self, outcomes="symmetry")
        known = declared.dynamics is not None or declared.equation is not None
        return dataclasses.replace(self, outcomes="equation" if known else "learned")

    def build(self, task: Task, learns_state_values: bool) -> Opposer:
        geometry = geometry_for(task)
        if isinstance(self.outcomes, Symmetry):
            return mirroring(self.outcomes.build(task), task, proven=False)
        if self._mirrors:
            mirror = CompiledMirror(geometry, reflection_for_actions(task))
            return mirroring(mirror, task, proven=task.structure.proven)
        model, levels = self._model(task), task.action_space.levels
        scope = self.scope != "states", self.scope != "actions"
        if self.pairs == "all":
            return EveryPair(geometry, model, levels, *scope, learns_state_values)
        scheme = OppositeStates if learns_state_values else OppositePairs
        return scheme(self._opposites(task, geometry, learns_state_values), model, levels, *scope)

    def _model(self, task: Task) -> OnlineModel:
        declared = task.structure
        if self.outcomes == "learned":
            return neighbour_model(task)
        if declared.dynamics is not None:
            if isinstance(self.outcomes, Equation):
                raise SettingError("A compiled environment is its own equation; leave yours out.")
            return CompiledEquation(declared.dynamics)
        if isinstance(self.outcomes, Equation):
            return self.outcomes.build(task)
        if declared.equation is None:
            raise SettingError(
                "This environment declares no equation. Give outcomes=fs.Equation(...), or use "
                "outcomes='learned'."
            )
        return Equation(declared.equation).build(task)

    def _opposites(self, task: Task, geometry: Geometry, learns_state_values: bool) -> Opposites:
        if self.pairs == "type-1":
            return InInput(geometry, opposite_levels(task))
        if self.pairs == "random":
            return AtRandom(geometry)
        fitted = self.values == "approximator"
        if fitted and learns_state_values:
            raise SettingError("An actor-critic has no action values for an approximator to fit.")
        listed = 1 < geometry.peers <= (_SAMPLED if fitted else _LISTED_UP_TO)
        count, width = (
            geometry.peers if listed else _SAMPLED,
            len(as_point(task.observations.example)),
        )
        values = fitted_values(task) if fitted else OwnValues()
        scratch = np.zeros(task.actions), np.zeros(count), np.zeros((count, width))
        return InOutput(geometry, values, *scratch)


def as_opposition(given: Opposition | str | None) -> Opposition | None:
    """``"mirror"`` is short for type-1 with a symmetry, and ``"none"`` for no opposition."""
    if given is None or isinstance(given, Opposition):
        return given
    if one_of("opposition", given, (*PAIRS, "mirror", "none")) == "mirror":
        return Opposition("type-1", outcomes="symmetry")
    return None if given == "none" else Opposition(given)
