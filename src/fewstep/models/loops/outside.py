"""Readings that no action moves, such as set points and measured loads.

They are those whose changes nothing but their own past helps to predict (Granger, 1969). To model
one by mistake costs little, since its replayed errors still hold nearly all of its changes.
"""

import re

import numpy as np

from fewstep.core.arrays import Flags
from fewstep.core.limits import LONGEST_HISTORY
from fewstep.core.log import HELD, RewardFormula
from fewstep.models.explaining import explains, fitted, standard
from fewstep.models.loops.record import Record
from fewstep.models.loops.rewards import paid_for
from fewstep.models.loops.set_points import tracked_errors
from fewstep.tables.table import fold, without_unit

_LAGS, _RATES = 2, (1 / 4, 1 / 16, 1 / 64)
_SET_POINT = r".*\b(sp|sv|set ?point|target|ref|reference)\b.*"
_BY_ITS_TIMING = 0.03  # Other signals foretell a little of a jump that comes on time.
_TURNS = 40
_FREE = 1e-3  # of an action's variance


def outside_inputs(record: Record, names: list[str]) -> Flags:
    history, size = record.history(_LAGS, _LAGS, _RATES), len(names)
    kept = record.ages >= _LAGS
    columns = standard(np.hstack([record.states(history), record.actions])[kept])
    roots = np.array([*range(size), *history.roots(), *range(size, record.signals.shape[1])])
    found = []
    for at, change in enumerate((record.successors - record.readings)[kept].T):
        is_held = np.mean(change == 0) > HELD
        is_named = re.fullmatch(_SET_POINT, fold(without_unit(names[at]))) is not None
        own = np.column_stack([np.ones(len(change)), columns[:, roots == at]])
        others = np.column_stack([columns[:, roots != at], standard(change[:, None])])
        others -= fitted(own, others)
        others, news, by_action = others[:, :-1], others[:, -1], roots[roots != at] >= size
        least = _BY_ITS_TIMING if is_held else 0
        is_moved = any(explains(it, news, least, 0) for it in (others, others[:, by_action]))
        # An action that only follows this reading may move it without a trace.
        is_tested = others[:, -record.actions.shape[1] :].var(axis=0).max() > _FREE
        found.append(not change.any() or (is_held and is_named) or (is_tested and not is_moved))
    return np.array(found)


def is_idle(record: Record, outside: Flags) -> bool:
    """Whether no reading is seen to answer the actions, however long their dead time."""
    kept, moved = record.ages >= _LAGS, record.readings[:, ~outside]
    own = standard(np.hstack([np.roll(moved, it, axis=0) for it in range(1 + _LAGS)])[kept])
    own = np.column_stack([np.ones(len(own)), own])
    actions = np.hstack([np.roll(record.actions, it, axis=0) for it in range(LONGEST_HISTORY)])
    both = standard(np.hstack([record.successors[:, ~outside] - moved, actions])[kept])
    changes, actions = np.hsplit(both - fitted(own, both), [moved.shape[1]])
    return not any(explains(actions, it, 0, 0) for it in changes.T)


def _are_slow(record: Record) -> Flags:
    """Whether each reading wanders so slowly that the record holds few of its turns."""
    readings = standard(record.readings)
    near, far = (
        (readings[lag:] * readings[:-lag]).mean(axis=0) for lag in (1, 2 + len(record) // _TURNS)
    )
    return np.asarray(far > np.maximum(near, 0.2) / 2)  # A sensor's noise lowers both alike.


def without_doubtful(
    outside: Flags, record: Record, reward: RewardFormula, limited: Flags
) -> Flags:
    """Few steps may not show that a slow reading, such as a position, answers the action. If it
    were replayed, letting go of it would look like a saving. So a varying reading is modelled if
    it is paid for, ``limited`` or too slow to judge, unless it is another's set point.
    """
    doubtful = outside & ~record.is_held & (paid_for(record, reward) | limited | _are_slow(record))
    if doubtful.any():
        doubtful &= ~tracked_errors(record, reward, outside)[:, 1:].any(axis=0)
    return np.asarray(outside & ~doubtful)
