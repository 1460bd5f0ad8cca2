"""What a controller would earn in a loop, beside what the logged one did.

It is replayed through every window of the log, in models that are drawn to differ in
what the log leaves open. The spread over windows and the spread over models make the interval.
Costs are skewed, so all is reckoned in the logarithm of the shortfall from the best reward.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from fewstep.core.arrays import Flags, Floats
from fewstep.logs.estimate import SHOWN, Estimate, Evidence, Stretch, Traces
from fewstep.logs.limits import Limits
from fewstep.logs.log import RewardFormula
from fewstep.logs.loops.back_test import back_tested
from fewstep.logs.loops.plant import Plant
from fewstep.logs.loops.record import BLOCKS, FOLDS, Windows
from fewstep.logs.loops.replay import Control, Models, Played, replayed
from fewstep.logs.neighbours import Neighbours, thinned

_MODELS, _GAIN_SPREAD = 20, 0.05
_OWN_FOLD = 20  # how much more a fold weighs than the others, in the model that is local to it
_BATCHES = 20  # of neighbouring windows, since a drift makes those alike
# As logarithms: a gain that is too slight to count, and what a model's form may be out by.
_SLIGHT, _MISFIT, _TOLERATED = 0.02, 0.05, 0.15
_CAUTION = 1.35  # A log that happens to lack large upsets understates both cost and spread.
_KNOWN, _REACH, _OVERSHOOT = 4000, 1.5, 0.03


class Trial(NamedTuple):
    estimate: Estimate
    merit: float
    """The low end of its gain over the logged behaviour, as a logarithm."""
    played: Played


class Judge:
    def __init__(
        self, plant: Plant, reward: RewardFormula, limits: Limits, rng: np.random.Generator
    ) -> None:
        self._plant, self._reward, self._limits, record = plant, reward, limits, plant.record
        drawn = Models.drawn(plant, np.exp(_GAIN_SPREAD * rng.normal(size=_MODELS)), rng)
        folds = np.arange(BLOCKS) * FOLDS // BLOCKS
        local = [plant.model(np.where(folds == it, 1, 1 / _OWN_FOLD)) for it in range(FOLDS)]
        self._models = Models(
            *map(np.concatenate, zip(drawn, Models.of(plant, local), strict=True))
        )
        self._folds, (starts, lengths) = record.fold_of(record.windows), record.windows
        sums = np.append(0, np.cumsum(record.rewards))
        self._logged = sums[starts + lengths] - sums[starts]
        self._scale = record.steps_in_a_return / lengths.mean()
        self._back_test = back_tested(plant, reward, rng)

        known = thinned(np.arange(len(record)), _KNOWN)
        self._neighbours, asked = Neighbours(record.signals[known]), known[::4]
        apart = record.blocks[asked], record.blocks[known]
        gaps = self._neighbours.nearest(record.signals[asked], apart)[1]
        self._reach = _REACH * np.quantile(gaps, 0.99) + 1e-6

    def __call__(self, control: Control, copies: bool) -> Trial:
        record, count = self._plant.record, len(self._models.gains)
        every = Windows(*(np.tile(it, (count, 1)) for it in record.windows))
        played = replayed(self._plant, self._reward, self._models, control, every)
        returns, lived = _returns(played), played.counts[:, :_MODELS] > 0
        best, least = played.ceiling.max() * record.windows.lengths, 1e-9 * np.ptp(record.rewards)
        shortfalls, usual = (
            np.maximum(best - it, least) for it in (returns[:_MODELS], self._logged)
        )
        steps = played.signals[:, :_MODELS][lived]
        steps = steps[thinned(np.arange(len(steps)), SHOWN)]
        covered = self._covers(steps)

        own, by_model = np.median(shortfalls, axis=0), np.log(shortfalls.mean(axis=1)).std(ddof=1)
        by_form = _MISFIT + (1 - covered.mean())
        margin = self._margin(own / own.mean(), by_model, by_form / 2)
        factors = np.exp([0, _CAUTION * margin, -margin])
        value, low, high = self._scale * (best.mean() - own.mean() * factors)
        gain = math.log(usual.mean() / own.mean())
        doubt = self._margin(own / own.mean() - usual / usual.mean(), by_model, by_form * gain / 2)

        # If the plant changed, a policy that suits the mean of its forms may suit none of them.
        local = returns[_MODELS + self._folds, np.arange(len(own))] - self._logged
        is_steady = (np.bincount(self._folds, local) >= 0).all()
        is_better = gain - doubt > _SLIGHT and is_steady and not copies
        modelled = _returns(self._back_test).mean(axis=0)
        miss = (modelled - self._logged) / usual.mean()
        estimate = Estimate(
            imitates=copies,
            varied=True,
            value=float(value),
            low=float(low),
            high=float(high),
            coverage=float(covered.mean()),
            held_out=len(record),
            modelled_return=float(self._scale * modelled.mean()),
            reproduced=bool(abs(miss.mean()) <= _TOLERATED + self._margin(miss)),
            comparison="better" if is_better else "worse" if gain + doubt < -_SLIGHT else "unclear",
            breaches=float(self._limits.passed(played.successors[:, :_MODELS][lived]).mean()),
            evidence=self._evidence(played, modelled, steps, covered),
        )
        return Trial(estimate, gain - doubt, played)

    def _margin(self, by_window: Floats, *errors: float) -> float:
        """Half of a 95% interval for a mean over windows, which has these other errors too."""
        batches = [it.mean() for it in np.array_split(by_window, min(_BATCHES, len(by_window)))]
        error = np.std(batches, ddof=1) / math.sqrt(len(batches))
        return float(special.stdtrit(len(batches) - 1, 0.975) * math.hypot(error, *errors))

    def _covers(self, steps: Floats) -> Flags:
        frame = self._plant.record.frame
        points = frame.points(steps[:, : len(frame.middle)], 2.0)
        inside = (np.abs(points) <= 1 + 2 * _OVERSHOOT).all(axis=1)
        return np.asarray(inside & (self._neighbours.nearest(steps)[1] <= self._reach))

    def _evidence(
        self, played: Played, modelled: Floats, steps: Floats, covered: Flags
    ) -> Evidence:
        record, returns = self._plant.record, _returns(played)[:_MODELS].mean(axis=0)
        figures = self._scale * np.array([self._logged, modelled, returns])
        stretches = [
            Stretch(f"{name} third", *figures[:, self._folds == fold].mean(axis=1).tolist())
            for fold, name in enumerate(("First", "Middle", "Last"))
            if (self._folds == fold).any()
        ]
        shown = int(np.argsort(self._logged)[len(self._logged) // 4])  # a rather costly window
        start, length = (int(it[shown]) for it in record.windows)
        traces = Traces(
            int(record.lines[start]),
            record.signals[start : start + length],
            self._back_test.signals[:length, 0, shown],
            played.signals[:length, _MODELS + self._folds[shown], shown],
        )
        logged = record.signals[thinned(np.arange(len(record)), SHOWN)]
        return Evidence(stretches, logged, steps, covered, traces)


def _returns(played: Played) -> Floats:
    return np.asarray((played.counts * played.rewards).sum(axis=0))
