"""Finding the `stages` rule: four zones, with seasonal triggers and round cuts.

The search starts by copying the learned rule. In each month, a stage is put at the storage that
makes it as frequent as the learned rule's cuts of about its depth. A pattern search (Hooke and
Jeeves, 1961) then moves the triggers, smoothly round the year, and the cuts.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.stages import Stages

_ROUND_CUT = 0.05
_LADDERS = np.array([[0.1, 0.2, 0.35], [0.1, 0.25, 0.45], [0.15, 0.35, 0.55], [0.2, 0.4, 0.6]])
_STRIDES = (0.08, 0.04, 0.02)
_ANGLES = 2 * np.pi * np.arange(SEASONS) / SEASONS
_WAVES = np.array([np.ones(SEASONS), *(f(n * _ANGLES) for n in (1, 2) for f in (np.cos, np.sin))])
_WORTH_A_STAGE = 1.002

type _Trial = tuple[Floats, Floats]
"""Triggers by month and stage, and each stage's cut."""


@dataclass(frozen=True)
class StageSearch:
    penalty: Callable[[Stages], float]
    """That of a long run of years like the training ones."""
    dead: float
    full: Floats
    """The total storage when empty, and when full as each month opens."""
    reservoirs: int
    depths: Floats
    """How deeply each demand is cut, relative to the rest."""
    least_cut: float
    trials: int

    def fit(self, month: Ints, storage: Floats, cut: Floats) -> Stages:
        """The arguments are a run of the learned rule."""
        starts = [(self._copied(month, storage, cut, it), it) for it in _LADDERS]
        least, best = min(((self._score(it), it) for it in starts), key=lambda it: it[0])
        left, strides = self.trials, list(_STRIDES)
        while strides and left > 0:
            before = least
            for triggers, cuts in self._moves(strides[0] * (self.full.max() - self.dead)):
                for sign in (1, -1):
                    while (left := left - 1) > 0:
                        trial = self._tidy(best[0] + sign * triggers, best[1] + sign * cuts)
                        if (score := self._score(trial)) >= least:
                            break
                        least, best = score, trial
            if least * _WORTH_A_STAGE >= before:
                strides.pop(0)
        for stage in reversed(range(len(best[1]))):
            fewer = np.delete(best[0], stage, axis=1), np.delete(best[1], stage)
            if self._score(fewer) <= least * _WORTH_A_STAGE:
                best = fewer
        return self._stages(best)

    def _copied(self, month: Ints, storage: Floats, cut: Floats, ladder: Floats) -> Floats:
        middles = (np.append(0, ladder[:-1]) + ladder) / 2
        often = [(cut[month == m, None] > middles).mean(axis=0) for m in range(SEASONS)]
        levels = [np.quantile(storage[month == m], often[m]) for m in range(SEASONS)]
        found = np.where(np.array(often) > 0, levels, self.dead)
        return self._tidy(_WAVES.T @ np.linalg.lstsq(_WAVES.T, found)[0], ladder)[0]

    def _moves(self, stride: float) -> Iterator[_Trial]:
        each = np.eye(_LADDERS.shape[1])
        for stages in (each.sum(axis=0), *each):
            yield stride * np.outer(_WAVES[0], stages), 0 * stages
            yield np.zeros((SEASONS, len(stages))), _ROUND_CUT * stages
        for stages in (each.sum(axis=0), *each):
            for wave in _WAVES[1:]:
                yield stride * np.outer(wave, stages), 0 * stages

    def _tidy(self, triggers: Floats, cuts: Floats) -> _Trial:
        least = _ROUND_CUT * max(np.ceil(self.least_cut / _ROUND_CUT - 1e-9), 1)
        triggers = np.minimum.accumulate(triggers.clip(self.dead, self.full[:, None]), axis=1)
        return triggers, np.maximum.accumulate(cuts.clip(least, 1))

    def _stages(self, trial: _Trial) -> Stages:
        """Triggers are rounded down to about a hundredth of the storage, so a full lake is free."""
        digits = 2 - int(np.round(np.log10(self.full.max())))
        triggers = (np.floor(trial[0] * 10.0**digits) / 10.0**digits).round(digits)
        cuts = _ROUND_CUT * np.round(np.outer(trial[1], self.depths) / _ROUND_CUT)
        return Stages.without_curves(triggers, (1 - cuts.clip(0, 1)).round(2), self.reservoirs)

    def _score(self, trial: _Trial) -> float:
        return self.penalty(self._stages(trial))
