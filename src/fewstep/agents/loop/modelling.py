"""The model of a loop's plant and reward, from its own steps, and whether that predicts."""

import numpy as np

from fewstep.core.arrays import Flags
from fewstep.core.log import RewardFormula
from fewstep.models.loops.outside import outside_inputs, without_doubtful
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import BLOCKS, Record
from fewstep.models.loops.rewards import LearnedReward, paid_for

_SURPRISE, _NEGLIGIBLE = 3.0, 0.2  # in ordinary errors, and in spreads of a reading's changes
_EVEN = 0.3


def plant_of(
    record: Record, reward: RewardFormula | None, limited: Flags, rng: np.random.Generator
) -> Fit | None:
    """None if no reading is seen to answer the action, or no reward to depend on anything."""
    outside = outside_inputs(record, [""] * record.readings.shape[1])
    if outside.all() or not np.ptp(record.rewards):
        return None
    if reward is None or not _gives_the_rewards(reward, record):
        # A cost of noisy readings is the noisier the larger it is, and offsets lie in the small.
        shortfalls = record.rewards.max() - record.rewards
        weights = 1 / (shortfalls / shortfalls.mean() + _EVEN) ** 1.5
        reward = LearnedReward(record, outside, weights)
    outside = without_doubtful(outside, record, reward, limited)
    return Plant(record, outside, paid_for(record, reward), rng), reward


type Fit = tuple[Plant, RewardFormula]


def _gives_the_rewards(reward: RewardFormula, record: Record) -> bool:
    """A user's function with an ``if`` in it takes only one step at a time, which is too slow."""
    steps = (it[None, None] for it in (record.earlier, record.signals, record.successors))
    try:
        errors = reward(*steps) - record.rewards
    except Exception:
        return False
    return bool(np.abs(errors).max() <= 1e-3 * np.ptp(record.rewards))


def foresees(plant: Plant, new: Flags) -> bool:
    """Whether a model of the earlier steps predicts the ``new`` ones about as well as those."""
    record = plant.record
    is_old = np.bincount(record.blocks, new, BLOCKS) == 0
    before, after = plant.kept & is_old[record.blocks], plant.kept & new
    if not (before.any() and after.any()):
        return False
    changes = (record.successors - record.readings)[:, ~plant.outside]
    errors = np.abs(changes - (plant.design @ plant.model(is_old * 1.0))[:, ~plant.outside])
    usual = np.maximum(_SURPRISE * errors[before].mean(0), _NEGLIGIBLE * np.abs(changes).mean(0))
    return bool((errors[after].mean(axis=0) <= usual).all())
