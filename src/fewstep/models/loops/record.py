"""A log as one series of steps, cut into the windows that a return is summed over."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.history import History
from fewstep.core.log import HELD, Log, even_pieces, thinned
from fewstep.features.placed import Frame, frame_around
from fewstep.least_squares import Ridge

BLOCKS, FOLDS = 24, 3
FOLD_OF_BLOCK = np.arange(BLOCKS) * FOLDS // BLOCKS
_ROWS = 24_000  # A longer log is judged by so many, in even pieces.
_FEWEST_WINDOWS = 12


class Windows(NamedTuple):
    starts: Ints
    lengths: Ints

    def take(self, chosen: Ints) -> Windows:
        return Windows(self.starts[chosen], self.lengths[chosen])


class Record:
    """The series runs on across gaps and episodes, by a jump that no fit takes for a step."""

    def __init__(self, log: Log, horizon: int, episodic: bool) -> None:
        self.rows, self.windows = (_episodes if episodic else _pieces)(log, horizon)
        rows, usable = self.rows, log.usable[self.rows]
        self.readings, self.actions = log.observations[rows], log.actions[rows]
        self.successors = np.where(usable[:, None], log.successors[rows], self.readings)
        self.rewards, self.lines = log.rewards[rows], log.lines[rows]
        self.jumps = np.roll(self.readings, -1, axis=0) - self.successors
        ages = log.ages_among(rows)
        self.ages: Ints = np.where(usable, ages, -1)
        """How many steps lead up to each without a break, or -1 if its outcome is not known."""
        self.is_held: Flags = (self.successors == self.readings).mean(axis=0) > HELD
        """Whether each reading mostly stands still, as a set point does."""
        self.signals = np.hstack([self.readings, self.actions])
        self.earlier = np.where(ages[:, None] > 0, np.roll(self.signals, 1, axis=0), self.signals)
        self.blocks: Ints = np.arange(len(rows)) * BLOCKS // len(rows)
        self.folds: Ints = FOLD_OF_BLOCK[self.blocks]
        self.frame: Frame = frame_around(self.readings, self.successors)
        self.steps_in_a_return = self.windows.lengths.mean() if episodic else horizon

    def __len__(self) -> int:
        return len(self.rows)

    def fold_of(self, windows: Windows) -> Ints:
        return self.folds.take(windows.starts + windows.lengths // 2)

    def history(self, reading_lags: int, action_lags: int, rates: tuple[float, ...]) -> History:
        """So many earlier values of each signal, and its fading averages at these rates."""
        middle, stretch = self.frame
        design = np.column_stack([np.ones(len(self)), (self.readings - middle) * stretch])
        penalty = np.append(0, np.full(len(middle), 1e-3 * len(self)))
        constant, *slopes = Ridge(design, penalty).fit(self.actions)
        weights = np.array(slopes) * stretch[:, None]
        resting = np.vstack([constant - middle @ weights, weights]).T.tolist()
        return History.of(reading_lags, action_lags, rates, resting)

    def states(self, history: History, actions: Floats | None = None) -> Floats:
        """[y, m] before each step, or what it would be if these ``actions`` were remembered."""
        columns = [*self.readings.T, *(self.actions if actions is None else actions).T]
        for source, rate in zip(history.sources, history.rates, strict=True):
            own = np.append(columns[source][0], columns[source][:-1])
            columns.append(own if rate == 1 else faded(own, rate))
        return np.column_stack([self.readings, *columns[self.signals.shape[1] :]])


def faded(values: Floats, rate: float) -> Floats:
    return pd.Series(values).ewm(alpha=rate, adjust=False).mean().to_numpy()


def _episodes(log: Log, horizon: int) -> tuple[Ints, Windows]:
    starts, lengths = log.episodes
    chosen = thinned(np.arange(len(starts)), max(int(_ROWS / lengths.mean()), _FEWEST_WINDOWS))
    starts, lengths = starts[chosen], lengths[chosen]
    firsts = np.cumsum(lengths) - lengths
    rows = np.repeat(starts - firsts, lengths) + np.arange(lengths.sum())
    return rows, Windows(firsts, np.minimum(lengths, horizon))


def _pieces(log: Log, horizon: int) -> tuple[Ints, Windows]:
    rows = even_pieces(len(log), BLOCKS, _ROWS // BLOCKS)
    length = min(horizon, max(len(rows) // _FEWEST_WINDOWS, 1))
    starts = np.linspace(0, len(rows) - length, round(len(rows) / length)).astype(np.int64)
    return rows, Windows(starts, np.full(len(starts), length))
