"""Testing a declared symmetry: mirrored steps should look like real ones from the same place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.stats import hypergeom

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import ContradictionError
from fewstep.core.rows import Transitions

_FALSE_ALARM = 1e-7
_QUERIES = 256


def check_symmetry(real: Transitions, images: Transitions, discrete: bool) -> None:
    """Raise :class:`ContradictionError` if the two differ by more than chance explains."""
    suspect = _discrete_mismatch(real, images) if discrete else _continuous_mismatch(real, images)
    if suspect is not None:
        state = int(images.states[suspect, 0]) if discrete else images.states[suspect].round(4)
        raise ContradictionError(
            f"The declared symmetry is wrong. Real steps with action {images.actions[suspect]} "
            f"{'from' if discrete else 'near'} the state {state} do not go as the mirrored ones do."
        )


def _labels(*columns: NDArray[Any]) -> Ints:
    """One number for each distinct combination of the columns."""
    labels = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        labels = np.unique(labels * len(values) + codes, return_inverse=True)[1]
    return labels


def _discrete_mismatch(real: Transitions, images: Transitions) -> int | None:
    """Compare where each pair leads, and then what each move pays."""
    states, actions, rewards, successors, terminated, _ = (
        np.concatenate([np.ravel(a), np.ravel(b)]) for a, b in zip(real, images, strict=True)
    )
    pair = _labels(states, actions)
    move = _labels(pair, successors)
    generous = rewards > (np.bincount(move, rewards) / np.bincount(move))[move] + 1e-9
    suspect = _lopsided(pair, move, move)
    if suspect is None:
        ending = _labels(move, terminated)
        suspect = _lopsided(move, _labels(ending, generous), _labels(ending, rewards))
    return suspect


def _lopsided(cause: Ints, effect: Ints, exact_effect: Ints) -> int | None:
    """An image whose effect is too rare among real steps with its cause, by Fisher's exact test.

    The first half of each array is real, and the second mirrored.
    """
    half = len(cause) // 2
    seen, first, times = np.unique(effect[half:], return_index=True, return_counts=True)
    owner = cause[half:][first]
    totals = np.bincount(cause)[owner], np.bincount(effect)[seen], np.bincount(cause[half:])[owner]
    chance = hypergeom.sf(times - 1, *totals)

    # Where chance has never had a part, a mismatch gets far less benefit of the doubt.
    causes = len(np.unique(cause[:half]))
    deterministic = half - causes >= 200 and len(np.unique(exact_effect[:half])) == causes
    bar = 0.02 if deterministic else _FALSE_ALARM / len(seen)
    return int(first[np.argmin(chance)]) if np.min(chance) < bar else None


def _continuous_mismatch(real: Transitions, images: Transitions) -> int | None:
    """Predict each step from its real neighbours, and see whether mirrored ones fare far worse."""
    spread = real.states.std(axis=0) + 1e-300
    effects, image_effects = (
        np.column_stack([steps.successors - steps.states, steps.rewards, steps.terminated])
        for steps in (real, images)
    )
    floor = 0.1 * effects.std(axis=0) + 1e-6 * np.abs(effects).max(axis=0) + 1e-12
    neighbours = 2 * real.states.shape[1] + 6
    for action in np.unique(images.actions):
        known = real.actions == action
        if known.sum() < 2 * neighbours:
            continue
        tree, own = KDTree(real.states[known] / spread), effects[known]
        sample = _thinned(np.arange(len(own)))
        usual, reach = _misfit(tree, own, tree.data[sample], own[sample], range(2, neighbours + 2))
        asked = _thinned(np.flatnonzero(images.actions == action))
        points = images.states[asked] / spread
        misfit, distance = _misfit(
            tree, own, points, image_effects[asked], range(1, neighbours + 1)
        )
        covered = distance <= np.quantile(reach, 0.9)
        wrong = covered & (misfit > 3 * np.quantile(usual, 0.98, axis=0) + floor).any(axis=1)
        if wrong.sum() >= max(8, 0.4 * covered.sum()):
            return int(asked[wrong][0])
    return None


def _thinned(rows: Ints) -> Ints:
    return rows[:: 1 + len(rows) // _QUERIES]


def _misfit(
    tree: KDTree, known: Floats, points: Floats, effects: Floats, ranks: range
) -> tuple[Floats, Floats]:
    """The error of a local linear fit at each point, and how far the fit had to extrapolate."""
    near = tree.query(points, k=list(ranks))[1]
    offsets = tree.data[near] - points[:, None]
    design = np.concatenate([np.ones((*offsets.shape[:2], 1)), offsets], axis=2)
    weights = np.linalg.pinv(design, rcond=1e-6)[:, 0]
    predicted = np.einsum("pk,pke->pe", weights, known[near])
    stretch = np.einsum("pk,pk->p", np.abs(weights), (offsets**2).sum(axis=2))
    # If the neighbours lie in a plane that misses the point, no weights can reach it.
    missed = np.abs(np.einsum("pk,pkd->pd", weights, offsets)).max(axis=1) > 1e-3
    return np.abs(effects - predicted), np.where(missed, 1e300, stretch)
