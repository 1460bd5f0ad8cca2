"""The logged controller as a linear feedback on the plant's history, and what it did beyond that.

That rest is the action's *news*, such as dither. Only news can show what an action does.
"""

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.log import RewardFormula
from fewstep.least_squares import Ridge
from fewstep.models.explaining import CHANCE, fitted, standard
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import BLOCKS, FOLD_OF_BLOCK, FOLDS, Windows
from fewstep.models.loops.replay import Models, Played, replayed

_SLIGHT = 0.02  # of an action's spread
_LASTING = 0.3  # the share of the news that is still in the action a step later
_DENSE = 0.55  # The median size of normal noise is 0.67 spreads, and that of held steps far less.
_DRAWS = 4
_PARTS, _CHANGE = 6, 0.4  # of the action's effect


class Behaviour:
    def __init__(self, plant: Plant) -> None:
        self.plant, actions = plant, plant.record.actions
        self._low, self._high = actions.min(axis=0), actions.max(axis=0)
        is_free = plant.kept & ((self._low < actions) & (actions < self._high)).all(axis=1)
        self._fitted = is_free if is_free.sum() > plant.kept.sum() / 2 else plant.kept
        states, own = plant.states[self._fitted], actions[self._fitted]
        spread = np.where(states.std(axis=0) > 0, states.std(axis=0), np.inf)
        self._feedback = Ridge(standard(states), 1e-6 * len(states)).fit(own) / spread[:, None]
        usual = own.mean(axis=0) + (plant.states - states.mean(axis=0)) @ self._feedback
        self._news = actions - np.clip(usual, self._low, self._high)
        # A saturated controller asked for more than it got.
        is_held_back = np.clip(usual, self._low, self._high) == actions
        self._asked = np.where(is_held_back, usual, actions)

    def __call__(self, states: Floats, rows: Ints) -> Floats:
        """A ``Control`` that repeats the logged news."""
        departures = (states - self.plant.states[rows]) @ self._feedback
        return np.asarray(np.clip(self._asked[rows] + departures, self._low, self._high))

    def is_informative(self) -> bool:
        """An action must depart from what the history implies, by dither or set-point steps.

        But news that lasts may be feedforward from a load that is not logged, and the load's effect
        would pass for the action's. That is assumed if it wanders as a load does, or if the set
        point then seems to move the plant by itself. A step test passes.
        """
        plant, record = self.plant, self.plant.record
        if plant.excitation < _SLIGHT:
            return False
        rows = np.flatnonzero(self._fitted[:-1] & (record.ages[1:] > 0))
        known = np.hstack([plant.states[rows], record.successors[rows][:, plant.outside]])
        both = np.hstack([record.actions[rows], record.actions[rows + 1]])
        both -= both.mean(axis=0)
        news, later = np.hsplit(both - fitted(standard(known), both), 2)
        is_lasting = (news * later).sum(axis=0) > _LASTING * np.square(news).sum(axis=0)
        is_lasting &= news.std(axis=0) > _SLIGHT * record.actions.std(axis=0)
        is_dense = np.median(np.abs(news), axis=0) > _DENSE * news.std(axis=0)
        return not (is_lasting & (is_dense | plant.feels_a_target)).any()

    def held_out(self, reward: RewardFormula, rng: np.random.Generator) -> Played:
        """Each window, several times over, in the model that was fitted without its fold.

        It meets the window's own outside inputs, but the errors e come from the other folds, since
        its own would give the log back whatever the model.
        """
        plant, record, windows = self.plant, self.plant.record, self.plant.record.windows
        without = [plant.model(np.where(fold == FOLD_OF_BLOCK, 0.0, 1.0)) for fold in range(FOLDS)]
        models = Models.of(plant, [it for it in without for _ in range(_DRAWS)])
        for errors, fold in zip(models.errors, np.repeat(range(FOLDS), _DRAWS), strict=True):
            own = np.flatnonzero(plant.kept & (record.folds == fold))
            if len(others := np.flatnonzero(plant.kept & (record.folds != fold))):
                drawn = np.resize(np.roll(others, rng.integers(len(others))), len(own))
                errors[np.ix_(own, ~plant.outside)] = errors[np.ix_(drawn, ~plant.outside)]
        every = Windows(*(np.tile(it, (FOLDS * _DRAWS, 1)) for it in windows))
        played = replayed(plant, reward, models, self, every)
        chosen = record.fold_of(windows) * _DRAWS + np.arange(_DRAWS)[:, None]
        return Played(*(it[:, chosen, np.arange(len(windows.starts))] for it in played))

    def shows_a_change(self) -> bool:
        """Whether, in some part of the log, the action did far more or less than in the rest.

        Its usual effect, in that part alone, then explains errors that no curve in the model can.
        """
        plant, record = self.plant, self.plant.record
        model, rows = plant.model(np.ones(BLOCKS)), np.flatnonzero(plant.kept)
        news = np.column_stack([self._news[rows - it, at] for at, it in enumerate(plant.delays)])
        inputs, design = np.hstack([plant.states, record.actions])[rows], plant.design[rows]
        inputs[:, plant.felt] -= news
        without = plant.features(*np.hsplit(inputs, [plant.states.shape[1]]))
        effects = fitted(news, (design - without) @ model)
        errors = (record.successors - record.readings)[rows] - design @ model
        spread = errors.std(axis=0) + 0.01 * effects.std(axis=0) + 1e-300
        unit = np.where(plant.outside, np.inf, spread)
        parts = np.arange(len(rows))[:, None] * _PARTS // len(rows)
        columns = np.hstack(
            [errors / unit, *(effects / unit * (parts == it) for it in range(_PARTS))]
        )
        error, *local = np.hsplit(columns - fitted(design, columns), 1 + _PARTS)
        sizes = np.array([np.square(it).sum() + 1e-300 for it in local])
        surpluses = np.array([(it * error).sum() for it in local]) / sizes
        # What every part has alike is a misfit of the model, as under a coarse sensor.
        changes = np.minimum(np.abs(surpluses), np.abs(surpluses - np.median(surpluses)))
        chances = [
            np.linalg.norm((effect * (error - surplus * effect)).sum(axis=1))
            for effect, surplus in zip(local, surpluses, strict=True)
        ]
        return bool((changes - CHANCE * np.array(chances) / sizes > _CHANGE).any())
