"""Playing a controller through windows of the log, in several models of the plant at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.log import RewardFormula
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import BLOCKS, Windows
from fewstep.models.rollout import rollout

REACH = 3.0  # half ranges from a reading's middle, at which a runaway is stopped
_NO_CHANCE = np.random.default_rng(0)  # A rollout asks for one, but a replay draws nothing.

type Control = Callable[[Floats, Ints], Floats]
"""From the plant's states [y, m], and the rows of the record that they stand in for, to actions."""


class Models(NamedTuple):
    coefficients: Floats  # by model, feature and reading
    errors: Floats  # by model, row and reading
    gains: Floats
    """What each model multiplies a departure from the logged action by."""

    @classmethod
    def of(cls, plant: Plant, coefficients: list[Floats], gains: Floats | float = 1.0) -> Models:
        changes, stacked = plant.record.successors - plant.record.readings, np.array(coefficients)
        return cls(stacked, changes - plant.design @ stacked, np.broadcast_to(gains, len(stacked)))

    @classmethod
    def drawn(cls, plant: Plant, gains: Floats, rng: np.random.Generator) -> Models:
        """By the Bayesian bootstrap (Rubin, 1981) over blocks of the record."""
        weights = BLOCKS * rng.dirichlet(np.ones(BLOCKS), len(gains))
        return cls.of(plant, [plant.model(it, rng) for it in weights], gains)


class Played(NamedTuple):
    """Arrays by step, model and particle."""

    signals: Floats  # [y, u]
    earlier: Floats  # the same, a step before
    successors: Floats
    rewards: Floats
    ceiling: Floats  # the most that any step paid, here or in the log
    counts: Floats  # 1 within the particle's window, and 0 past its end


def replayed(
    plant: Plant, reward: RewardFormula, models: Models, control: Control, windows: Windows
) -> Played:
    """``windows`` has its arrays by model and particle."""
    record, size = plant.record, len(plant.outside)
    times = np.arange(windows.lengths.max())[:, None, None]
    rows = np.minimum(windows.starts + times, len(record) - 1)
    model = _Replay(plant, models, rows)
    start: Any = plant.states[windows.starts]
    steps = list(rollout(model, lambda it: control(it, model.rows), start, len(rows), _NO_CHANCE))
    signals = np.array([np.concatenate([it.states[..., :size], it.actions], -1) for it in steps])
    successors = np.array([it.successors[..., :size] for it in steps]) - record.jumps[rows]
    earlier = np.concatenate([record.earlier[rows[:1]], signals[:-1]])
    rewards = reward(earlier, signals, successors)
    rewards = np.where(np.isfinite(rewards), rewards, record.rewards.min())
    ceiling = np.broadcast_to(max(rewards.max(), record.rewards.max()), rows.shape)
    # What is not explained of a logged reward is replayed too.
    luck = record.rewards - reward(record.earlier, record.signals, record.successors)
    counts = (times < windows.lengths).astype(float)
    return Played(
        signals, earlier, successors, rewards + np.nan_to_num(luck)[rows], ceiling, counts
    )


class _Replay:
    """A ``Model`` whose disturbances are the next rows of the record."""

    def __init__(self, plant: Plant, models: Models, rows: Ints) -> None:
        self._plant, self._models, self._coming = plant, models, iter(rows[1:])
        self.rows, self._each = rows[0], np.arange(len(models.gains))[:, None]
        middle, stretch = plant.record.frame
        reach = REACH / np.where(stretch > 0, stretch, np.inf)
        self._low, self._high = middle - reach, middle + reach

    def disturbance(self, states: Floats, rng: np.random.Generator) -> Ints:
        rows, self.rows = self.rows, next(self._coming, self.rows)
        return np.asarray(rows)

    def outcome(self, states: Floats, actions: Floats, rows: Ints) -> tuple[Floats, Any, Any]:
        plant, (coefficients, errors, gains) = self._plant, self._models
        readings, memory = states[..., : len(self._low)], states[..., len(self._low) :]
        logged = plant.record.actions[rows]
        felt = logged + gains[:, None, None] * (actions - logged)
        changes = plant.features(states, felt) @ coefficients + errors[self._each, rows]
        after = np.clip(readings + changes + plant.record.jumps[rows], self._low, self._high)
        return np.concatenate([after, plant.history.after(memory, readings, felt)], -1), 0, 0
