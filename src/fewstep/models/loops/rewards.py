"""What any step would pay, where the log gives only a column of rewards.

A loop's cost is nearly always a sum of a few terms: the square or the size of an error, of the
action or of its move, or a charge past some threshold. So such terms are chosen one at a time, by
orthogonal least squares (Chen, Billings and Luo, 1989).
"""

import itertools

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.log import RewardFormula, thinned
from fewstep.least_squares import Ridge
from fewstep.models.explaining import standard
from fewstep.models.loops.record import Record

_ROWS, _MOST_TERMS, _CROSSED_UP_TO = 4000, 30, 14
_RAMPED, _KNOTS = 12, (1 - np.cos(np.linspace(0, np.pi, 33))) / 2  # closer in the tails
_EXACT = 1e-7  # of the rewards' variance


class LearnedReward:
    """A ``RewardFormula`` of v = [1, y, u, y', u's move, y and y' less each outside input].

    Each term is a product of two of those, or a ramp in one or in its size, which may be a step.
    """

    def __init__(self, record: Record, outside: Flags, weights: Floats | None = None) -> None:
        size, actions = len(outside), record.actions.shape[1]
        now = np.eye(2 * (size + actions) + size)[size + actions :]  # by [earlier, present, y']
        y, u, after = np.split(now, [size, size + actions])
        moves = u - np.eye(len(now.T))[size : size + actions]
        errors = [a - b for a in (*y[~outside], *after[~outside]) for b in y[outside]]
        self._mixing = np.vstack([y, u, after[~outside], moves, *errors]).T
        rows = thinned(np.flatnonzero(record.ages > 0), _ROWS)
        steps = record.earlier[rows], record.signals[rows], record.successors[rows]
        raw = np.hstack(steps) @ self._mixing
        # Errors and moves matter by their distance from zero, and the rest has no known origin.
        is_difference = np.arange(raw.shape[1]) >= size + actions + (~outside).sum()
        self._origin = np.where(is_difference, 0, raw.mean(axis=0))
        self._unit = np.where(raw.std(axis=0) > 0, raw.std(axis=0), np.inf)

        values, every = self._variables(*steps), range(1, 1 + raw.shape[1])
        crossed = itertools.combinations(range(1, 1 + (~is_difference).sum())[:_CROSSED_UP_TO], 2)
        pairs = [*((0, i) for i in every), *((i, i) for i in every), *crossed]
        both = np.hstack([values, np.abs(values)])
        likeness = np.abs(standard(record.rewards[rows, None]).T @ standard(both))[0]
        ramps = []
        for at in np.argsort(-likeness)[:_RAMPED]:
            knots = np.unique(np.quantile(both[:, at], _KNOTS))
            ramps += [(at, low, high) for low, high in itertools.pairwise(knots)]
            ramps += [(at, low, np.inf) for low in knots[::2]]
        pairs += [(0, len(values.T) + i) for i in every]
        self._pairs, self._ramps = np.array(pairs), np.array(ramps).reshape(-1, 3)
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        chosen = _forward_selection(self._terms(values), record.rewards[rows], weights)
        self._pairs = np.vstack([[0, 0], self._pairs[chosen[chosen < len(pairs)]]])
        self._ramps = self._ramps[chosen[chosen >= len(pairs)] - len(pairs)]
        self._drop_unused()

        terms = self._terms(self._variables(*steps))
        self._weights = Ridge(terms, 1e-9, weights).fit(record.rewards[rows])
        self._most = (terms @ self._weights).max()

    def __call__(self, earlier: Floats, signals: Floats, successors: Floats) -> Floats:
        terms = self._terms(self._variables(earlier, signals, successors))
        return np.asarray(np.minimum(terms @ self._weights, self._most))

    def _drop_unused(self) -> None:
        """A replay pays for millions of steps, and a wide log has hundreds of variables."""
        is_used = np.zeros((2, 1 + len(self._unit)), bool)  # as it is, and by its size
        is_used.flat[np.append(self._pairs, self._ramps[:, 0]).astype(int)] = True
        kept = is_used.any(axis=0)
        places = np.cumsum(np.tile(kept, 2)) - 1
        self._pairs, self._ramps[:, 0] = places[self._pairs], places[self._ramps[:, 0].astype(int)]
        self._mixing = self._mixing[:, kept[1:]]
        self._origin, self._unit = self._origin[kept[1:]], self._unit[kept[1:]]

    def _variables(self, *steps: Floats) -> Floats:
        values = (np.concatenate(steps, axis=-1) @ self._mixing - self._origin) / self._unit
        return np.concatenate([np.ones_like(steps[0][..., :1]), values], axis=-1)

    def _terms(self, values: Floats) -> Floats:
        values, (at, low, high) = np.concatenate([values, np.abs(values)], axis=-1), self._ramps.T
        products = values[..., self._pairs[:, 0]] * values[..., self._pairs[:, 1]]
        return np.concatenate([products, np.clip(values[..., at.astype(int)], low, high)], axis=-1)


def _forward_selection(terms: Floats, targets: Floats, weights: Floats) -> Ints:
    """The columns that each explain more of what is left than chance would, in that order."""
    root = np.sqrt(weights)
    terms = (terms - weights @ terms / weights.sum()) * root[:, None]
    left = (targets - weights @ targets / weights.sum()) * root
    floor, total, chosen = 1e-9 * np.square(terms).sum(axis=0) + 1e-30, left @ left, list[int]()
    by_chance = 2 * np.log(len(targets) * terms.shape[1]) / len(targets)
    while len(chosen) < _MOST_TERMS and left @ left > _EXACT * total:
        gains = np.square(left @ terms) / (np.einsum("ij,ij->j", terms, terms) + floor)
        if gains.max() < by_chance * (left @ left):
            break
        chosen.append(best := int(gains.argmax()))
        direction = terms[:, best] / np.linalg.norm(terms[:, best])
        left = left - direction * (direction @ left)
        terms -= np.outer(direction, direction @ terms)
    return np.array(chosen, np.int64)


def paid_for(record: Record, reward: RewardFormula) -> Flags:
    """The readings that the reward depends on."""
    steps = record.earlier, record.signals, record.successors
    usual, effects = reward(*steps), []
    for at in range(record.readings.shape[1]):
        swapped = [it.copy() for it in steps]
        for own in swapped:
            own[:, at] = own[::-1, at].copy()
        with np.errstate(all="ignore"):
            effects.append(np.nanmean(np.abs(reward(*swapped) - usual)))
    return np.asarray(np.array(effects) > 0.1 * np.abs(usual - usual.mean()).mean())
