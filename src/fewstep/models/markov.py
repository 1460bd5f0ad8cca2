"""Checking that the observation is the whole state, which is the Markov property.

The estimate assumes that what happens next depends only on the observation and the action. Then
nothing in earlier rows can predict the errors of a regression on those two. If something does,
a model of single steps can be confidently wrong.
"""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.log import Log, even_pieces
from fewstep.features.placed import frame_around, place_features
from fewstep.models.explaining import CHANCE, explains, fitted, standard

_PIECES, _PIECE = 12, 500  # the runs of rows that a long log is judged by
_CENTRES, _OVERLAP, _SQUARED = 192, 3.0, 12
_ACTION_LAGS, _SPANS = 12, (1, 8, 32)
# The shares of the errors, and of the whole variance, that must be explained.
_BY_THE_PAST, _BY_MOVES, _BY_BIAS = (0.08, 0.004), (0.3, 1e-5), (0.1, 0.1)
_AT_ALL, _PLAINLY = (0.02, 1e-3), (0.1, 0.01)
_FEWEST_PAIRS = 150
_FORETOLD, _SLIGHT = 0.1, 0.01  # shares of an action's variance
# The share of its errors that a late reward keeps, with and without other signs of the past.
_LATE, _PLAINLY_LATE, _NEGLIGIBLE = 0.9, 0.4, 1e-3


class Memory(NamedTuple):
    """What earlier rows tell that the observation does not."""

    hidden: tuple[str, ...] = ()
    """The readings, or the reward, that they help to predict."""
    cause: str | None = None
    """One of the reasons for which an :class:`Assessment` gives no estimate."""


def depending_on_the_past(log: Log, is_table: bool) -> Memory:
    steps = _Steps(log, is_table, log.usable & ~log.terminated)
    names = [*log.columns["observation"], *log.columns.get("cost", log.columns.get("reward", []))]
    if not steps.are_enough():
        return _between_rewards(log, is_table, names[-1])
    moves = np.abs(steps.actions - steps.before(steps.actions, 1)) * (steps.ages > 0)[:, None]
    # Of the moves too, only the part that the present does not tell is of interest.
    targets = np.hstack([steps.outcomes, standard(np.hstack([moves, moves**2]))])
    errors, moves = np.hsplit(steps.residuals(steps.states, steps.actions, targets), [len(names)])
    persists = [_persists(steps, own) for own in errors.T]
    hidden = tuple(name for name, holds in zip(names, persists, strict=True) if holds)
    if any(persists[:-1]):
        return Memory(hidden, "hidden state")
    if _is_action_late(steps):
        return Memory((), "late action")
    unexplained = errors[:, -1] - fitted(moves, errors[:, -1])
    if log.formula is None and _is_late(steps, unexplained, _LATE if hidden else _PLAINLY_LATE):
        return Memory((names[-1],), "late reward")
    if explains(moves, errors[:, -1], *_BY_MOVES):
        return Memory((names[-1],), "cost on moves")
    if hidden:
        return Memory(hidden, "hidden state")
    return _confounding(steps, errors, names)


def hidden_readings(log: Log) -> list[str]:
    """The readings that earlier steps help to predict."""
    if not len(log) or not (steps := _Steps(log, False, log.usable)).are_enough():
        return []
    errors = steps.residuals(steps.states, steps.actions, steps.outcomes[:, :-1])
    names = log.columns["observation"]
    return [name for name, own in zip(names, errors.T, strict=True) if _persists(steps, own)]


class _Steps:
    """Runs of consecutive steps, with each column in units of its own spread."""

    def __init__(self, log: Log, is_table: bool, kept: Flags) -> None:
        rows = even_pieces(len(log), _PIECES, _PIECE)
        rows = rows[kept[rows]]
        self.ages = log.ages_among(rows)
        changes = np.nan_to_num(log.successors[rows] - log.observations[rows])
        self.states, self.actions = standard(log.observations[rows]), standard(log.actions[rows])
        self.outcomes = standard(np.column_stack([changes, log.rewards[rows]]))
        self._is_table = is_table

    def are_enough(self) -> bool:
        """Whether enough of them follow another, for a test of what the past tells."""
        return bool(np.count_nonzero(self.ages) >= 10 * (_ACTION_LAGS * self.actions.shape[1] + 3))

    def before(self, values: Floats, lag: int) -> Floats:
        """The values so many steps earlier, or zero where the run is younger than that."""
        return np.asarray(np.roll(values, lag, axis=0) * (self.ages >= lag)[:, None])

    def mean_before(self, values: Floats, lag: int, span: int) -> Floats:
        return np.asarray(sum(self.before(values, lag + more) for more in range(span)) / span)

    def residuals(self, states: Floats, actions: Floats, targets: Floats) -> Floats:
        """What these states and actions leave unexplained, allowing for what they fit by chance."""
        if self._is_table:
            pairs = np.unique(np.hstack([states, actions]), axis=0, return_inverse=True)[1].ravel()
            counts = np.bincount(pairs)
            means = np.column_stack([(np.bincount(pairs, it) / counts)[pairs] for it in targets.T])
            used = len(counts)
        else:
            design = _design(states, actions)
            means, used = fitted(design, targets), design.shape[1]
        return np.asarray((targets - means) * np.sqrt(len(states) / max(len(states) - used, 1)))


def _design(states: Floats, actions: Floats) -> Floats:
    frame, size = frame_around(states), states.shape[1]
    points, count = frame.points(states), min(_CENTRES, len(states) // 10)
    rng = np.random.default_rng(0)
    features = place_features(frame, points, np.eye(size), count, _OVERLAP, rng)(points)
    crossed = actions[:, :, None] * features[:, None, : 1 + size + count // 8]
    both = np.hstack([actions, states])[:, :_SQUARED]  # Costs are often quadratic.
    left, right = np.triu_indices(both.shape[1])
    return np.hstack([features, both[:, left] * both[:, right], crossed.reshape(len(states), -1)])


def _persists(steps: _Steps, errors: Floats) -> bool:
    """Whether the errors follow earlier actions, as with dead time, or earlier errors.

    A sensor's noise links each error to the one just before it and does little harm, so that one
    is passed over.
    """
    past = [steps.mean_before(errors[:, None], 2, span) for span in _SPANS]
    past += [steps.before(steps.actions, lag) for lag in range(1, 1 + _ACTION_LAGS)]
    # Where an action's effect drifts, the errors follow earlier ones only after like actions.
    past.append(steps.actions * steps.mean_before(steps.actions * errors[:, None], 2, _SPANS[-1]))
    return explains(np.hstack(past), errors, *_BY_THE_PAST)


def _between_rewards(log: Log, is_table: bool, name: str) -> Memory:
    """In episodes too short for the other tests, whether a reward follows the one before it."""
    steps = _Steps(log, is_table, np.ones(len(log), bool))
    if np.count_nonzero(steps.ages) >= _FEWEST_PAIRS:
        errors = steps.residuals(steps.states, steps.actions, steps.outcomes[:, -1:])
        if explains(steps.before(errors, 1), errors[:, 0], *_BY_THE_PAST):
            return Memory((name,), "hidden state")
    return Memory()


def _is_action_late(steps: _Steps) -> bool:
    """Whether a reading changes with the action on the row that it arrives on, not the one before.

    A controller's action also follows the new reading, but tells nothing more of the old one.
    """
    later = np.flatnonzero(steps.ages > 0)
    old, new, nothing = steps.states[later - 1], steps.states[later], steps.actions[later, :0]
    own, following, size = steps.actions[later - 1], steps.actions[later], steps.actions.shape[1]
    targets = np.hstack([own, following, steps.outcomes[later - 1, :-1]])
    own, free, changes = np.hsplit(steps.residuals(old, nothing, targets), [size, 2 * size])
    if any(explains(own, it, *_AT_ALL) for it in (*changes.T, *free.T)):
        return False
    if not any(explains(free, it, *_PLAINLY) for it in changes.T):
        return False
    free, old = np.hsplit(steps.residuals(new, nothing, np.hstack([following, old])), [size])
    return any(explains(old, it, *_PLAINLY) for it in free.T)


def _confounding(steps: _Steps, errors: Floats, names: list[str]) -> Memory:
    """Whether the actions may vary because of something unseen, whose effect passes for theirs.

    Only the part of an action that earlier rows do not foretell, such as dither, is free of that
    bias. It must exist, and have the same effect as the rest (Hausman, 1978).
    """
    later, size = steps.ages >= 2, steps.actions.shape[1]
    signals = np.hstack([steps.actions, steps.states])
    earlier = steps.before(signals, 1), steps.before(signals, 2), steps.mean_before(signals, 1, 16)
    if later.sum() < 30 * signals.shape[1]:
        return Memory()
    states, targets = steps.states[later], np.hstack([steps.actions, *earlier])[later]
    free, past = np.hsplit(steps.residuals(states, states[:, :0], targets), [size])
    moves = (steps.actions - steps.before(steps.actions, 1))[later]
    for own, news, move in zip(free.T, (free - fitted(past, free)).T, moves.T, strict=True):
        if own.var() < _SLIGHT:
            continue
        if news.var() < _FORETOLD * min(own.var(), move.var()):
            return Memory((), "integrator")
        # The bias that the news reveals is in the effect of all that the action varies by.
        share = news.var() / own.var()
        hidden = tuple(
            name
            for name, error in zip(names, errors[later].T, strict=True)
            if explains(news[:, None], error, *(share * least for least in _BY_BIAS))
        )
        if hidden:
            return Memory(hidden, "hidden state")
    return Memory()


def _is_late(steps: _Steps, errors: Floats, kept: float) -> bool:
    """Whether the step before explains a row's reward better than the row's own does."""
    later, rewards = np.flatnonzero(steps.ages > 0), steps.outcomes[:, -1:]
    own = np.square(errors[later]).mean()
    if own < _NEGLIGIBLE:
        return False
    arrivals = np.hstack([steps.states[later - 1], steps.states[later]])
    targets = np.hstack([rewards, steps.actions])[later]
    late, free = np.hsplit(steps.residuals(arrivals, steps.actions[later - 1], targets), [1])
    left, by_own_action = np.square(late).mean(), np.square(fitted(free, late)).mean()
    # If the row's own action still matters, both actions only stand in for something unseen.
    is_unseen = by_own_action > (_SLIGHT + CHANCE / len(later)) * left
    return bool(left < (_PLAINLY_LATE if is_unseen else kept) * own)
