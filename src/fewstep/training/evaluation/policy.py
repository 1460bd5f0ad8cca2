"""Asking a run what it has learned. Nothing here changes it."""

from typing import Any

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.choice import tie_rank
from fewstep.core.jit import kernel
from fewstep.core.learner import Learner
from fewstep.training.evaluation.playing import greedy_action, state_value
from fewstep.training.loop.session import Session


class Policy:
    def __init__(self, session: Session) -> None:
        self._session, self._scores = session, np.zeros(session.task.actions)
        self._greedy, self._value = session.entry(greedy_action), session.entry(state_value)

    def action(self, observation: Any, mask: Any = None) -> Any:
        learner, state, forbidden = self._arguments(observation, mask)
        if hasattr(learner, "greedy"):  # Uncompiled, a loop over the levels would be slow.
            return self._session.actions.decode(learner.greedy(state, forbidden))
        action = self._greedy.call(learner, state, forbidden, self._scores)
        return self._session.actions.decode(action)

    def value(self, observation: Any, mask: Any = None) -> float:
        return float(self._value.call(*self._arguments(observation, mask)))

    def _arguments(self, observation: Any, mask: Any) -> tuple[Any, Any, Any]:
        session = self._session
        session.check_sound()
        state = session.observations.encode(observation)
        return session.trainee.learner, state, session.masks.forbidden(state, mask)


def action_ranks(session: Session) -> Ints:
    """Each action's place in each discrete state's order of preference, from 0 for the worst."""
    scores = np.zeros((session.task.observations.size, session.task.actions))
    _score_states(session.trainee.learner, scores)
    states, actions = np.indices(scores.shape)
    return np.lexsort((-actions, tie_rank(states, actions), scores)).argsort()


@kernel
def _score_states(learner: Learner, scores: Floats) -> None:
    for state in range(len(scores)):
        learner.score(state, scores[state])
