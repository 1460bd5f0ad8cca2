"""Whether a log's actions vary in a way that shows what they do."""

import numpy as np

from fewstep.least_squares import Ridge
from fewstep.logs.explaining import standard
from fewstep.logs.loops.plant import Plant

_SLIGHT = 0.02  # of an action's spread
_LASTING = 0.3  # the share of a surprise in the action that is still there a step later
_DENSE = 0.55  # The median size of normal noise is 0.67 spreads, and that of held steps far less.


def is_informative(plant: Plant) -> bool:
    """An action must depart from what the plant's history implies, by dither or set-point steps.

    But a departure that lasts may be feedforward from a load that is not logged, and the load's
    effect would pass for the action's. That is assumed if it wanders as a load does, or if the set
    point then seems to move the plant by itself. A step test passes.
    """
    if plant.excitation < _SLIGHT:
        return False
    record, history, size = plant.record, plant.history, len(plant.outside)
    states, actions = plant.states[plant.kept], record.actions[plant.kept]
    spread = np.where(states.std(axis=0) > 0, states.std(axis=0), np.inf)
    weights = Ridge(standard(states), 1e-6 * len(states)).fit(actions)
    news = actions - actions.mean(axis=0) - standard(states) @ weights
    count = actions.shape[1]
    blank = np.zeros((count, len(history.rates))), np.zeros((count, size))
    lasting = (history.after(*blank, np.eye(count)) @ (weights / spread[:, None])[size:]).diagonal()
    is_lasting = (news.std(axis=0) > _SLIGHT * actions.std(axis=0)) & (lasting > _LASTING)
    is_dense = np.median(np.abs(news), axis=0) > _DENSE * news.std(axis=0)
    return not (is_lasting & (is_dense | plant.feels_a_target)).any()
