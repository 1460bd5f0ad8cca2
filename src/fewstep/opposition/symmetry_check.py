"""Testing a declared symmetry: mirrored steps should look like real ones from the same place."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import hypergeom

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.errors import ContradictionError
from fewstep.core.rows import Columns

_FALSE_ALARM = 1e-7
_QUERIES = 256


def check_symmetry(real: Columns, images: Columns, discrete: bool) -> None:
    """Raise :class:`ContradictionError` if the two differ by more than chance explains."""
    suspect = _discrete_mismatch(real, images) if discrete else _continuous_mismatch(real, images)
    if suspect is not None:
        state = int(images.states[suspect, 0]) if discrete else images.states[suspect].round(4)
        raise ContradictionError(
            f"The declared symmetry is wrong. Real steps with action {images.actions[suspect]} "
            f"{'from' if discrete else 'near'} the state {state} do not go as the mirrored ones do."
        )


def _labels(*columns: Floats | Ints | Flags) -> Ints:
    """One number for each distinct combination of the columns."""
    labels = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        labels = np.unique(labels * len(values) + codes, return_inverse=True)[1]
    return labels


def _discrete_mismatch(real: Columns, images: Columns) -> int | None:
    """Fisher's exact test of how often each pair has each outcome, among real and mirrored."""
    both = Columns(*(np.concatenate([a, b]) for a, b in zip(real, images, strict=True)))
    count = len(real.actions)
    pair = _labels(both.states[:, 0], both.actions)
    tried, mirrored = np.bincount(pair), np.bincount(pair[count:], minlength=pair.max() + 1)
    generous = both.rewards > (np.bincount(pair, both.rewards) / tried)[pair] + 1e-9
    outcome = _labels(pair, both.successors[:, 0], both.terminated, generous)

    seen, first = np.unique(outcome[count:], return_index=True)
    owner, among_images = pair[count:][first], np.bincount(outcome[count:])[seen]
    chance = hypergeom.sf(
        among_images - 1, tried[owner], np.bincount(outcome)[seen], mirrored[owner]
    )

    # A task that has never shown any chance gets far less benefit of the doubt.
    pairs = len(np.unique(pair[:count]))
    exact = _labels(pair[:count], outcome[:count], real.rewards)
    deterministic = count - pairs >= 200 and exact.max() + 1 == pairs
    bar = 0.02 if deterministic else _FALSE_ALARM / len(seen)
    return int(first[np.argmin(chance)]) if np.min(chance) < bar else None


def _continuous_mismatch(real: Columns, images: Columns) -> int | None:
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
