"""A finite MDP whose tables change with the season."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core import limits
from fewstep.core.errors import SettingError
from fewstep.core.settings import settings, whole
from fewstep.envs.finite import Finite
from fewstep.envs.tables import Tables, Tabular


@settings
class Seasonal(Tabular):
    """Each step leads to the next season, and the last season to the first.

    ``transitions``, ``rewards`` and ``admissible`` hold one table for each season, in the form that
    :class:`Finite` takes. Episodes begin in ``start_season``, at ``start``, and never terminate.
    The observation is ``season * states + state``.
    """

    transitions: Sequence[Any]
    rewards: Sequence[ArrayLike]
    admissible: Sequence[ArrayLike] | None = None
    start: ArrayLike = 0
    start_season: int = 0
    max_steps: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rewards), self.states // len(self.rewards)

    @cached_property
    def tables(self) -> Tables:
        seasons = self._seasons()
        count, states, actions = len(seasons), seasons[0].states, seasons[0].actions
        start = np.zeros((count, states))
        start[whole("start_season", self.start_season, least=0, most=count - 1)] = seasons[0].start
        flags = [season.forbidden for season in seasons if season.forbidden is not None]
        return Tables(
            count * states,
            actions,
            np.concatenate([t.pair + n * states * actions for n, t in enumerate(seasons)]),
            np.concatenate([t.probability for t in seasons]),
            np.concatenate([t.successor + (n + 1) % count * states for n, t in enumerate(seasons)]),
            np.concatenate([t.reward for t in seasons]),
            np.concatenate([t.terminated for t in seasons]),
            start.ravel(),
            np.concatenate(flags) if flags else None,
        )

    def _seasons(self) -> list[Tables]:
        count = len(self.rewards)
        admissible: Any = [None] * count if self.admissible is None else self.admissible
        if not 0 < count == len(self.transitions) == len(admissible):
            raise SettingError("transitions, rewards and admissible need one table per season.")
        sizes = {np.shape(rewards)[:2] for rewards in self.rewards}
        if len(sizes) > 1:
            raise SettingError("Every season must have the same states and actions.")
        pairs = count * int(np.prod(sizes.pop()))
        limits.refuse_past(limits.TABLE_ENTRIES, pairs, "pairs of a state and an action")
        seasons = []
        for n, (moves, rewards) in enumerate(zip(self.transitions, self.rewards, strict=True)):
            try:
                season = Finite(moves, rewards, start=self.start, admissible=admissible[n])
            except SettingError as error:
                raise SettingError(f"In season {n}: {error}") from None
            seasons.append(season.tables)
        return seasons
