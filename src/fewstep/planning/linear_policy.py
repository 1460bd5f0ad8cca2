"""What a refit leaves behind: a value, and a preference among actions, linear in one basis."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Reals, State, check_saved
from fewstep.core.bulk import SINGLE, product
from fewstep.core.formula import Formula
from fewstep.core.jit import part
from fewstep.features.placed import Basis, Frame, PlacedFeatures, empty_basis

_MOST_CENTRES = 1024


@part(saved=["weights", "relevance"], saved_as={"basis": ""}, grows=["weights"])
class LinearPolicy(NamedTuple):
    basis: Basis
    weights: Floats  # column 0 gives the value, and the rest give preferences
    relevance: Floats  # the directions in which the value has been found to vary
    features: Floats
    place: Floats

    def evaluate(self, state: State, outputs: Floats) -> None:
        count = self.basis.encode(state, self.features, self.place)
        for column in range(len(outputs)):
            total = 0.0
            for k in range(count):
                total += self.features[k] * self.weights[k, column]
            outputs[column] = total

    def outputs_at(self, states: Floats) -> Floats:
        """Python only: what ``evaluate`` gives, for many observations at once."""
        return np.asarray(
            PlacedFeatures(self.basis)(self.basis.frame.points(states)) @ self.weights
        )

    def preferences_in(self, frame: Frame) -> Callable[[Reals], Reals]:
        """Python only: the function that gives its preferences at points of another frame."""
        own = self.basis.frame
        scale = (own.stretch / np.where(frame.stretch > 0, frame.stretch, np.inf)).astype(SINGLE)
        shift = ((frame.middle - own.middle) * own.stretch).astype(SINGLE)
        features, actor = PlacedFeatures(self.basis), self.weights[:, 1:].astype(SINGLE)
        return lambda points: product(features(np.clip(points * scale + shift, -1, 1)), actor)

    def formula(self) -> Formula:
        return self.basis.formula() | {"weights": self.weights[:, 1:]}

    def fitted(self) -> bool:
        return len(self.basis.centres) > 0

    def check(self) -> None:
        count = 1 + len(self.place) + len(self.basis.centres)
        check_saved(len(self.weights) == count <= len(self.features), "policy")


def linear_policy(basis: Basis, weights: Floats, relevance: Floats) -> LinearPolicy:
    size = len(relevance)
    scratch = np.zeros(1 + size + _MOST_CENTRES), np.zeros(size)
    return LinearPolicy(
        basis, np.array(weights, float, order="C"), np.array(relevance, float, order="C"), *scratch
    )


def blank_policy(size: int, preferences: int) -> LinearPolicy:
    weights = np.zeros((1 + size, 1 + preferences))
    return linear_policy(empty_basis(size), weights, np.zeros((size, size)))
