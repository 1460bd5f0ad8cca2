"""Whether a model that has not seen a stretch of the log reproduces what the loop earned there.

The logged controller is imitated and closes the loop in that model. It meets the stretch's own
outside inputs and adds its own dither, but the errors e come from rows that the model was fitted
to, since the stretch's own would give the log back whatever the model.
"""

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.least_squares import Ridge
from fewstep.logs.explaining import CHANCE, fitted, standard
from fewstep.logs.log import RewardFormula
from fewstep.logs.loops.plant import Plant
from fewstep.logs.loops.record import BLOCKS, FOLDS, Windows
from fewstep.logs.loops.replay import Models, Played, replayed

_DRAWS = 4
_PARTS, _CHANGE = 6, 0.4  # of the action's effect


def back_tested(plant: Plant, reward: RewardFormula, rng: np.random.Generator) -> Played:
    """Each window, several times over, in the model that was fitted without its fold."""
    record, windows = plant.record, plant.record.windows
    folds = np.arange(BLOCKS) * FOLDS // BLOCKS
    without = [plant.model(1.0 * (folds != fold)) for fold in range(FOLDS)]
    models = Models.of(plant, [it for it in without for _ in range(_DRAWS)])
    for errors, fold in zip(models.errors, np.repeat(range(FOLDS), _DRAWS), strict=True):
        own, others = (
            np.flatnonzero(plant.kept & it) for it in (record.folds == fold, record.folds != fold)
        )
        drawn = (
            np.resize(np.roll(others, rng.integers(len(others))), len(own)) if len(others) else own
        )
        errors[np.ix_(own, ~plant.outside)] = errors[np.ix_(drawn, ~plant.outside)]

    states, actions = plant.states[plant.kept], record.actions[plant.kept]
    spread = np.where(states.std(axis=0) > 0, states.std(axis=0), np.inf)
    feedback = Ridge(standard(states), 1e-6 * len(states)).fit(actions) / spread[:, None]
    low, high = record.actions.min(axis=0), record.actions.max(axis=0)

    def imitated(states: Floats, rows: Ints) -> Floats:
        departures = (states - plant.states[rows]) @ feedback
        return np.asarray(np.clip(record.actions[rows] + departures, low, high))

    every = Windows(*(np.tile(it, (FOLDS * _DRAWS, 1)) for it in windows))
    played = replayed(plant, reward, models, imitated, every)
    own = record.fold_of(windows) * _DRAWS + np.arange(_DRAWS)[:, None]
    return Played(*(it[:, own, np.arange(len(windows.starts))] for it in played))


def has_changed(plant: Plant) -> bool:
    """Whether, in some part of the log, the action did far more or less than the model says.

    The model's errors there then follow the effect of what was new in the action, such as dither.
    """
    record, model, rows = plant.record, plant.model(np.ones(BLOCKS)), np.flatnonzero(plant.kept)
    inputs = np.hstack([plant.states, record.actions])[rows]
    news = record.actions - record.actions.mean(axis=0)
    news -= fitted(standard(plant.states), news)
    for actuator, (column, delay) in enumerate(zip(plant.felt, plant.delays, strict=True)):
        inputs[:, column] -= news[rows - delay, actuator]
    usual = plant.design[rows] @ model
    effects = usual - plant.features(*np.hsplit(inputs, [plant.states.shape[1]])) @ model
    errors = (record.successors - record.readings)[rows] - usual
    unit = np.where(plant.outside, np.inf, errors.std(axis=0) + 0.01 * effects.std(axis=0) + 1e-300)
    for effect, error in zip(
        *(np.array_split(it / unit, _PARTS) for it in (effects, errors)), strict=True
    ):
        size = np.square(effect).sum() + 1e-300
        surplus = (effect * error).sum() / size
        chance = np.linalg.norm((effect * (error - surplus * effect)).sum(axis=1)) / size
        if abs(surplus) - CHANCE * chance > _CHANGE:
            return True
    return False
