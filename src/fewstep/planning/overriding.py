"""Holding a limit whatever the controller asks, by a forecast of the limited reading.

The forecast is linear, and says where the reading will be some steps on if the action is held. To
keep that within the limit is predictive functional control (Richalet, 1993), used as an override.
"""

import itertools
from dataclasses import replace

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.log import RewardFormula
from fewstep.core.task import NO_BOUND
from fewstep.least_squares import Ridge
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import Windows
from fewstep.models.loops.replay import Control, Models, replayed
from fewstep.planning.regulator import Regulator

_STEPS, _SAMPLES, _TRIALS, _FEWEST = 36, 64, 12, 100  # The middle two count replays in each model.
_NUDGE, _PROBE, _SWITCH = 0.02, 0.15, 0.3  # shares of the action's range, and a chance
_AUTHORITY, _RISEN = 0.5, 0.63  # shares of a reading's range, and of its greatest answer
_SURE, _REACH = 2.0, 1.6  # standard deviations over the models, and half ranges of a reading
_FIRMLY = 0.9  # a quantile of the readings, and of the overshoots
_HARMLESS = 0.4  # of a reading's range; a larger overshoot suggests that the override oscillates


class Forecaster:
    """It fits forecasts to replays in which the action is shaken and then held. The logged steps
    would not do, since under feedback their history does not vary freely.
    """

    def __init__(
        self,
        plant: Plant,
        reward: RewardFormula,
        models: Models,
        regulator: Regulator,
        unit: Floats,
        band: Floats,
        rng: np.random.Generator,
    ) -> None:
        """``regulator`` gives the history and the guard, and ``unit`` each actuator's range.

        ``band`` is each reading's least margin.
        """
        self._band = band
        self._plant, self._reward, self._models = plant, reward, models
        self._regulator, self._unit, self._rng = regulator, unit, rng
        ages = plant.record.ages
        self._steps = min(2 * max(plant.delays) + _STEPS, 1 + 4 * int(ages.max()) // 5)
        self._starts = np.flatnonzero(ages >= self._steps - 1) - (self._steps - 1)

    def __call__(self) -> tuple[Floats, Floats]:
        """By reading, the weights of [1, y, m, u], and how far within the limits to keep that.

        They are zero where there is no limit, or the models disagree on what the action does.
        """
        plant, guard, unit = self._plant, self._regulator.guard, self._unit
        size, width = len(plant.outside), 1 + self._regulator.states.shape[1] + len(unit)
        weights, margins = np.zeros((size, width)), np.zeros(size)
        is_limited = (np.abs(guard.limits) < NO_BOUND).any(axis=0) & ~plant.outside
        if not is_limited.any():
            return weights, margins
        rng, shape = self._rng, (len(self._models.gains), _SAMPLES)
        starts = rng.choice(self._starts, shape)
        shakes = rng.uniform(-_PROBE, _PROBE, (1 + self._steps // 3, *shape, len(unit)))
        for before, shake in itertools.pairwise(shakes):
            np.copyto(shake, before, where=rng.random(shake.shape) > _SWITCH)
        inputs, usual = self._shaken(starts, shakes * unit, 0)
        nudged = [self._shaken(starts, shakes * unit, it)[1] for it in _NUDGE * np.diag(unit)]
        answers = np.median(np.stack(nudged, -1) - usual[..., None], axis=2) / _NUDGE
        reach = np.minimum(np.outer(np.arange(1, 1 + len(usual)) / 2, guard.max_move) / unit, 1)
        for at in np.flatnonzero(is_limited).tolist():
            span, least = np.ptp(plant.record.readings[:, at]), np.inf
            for step in _horizons(answers[:, :, at], reach, span):
                fit = self._fitted(inputs, usual[step], at) if least > _HARMLESS * span else None
                if fit is not None and (overshoot := self._overshoot(fit, at)) < least:
                    weights[at], least = fit, overshoot
            # Few controllers drive as hard as that trial, so a limit that has been kept needs less.
            (low, high), went = np.array(guard.limits)[:, at], plant.record.successors[:, at]
            passed = max(low - went.min(), went.max() - high, 0)
            margins[at] = self._band[at] + min(least, passed)
        return weights, margins

    def _shaken(self, starts: Ints, shakes: Floats, nudge: Floats | float) -> tuple[Floats, Floats]:
        """[1, y, m, u] as the action comes to be held, and the readings at each step after it."""
        regulator, last, seen = self._regulator, list[Floats](), list[Floats]()
        history, logged = regulator.history, regulator.record.actions
        low, high = regulator.guard.bounds

        def control(states: Floats, rows: Ints) -> Floats:
            if len(seen) == len(shakes):
                return last[-1] + nudge
            readings = states[..., : history.readings]
            memory = history.after(*last) if last else regulator.states[rows, history.readings :]
            action = np.clip(logged[rows] + shakes[len(seen)], low, high)
            last[:] = memory, readings, action
            seen.append(np.concatenate([np.ones((*rows.shape, 1)), readings, memory, action], -1))
            return np.asarray(action + nudge * (len(seen) == len(shakes)))

        readings = self._readings(control, starts)[len(shakes) - 1 :]
        return seen[-1].reshape(starts.size, -1), readings

    def _fitted(self, inputs: Floats, later: Floats, at: int) -> Floats | None:
        """The forecast, unless the plant runs away under a held action."""
        later = later.reshape(len(inputs), -1)
        middle, stretch = self._plant.record.frame
        is_known = (np.abs(later - middle) * stretch < _REACH).all(axis=1)
        if is_known.sum() < _FEWEST:
            return None
        basis = self._basis(inputs := inputs[is_known])
        change = later[is_known, at] - inputs[:, 1 + at]
        weights = basis @ Ridge(inputs @ basis, 1e-4 * len(inputs)).fit(change)
        return np.asarray(weights + np.eye(len(weights))[1 + at])

    def _basis(self, inputs: Floats) -> Floats:
        """The combinations of [1, y, m, u] that a change is regressed on, each of like size.

        With a history they are differences within one signal. A plant at rest is then forecast to
        stay there, so that a limit is held without an offset, whatever the load.
        """
        history, unit = self._regulator.history, np.eye(inputs.shape[1])
        size, count = history.readings, len(self._unit)
        roots = [*range(size), *history.roots(), *range(size, size + count)]
        if history.rates:
            basis = unit[:, 1:] - unit[:, [1 + roots.index(it) for it in roots]]
        else:
            basis = unit[:, 1:] - np.outer(unit[0], inputs[:, 1:].mean(axis=0))
        sizes = np.sqrt(np.square(inputs @ basis).mean(axis=0))
        is_used = self._plant.causes[roots] & (sizes > 1e-9 * np.abs(inputs[:, 1:]).max(axis=0))
        basis = basis[:, is_used] / sizes[is_used]
        return np.asarray(basis if history.rates else np.column_stack([unit[0], basis]))

    def _overshoot(self, forecast: Floats, at: int) -> float:
        """How far the reading passes a level that it is held at, while driven hard against it."""
        regulator, record, worst = self._regulator, self._plant.record, 0.0
        guard, (size, count) = regulator.guard, (len(self._plant.outside), len(self._unit))
        for end, side in enumerate((-1, 1)):
            if abs(guard.limits[end][at]) >= NO_BOUND:
                continue
            # Beyond the readings seen the model is a guess, so a far limit is tried nearer in.
            rising = side * record.readings[:, at]
            level = min(side * guard.limits[end][at], np.quantile(rising, _FIRMLY))
            limits = np.outer([-NO_BOUND, NO_BOUND], np.ones(size))
            limits[end, at] = side * level
            tried = guard._replace(limits=limits.tolist())
            only = np.outer(np.arange(size) == at, forecast).tolist()
            tried = tried._replace(overrides=tried.overriding(only, [0.0] * size))
            weights = np.zeros((len(forecast) - count, count))
            is_raised = side * forecast[-count:] > 0
            weights[0] = np.where(is_raised, record.actions.max(0), record.actions.min(0))
            weights = np.vstack([weights, np.transpose(regulator.history.resting)])
            # It starts where there is still time to brake, and often where an episode does.
            ahead = forecast[0] + np.hstack([regulator.states, record.actions]) @ forecast[1:]
            peaks = np.maximum(rising, side * ahead)[self._starts]
            rows = self._starts[peaks <= max(level, peaks.min())]
            chances = 1 + (record.ages[rows] == 0) * len(rows) / 20
            shape = len(self._models.gains), _TRIALS
            starts = self._rng.choice(rows, shape, p=chances / chances.sum())
            control = replace(regulator, guard=tried, weights=weights).started()
            highest = (side * self._readings(control, starts)[..., at]).max(axis=0)
            worst = max(worst, float(np.quantile(highest, _FIRMLY) - level))
        return worst

    def _readings(self, control: Control, starts: Ints) -> Floats:
        windows = Windows(starts, np.full_like(starts, self._steps))
        return replayed(self._plant, self._reward, self._models, control, windows).successors


def _horizons(answers: Floats, reach: Floats, span: float) -> list[int]:
    """The first step by which the actuators surely have a firm hold on a reading, and two later.

    A shorter horizon would brake too late, or take an inverse response for the lasting one.
    ``answers`` is by step, model and actuator, and ``reach`` is the share that ``max_move`` leaves.
    """
    typical = np.median(answers, axis=1)
    lasting = np.sign(typical[np.abs(typical).sum(axis=1).argmax()])
    holds = (answers * lasting * reach[:, None]).sum(axis=-1)
    hold = np.median(holds, axis=1)
    is_firm = hold >= min(_AUTHORITY * span, _RISEN * hold.max())
    steps = np.flatnonzero(is_firm & (hold > _SURE * holds.std(axis=1)))
    return sorted({int(steps[at * len(steps) // 3]) for at in range(3) if len(steps)})
