"""Features placed where the data are, at every scale from coarse to fine.

An observation is first brought onto [-1, 1] in each dimension by the range seen so far, which is
why units and offsets do not matter. That *point* x has the features

    1,   x,   1 / (1 + sharpness_k |x M - centre_k|²)  for each centre k.

The metric M stretches the directions that matter. Each centre tends to fall far from the earlier
ones, and is as wide as that gap.
"""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints, Reals, State, check_saved
from fewstep.core.bulk import SINGLE, product
from fewstep.core.formula import Formula
from fewstep.core.jit import part

_CANDIDATES = 2048  # for the centres
_NARROWEST = 0.02  # added to every gap, where the points have unit variance


@part(saved=["middle", "stretch"])
class Frame(NamedTuple):
    middle: Floats
    stretch: Floats  # zero in a dimension that has never varied

    def points(self, states: Reals, reach: float = 1.0) -> Reals:
        return np.asarray(np.clip((states - self.middle) * self.stretch, -reach, reach), SINGLE)

    def states(self, points: Reals) -> Reals:
        return np.asarray(self.middle + points / np.where(self.stretch > 0, self.stretch, np.inf))


def frame_around(*batches: Floats) -> Frame:
    low = np.min([states.min(axis=0) for states in batches], axis=0)
    high = np.max([states.max(axis=0) for states in batches], axis=0)
    half = high / 2 - low / 2
    return Frame(low + half, 1 / np.where(half > 1e-300, half, np.inf))


@part(
    saved=["metric", "centres", "sharpness"], saved_as={"frame": ""}, grows=["centres", "sharpness"]
)
class Basis(NamedTuple):
    frame: Frame
    metric: Floats
    centres: Floats
    sharpness: Floats

    def encode(self, state: State, features: Floats, place: Floats) -> int:
        """Write the features of one observation, and return how many there are."""
        size, frame = len(state), self.frame
        features[0] = 1.0
        for i in range(size):
            features[1 + i] = min(max((state[i] - frame.middle[i]) * frame.stretch[i], -1.0), 1.0)
        for j in range(size):
            place[j] = 0.0
            for i in range(size):
                place[j] += features[1 + i] * self.metric[i, j]
        for k in range(len(self.centres)):
            gap = 0.0
            for j in range(size):
                gap += (place[j] - self.centres[k, j]) ** 2
            features[1 + size + k] = 1.0 / (1.0 + self.sharpness[k] * gap)
        return 1 + size + len(self.centres)

    def formula(self) -> Formula:
        arrays = {"metric": self.metric, "centres": self.centres, "sharpness": self.sharpness}
        return {"features": "placed", **self.frame._asdict(), **arrays}

    def check(self) -> None:
        check_saved(len(self.centres) == len(self.sharpness), "basis")


def empty_basis(size: int) -> Basis:
    frame = Frame(np.zeros(size), np.zeros(size))
    return Basis(frame, np.eye(size), np.zeros((0, size)), np.zeros(0))


class PlacedFeatures:
    """A basis arranged so that one matrix product gives the features of many points."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self._size = basis, len(basis.metric)
        self._metric = basis.metric.astype(SINGLE)
        centres, sharpness = basis.centres, basis.sharpness
        terms = np.vstack([-2 * centres.T, np.ones(len(centres)), np.square(centres).sum(axis=1)])
        terms = np.hstack([np.zeros((self._size + 2, 1 + self._size)), terms * sharpness])
        terms[-1] += 1
        self._terms = terms.astype(SINGLE)
        widths = np.sqrt(sharpness.min(initial=np.inf) / sharpness)
        self.scales: Reals = np.concatenate([np.ones(1 + self._size), np.sqrt(widths)])
        """The size to expect of each weight: finer features should only add detail."""

    def __len__(self) -> int:
        return len(self.scales)

    def __call__(self, points: Reals) -> Reals:
        lifted = np.empty((len(points), self._size + 2), SINGLE, order="F")
        lifted[:, :-2] = places = product(points, self._metric)
        lifted[:, -2], lifted[:, -1] = np.square(places).sum(axis=1), 1
        features = product(lifted, self._terms)
        np.divide(SINGLE(1), features, out=features)
        features[:, 1 : 1 + self._size] = points
        return features

    def slopes(self, points: Reals, weights: Reals) -> Reals:
        """Gradients of the functions in ``weights``, by point, function and dimension."""
        first, centres = 1 + self._size, self.basis.centres
        pull = -2 * self.basis.sharpness * self(points)[:, first:] ** 2
        places = points @ self.basis.metric
        slopes = [
            (pull @ column)[:, None] * places - pull @ (column[:, None] * centres)
            for column in weights[first:].T
        ]
        return np.asarray(np.stack(slopes, axis=1) @ self.basis.metric.T + weights[1:first].T)


def relevance_of(slopes: Reals) -> Reals:
    """The mean outer product of gradients, with unit trace: the directions a function varies in."""
    slopes = slopes.reshape(-1, slopes.shape[-1])
    relevance = slopes.T @ slopes
    total = np.trace(relevance)
    return np.asarray(
        relevance / total if total > 1e-20 else np.eye(len(relevance)) / len(relevance)
    )


def metric_for(relevance: Reals, points: Reals) -> Floats:
    """A mild stretch along the relevant directions, under which the points have unit variance."""
    strengths, axes = np.linalg.eigh(relevance)
    metric = axes * np.maximum(strengths / strengths[-1], 1e-5) ** 0.25 @ axes.T
    return np.asarray(metric / np.sqrt(max((points @ metric).var(axis=0).sum(), 1e-4)))


def spread_out(places: Reals, count: int, appeal: Reals) -> tuple[Ints, Floats]:
    """Pick places one by one, by appeal x squared gap to those picked. Return them and the gaps."""
    across = np.ascontiguousarray(-2 * places.T)
    lengths, gaps = np.square(places).sum(axis=1), np.full(len(places), 4, SINGLE)
    picked, squared = np.zeros(count, np.int64), np.zeros(count)
    for k in range(count):
        picked[k] = pick = (gaps * appeal).argmax()
        squared[k] = gaps[pick]
        if squared[k] < 1e-5:  # Every distinct place has been picked.
            return picked[:k], np.sqrt(squared[:k]) + _NARROWEST
        np.minimum(gaps, places[pick] @ across + (lengths + lengths[pick]), out=gaps)
    return picked, np.sqrt(squared) + _NARROWEST


def place_features(
    frame: Frame,
    points: Reals,
    relevance: Reals,
    count: int,
    overlap: float,
    rng: np.random.Generator,
    appeal: Reals | None = None,
    crowding: float = 1.0,
) -> PlacedFeatures:
    """Up to ``count`` centres among ``points``, each ``overlap`` times as wide as its gap.

    A ``crowding`` of 1 is k-means++ seeding (Arthur and Vassilvitskii, 2007). More puts more
    centres where the points are dense.
    """
    chances = (1.0 if appeal is None else appeal) / rng.exponential(size=len(points))
    candidates = np.argsort(-chances)[:_CANDIDATES]
    metric = metric_for(relevance, points[candidates])
    places = (points[candidates] @ metric).astype(SINGLE)
    picked, gaps = spread_out(places, count, chances[candidates] ** crowding)
    sharpness = 1 / (overlap * gaps) ** 2
    return PlacedFeatures(Basis(frame, metric, places[picked].astype(float), sharpness))
