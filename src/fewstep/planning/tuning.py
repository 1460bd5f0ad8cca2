"""Tuning a linear controller by its cost in replays of the log.

With a history, such a controller includes PID, feedforward and a Smith predictor. The square root
of each step's cost is a residual for the method of Levenberg and Marquardt, whose derivatives come
from replaying every nudge of the weights under the same disturbances. The replays are in models
with less and more gain than was fitted, which leaves the controller a margin of stability.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np

from fewstep.core.actions import nearest_among
from fewstep.core.arrays import Floats, Ints
from fewstep.core.history import History
from fewstep.core.log import RewardFormula
from fewstep.core.reading_limits import Limits
from fewstep.features.placed import Frame, frame_around
from fewstep.least_squares import Ridge
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import Windows
from fewstep.models.loops.replay import REACH, Control, Models, Played, replayed

_GAIN_MARGIN = 1.25
_LONGEST, _PARTICLES, _ROUNDS = 200, 1500, 8
_WORK = 40_000  # rounds x weights x the model's features, which keeps a wide log to seconds
_DAMPINGS, _STRIDES = (1e-4, 1e-2, 0.3, 10), (2.0, 1.0, 0.4)
# Each of these costs as much as the log's mean step: a move of so many of the action's ranges, and
# straying past the logged readings by so many of theirs.
_MOVE, _STRAYING = 0.7, 0.05


class Tunable(Protocol):
    """A dataclass with ``weights``, which may have a first axis with an entry for each particle."""

    def started(self) -> Control:
        """For one replay."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


@dataclass(frozen=True)
class LinearControl:
    """u = [1, the point of [y, m] in ``frame``] @ ``weights``, between ``low`` and ``high``."""

    history: History
    frame: Frame
    reach: Floats
    """How far each number of that point may go, where 1 is the edge of its logged range."""
    weights: Floats
    low: Floats
    high: Floats
    lines: list[Floats] | None = None
    """The values that each actuator is then rounded to, if any."""

    def started(self) -> Control:
        last: list[Floats] = []

        def control(states: Floats, rows: Ints) -> Floats:
            readings = states[..., : self.history.readings]
            memory = self.history.after(*last) if last else self.history.first(readings)
            design = _design(self.frame, np.concatenate([readings, memory], axis=-1), self.reach)
            actions = self._allowed((design[..., None] * self.weights).sum(axis=-2))
            last[:] = memory, readings, actions
            return actions

        return control

    def _allowed(self, actions: Floats) -> Floats:
        if self.lines is None:
            return np.asarray(np.clip(actions, self.low, self.high))
        nearest = [nearest_among(line, actions[..., at]) for at, line in enumerate(self.lines)]
        return np.stack(nearest, axis=-1)


def _design(frame: Frame, states: Floats, reach: Any = 1.0) -> Floats:
    return np.concatenate([np.ones_like(states[..., :1]), frame.points(states, reach)], axis=-1)


class Tuner:
    count = 24  # windows
    settled = 0.01  # the share of the cost that a round must save for there to be another
    breach = 0.003  # To pass a limit by so much of a reading's range costs as much as a mean step.
    clearance = 0.02  # of a reading's range, within its limit
    nudges = 0.02, 0.002  # Only a coarse one feels a charge past a threshold.
    leeway = 0.0  # how far past the logged readings is not yet straying, as a share of their range

    def __init__(
        self,
        plant: Plant,
        reward: RewardFormula,
        limits: Limits,
        windows: Windows,
        rng: np.random.Generator,
    ) -> None:
        self._plant, self._reward, self._limits = plant, reward, limits
        chosen = rng.permutation(len(windows.starts))
        starts, lengths = windows.take(np.resize(chosen, self.count))
        self._windows = Windows(starts, np.minimum(lengths, _LONGEST))
        gains = _GAIN_MARGIN ** rng.permutation(np.linspace(-1, 1, self.count))
        self._models = Models.drawn(plant, gains, rng)

    def tuned(self, history: History, simpler: LinearControl | None = None) -> LinearControl:
        """It starts as a copy of the log, one without feedback, or the ``simpler`` controller."""
        record = self._plant.record
        states, size = record.states(history), history.readings
        ends = np.vstack([record.signals, np.hstack([record.successors, record.actions])])
        frame = frame_around(ends[:, roots := [*range(size), *history.roots()]])
        # Feedback that stopped at the edge of the log could hold the actuator wide open for ever.
        is_moved = np.pad(~self._plant.outside, (0, record.actions.shape[1]))
        reach = np.where(is_moved[roots], REACH, 1.0)
        design, span = _design(frame, states), np.ptp(record.actions, axis=0)
        matters = np.append(True, self._plant.matters[roots])
        design = design * matters
        is_blind = np.append(True, np.pad(self._plant.outside, (0, len(history.rates))))
        firsts = [
            Ridge(used, 1e-6 * len(used)).fit(record.actions)
            for used in (design, design * is_blind)
        ]
        if simpler is not None:
            firsts.append(np.pad(simpler.weights, ((0, len(history.rates)), (0, 0))))
        control = LinearControl(
            history, frame, reach, firsts[0], record.actions.min(0), record.actions.max(0)
        )

        # Along these directions, the weights change the logged steps' actions by like amounts.
        variances, axes = np.linalg.eigh(design[:, matters].T @ design[:, matters] / len(design))
        axes = np.eye(len(matters))[:, matters] @ axes
        directions = np.kron((axes / np.sqrt(np.maximum(variances, 0) + 1e-3)).T, np.diag(span))
        directions = directions.reshape(-1, *firsts[0].shape)
        return self.descended(control, np.array(firsts), directions)

    def descended[C: Tunable](self, control: C, firsts: Floats, directions: Floats) -> C:
        """The best of the ``firsts`` weights, improved along the ``directions``."""
        weights, cost = self._best(control, firsts)
        rounds = np.clip(_WORK // (len(directions) * self._plant.design.shape[1]), 1, _ROUNDS)
        for nudge in self.nudges:
            for _ in range(rounds):
                moves = np.tensordot(
                    self._moves(control, weights, nudge * directions), directions, 1
                )
                tried = np.array([weights, *(weights + nudge * moves)])
                before, (weights, cost) = cost, self._best(control, tried)
                if cost > (1 - self.settled) * before:
                    break
        return replace(control, weights=weights)

    def _moves(self, control: Tunable, weights: Floats, nudges: Floats) -> Floats:
        """Steps to try, from bold to cautious, in multiples of the ``nudges``."""
        residuals = np.sqrt(self._costs(control, np.array([weights, *(weights + nudges)])))
        slopes = residuals[1:] - residuals[0]
        curvature, descent = slopes @ slopes.T, -slopes @ residuals[0]
        damping = (np.trace(curvature) / len(slopes) + 1e-30) * np.eye(len(slopes))
        moves = [np.linalg.solve(curvature + it * damping, descent) for it in _DAMPINGS]
        return np.array([stride * it for it in moves for stride in _STRIDES])

    def _best(self, control: Tunable, weights: Floats) -> tuple[Floats, float]:
        totals = self._costs(control, weights).sum(axis=1)
        return weights[totals.argmin()], float(totals.min())

    def _costs(self, control: Tunable, weights: Floats) -> Floats:
        """For each of the ``weights``, the cost of every step in every window."""
        costs = []
        for some in np.array_split(weights, 1 + len(weights) * self.count // _PARTICLES):
            windows = Windows(*(np.tile(it[:, None], len(some)) for it in self._windows))
            started = replace(control, weights=some).started()
            played = replayed(self._plant, self._reward, self._models, started, windows)
            costs.append(self._penalised(played).reshape(-1, len(some)).T)
        return np.vstack(costs)

    def _penalised(self, played: Played) -> Floats:
        record = self._plant.record
        shortfalls = np.maximum(record.rewards.max() - played.rewards, 0)
        penalty = np.ptp([record.rewards.max(), record.rewards.mean()])
        return np.asarray(played.counts * (shortfalls + penalty * sum(self._faults(played))))

    def _faults(self, played: Played) -> list[Floats]:
        """Of moves, of straying and of breaches, each in units of the mean step's cost."""
        record, size = self._plant.record, len(self._plant.outside)
        span = np.ptp(record.actions, axis=0) + 1e-300
        moves = (played.signals - played.earlier)[..., size:] / span / _MOVE
        half = record.frame.stretch / 2  # from a reading's units to its ranges
        straying = np.abs(played.successors - record.frame.middle) * half - 0.5 - self.leeway
        breach = self._limits.excess(played.successors) * half + self.clearance
        faults = moves, np.maximum(straying, 0) / _STRAYING, np.maximum(breach, 0) / self.breach
        return [np.square(it).sum(axis=-1) for it in faults]
