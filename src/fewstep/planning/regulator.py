"""The linear controller of a live loop, and the changes of its weights that are worth trying."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.guard import Guard
from fewstep.core.history import History
from fewstep.least_squares import Ridge
from fewstep.models.loops.record import Record
from fewstep.models.loops.replay import Control


@dataclass(frozen=True)
class Regulator:
    """u = [1, y, m] @ the first ``weights``. With the rest, [1, y] gives the action that is
    taken to have held before an episode. A replay from the middle of one has the logged memory.
    """

    record: Record
    history: History
    states: Floats  # [y, m] at each row of the record
    guard: Guard  # Its overrides take this history.
    weights: Floats
    dither: Floats | None = None  # by row; the controller does not remember it
    loads: Floats | float = 0.0  # by model; they add to the action without the controller knowing
    shifts: Floats | None = None  # by model, row and reading; they add to what it is shown

    def started(self) -> Control:
        size, history, last = self.history.readings, self.history, list[Floats]()
        feedback, resting = np.split(self.weights, [1 + self.states.shape[1]], axis=-2)

        guard = self.guard
        forecasts = np.reshape(
            [it.weights for it in guard.overrides], (-1, 1 + self.states.shape[1])
        )

        def control(states: Floats, rows: Ints) -> Floats:
            readings = states[..., :size]
            if self.shifts is not None:
                readings = readings + self.shifts[np.arange(len(rows))[:, None], rows]
            if last:
                memory, previous = history.after(*last), last[-1]
            else:
                is_first = self.record.ages[rows, None] <= 0
                cold = history.first(readings, _affine(readings, resting))
                memory = np.where(is_first, cold, self.states[rows, size:])
                previous = self.record.earlier[rows, size:]
            inputs = np.concatenate([readings, memory], axis=-1)
            foreseen = _columns(forecasts[:, 0] + inputs @ forecasts[:, 1:].T)
            actions = list(map(_clip, _columns(_affine(inputs, feedback)), *guard.bounds))
            actions = guard.held(foreseen, actions, _clip)
            if not last:
                previous = np.where(is_first, np.stack(actions, axis=-1), previous)
            taken = np.stack(guard.allowed(actions, _columns(previous), _clip), axis=-1)
            last[:] = memory, readings, taken
            if self.dither is None:
                return np.asarray(taken + self.loads)
            return np.stack(guard.allowed(_columns(taken + self.dither[rows]), None, _clip), -1)

        return control


def _columns(rows: Floats) -> list[Floats]:
    return [rows[..., at] for at in range(rows.shape[-1])]


def _clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    return np.minimum(np.maximum(values, low), high)  # np.clip takes three times as long.


def _affine(inputs: Floats, weights: Floats) -> Floats:
    return np.asarray(weights[..., 0, :] + (inputs[..., None, :] @ weights[..., 1:, :])[..., 0, :])


class Family:
    """The regulators that use only what matters, and that leave none of the ``errors`` standing.

    That is integral action: the weights of each actuator's own past sum to one, so that in a steady
    state all else must sum to zero, and all else is a sum of those errors.
    """

    def __init__(self, regulator: Regulator, matters: Flags, errors: Floats | None) -> None:
        states, history, actions = regulator.states, regulator.history, regulator.record.actions
        size, count = history.readings, actions.shape[1]
        self._design = np.column_stack([np.ones(len(states)), states])
        self._span, self._size = np.ptp(actions, axis=0), size
        roots = np.array([-1, *range(size), *history.roots()])
        spread = np.append(1, states.std(axis=0))
        varies = spread > 1e-9 * np.abs(self._design).max(axis=0)
        standardising = np.diag(1 / np.where(varies, spread, 1))
        standardising[0, 1:] = -states.mean(axis=0) * standardising.diagonal()[1:]
        is_used = np.append(matters, True)[roots] & varies
        basis, self._base = standardising[:, is_used], np.zeros((len(roots), count))
        self._readings = standardising[: 1 + size, : 1 + size][:, is_used[: 1 + size]]
        if errors is not None:
            # A set point that has never moved has no weight of its own, and is a constant.
            is_still = np.append(False, ~varies[1 : 1 + size])
            errors = errors.copy()
            errors[:, 0] += errors[:, is_still] @ self._design[0, : 1 + size][is_still]
            errors[:, is_still] = 0
            sums = np.arange(-1, size + count)[:, None] == roots
            others = null_space(np.pad(errors, ((0, 0), (0, count)))).T @ sums @ basis
            lengths = np.linalg.norm(others, axis=1, keepdims=True)
            basis = basis @ null_space(others / (lengths + 1e-12 * lengths.max()), rcond=1e-13)
            self._base[[roots.tolist().index(size + it) for it in range(count)], range(count)] = 1
        self._basis = _whitened(basis, self._design)

    def nearest(self, actions: Floats) -> Floats:
        """The feedback that comes closest to these actions at the record's rows."""
        design, left = self._design @ self._basis, actions - self._design @ self._base
        return self._base + self._basis @ Ridge(design, 1e-9 * len(design)).fit(left)

    def directions(self, with_starts: bool) -> Floats:
        """Each changes the logged steps' actions by a like amount."""
        starts = _whitened(self._readings, self._design[:, : 1 + self._size])
        columns = np.pad(self._basis, ((0, len(starts)), (0, 0)))
        if with_starts:
            columns = np.hstack([columns, np.pad(starts, ((len(self._basis), 0), (0, 0)))])
        directions = np.asarray(np.kron(columns.T, np.diag(self._span)), float)
        return directions.reshape(-1, len(columns), len(self._span))


def _whitened(basis: Floats, design: Floats) -> Floats:
    effects = design @ basis
    variances, axes = np.linalg.eigh(effects.T @ effects / len(effects))
    return np.asarray(basis @ axes / np.sqrt(np.maximum(variances, 0) + 1e-3))
