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
from fewstep.core.log import RewardFormula, thinned
from fewstep.core.reading_limits import Limits
from fewstep.logs.back_test import BackTest
from fewstep.logs.estimate import SHOWN, Estimate, Evidence, Stretch, Traces
from fewstep.logs.loops.behaviour import Behaviour
from fewstep.logs.neighbours import Region
from fewstep.models.loops.record import FOLD_OF_BLOCK, FOLDS, Windows
from fewstep.models.loops.replay import Control, Models, Played, replayed

_MODELS, _GAIN_SPREAD = 20, 0.05
_ELSEWHERE = 0.05  # the weight of the other folds, in the model that is local to one
_BATCHES = 20  # of neighbouring windows, since a drift makes those alike
# As logarithms: a gain that is too slight to count, and what a model's form may be out by.
_SLIGHT, _MISFIT = 0.02, 0.15
_CAUTION = 1.35  # A log that happens to lack large upsets understates both cost and spread.
_KNOWN = 4000


class Trial(NamedTuple):
    estimate: Estimate
    merit: float
    """The low end of its gain over the logged behaviour, as a logarithm."""
    played: Played


class Judge:
    def __init__(
        self, behaviour: Behaviour, reward: RewardFormula, limits: Limits, rng: np.random.Generator
    ) -> None:
        plant = behaviour.plant
        self._plant, self._reward, self._limits, record = plant, reward, limits, plant.record
        drawn = Models.drawn(plant, np.exp(_GAIN_SPREAD * rng.normal(size=_MODELS)), rng)
        local = [plant.model(np.where(it == FOLD_OF_BLOCK, 1, _ELSEWHERE)) for it in range(FOLDS)]
        self._models = Models(
            *map(np.concatenate, zip(drawn, Models.of(plant, local), strict=True))
        )
        self._folds, (starts, lengths) = record.fold_of(record.windows), record.windows
        sums = np.append(0, np.cumsum(record.rewards))
        self._logged = sums[starts + lengths] - sums[starts]
        self._scale = record.steps_in_a_return / lengths.mean()
        self._imitated = behaviour.held_out(reward, rng)
        self._modelled = _returns(self._imitated).mean(axis=0)
        # A model that runs away in a few windows must not pass that off as chance.
        paired, alone = self._margin(self._modelled - self._logged), self._margin(self._logged)
        self.back_test = BackTest(
            self._scale * self._logged.mean(),
            self._scale * self._modelled.mean(),
            self._scale * min(paired, math.sqrt(2) * alone),
            (
                record.steps_in_a_return * record.rewards.min(),
                record.steps_in_a_return * record.rewards.max(),
            ),
        )

        known = thinned(np.arange(len(record)), _KNOWN)
        self._region = Region(record.signals[known], record.blocks[known], record.signals)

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
        covered = self._region.holds(steps)

        own, by_model = np.median(shortfalls, axis=0), np.log(shortfalls.mean(axis=1)).std(ddof=1)
        by_form = _MISFIT + (1 - covered.mean())
        margin = self._margin(own / own.mean(), by_model, by_form / 2)
        factors = np.exp([0, _CAUTION * margin, -margin])
        value, low, high = self._scale * (best.mean() - own.mean() * factors)
        gain = math.log(usual.mean() / own.mean())
        doubt = self._margin(own / own.mean() - usual / usual.mean(), by_model, by_form * gain / 2)

        doubts = (doubt + _SLIGHT) * np.array([0, 1, -1])
        gains = self._scale * (usual.mean() - own.mean() * np.exp(doubts))
        # If the plant changed, a policy that suits the mean of its forms may suit none of them.
        local = returns[_MODELS + self._folds, np.arange(len(own))] - self._logged
        worst = min(self._scale * local[self._folds == it].mean() for it in set(self._folds))
        estimate = Estimate(
            imitates=copies,
            varied=True,
            value=float(value),
            low=float(low),
            high=float(high),
            gain=float(gains[0]),
            gain_low=float(min(gains[1], worst) if worst < 0 else gains[1]),
            gain_high=float(gains[2]),
            coverage=float(covered.mean()),
            held_out=len(record),
            modelled_return=float(self.back_test.modelled),
            reproduced=self.back_test.passes,
            breaches=float(self._limits.passed(played.successors[:, :_MODELS][lived]).mean()),
            evidence=self._evidence(played, steps, covered),
        )
        return Trial(estimate, gain - doubt, played)

    def _margin(self, by_window: Floats, *errors: float) -> float:
        """Half of a 95% interval for a mean over windows, which has these other errors too."""
        batches = [it.mean() for it in np.array_split(by_window, min(_BATCHES, len(by_window)))]
        error = np.std(batches, ddof=1) / math.sqrt(len(batches))
        return float(special.stdtrit(len(batches) - 1, 0.975) * math.hypot(error, *errors))

    def _evidence(self, played: Played, steps: Floats, covered: Flags) -> Evidence:
        record, returns = self._plant.record, _returns(played)[:_MODELS].mean(axis=0)
        figures = self._scale * np.array([self._logged, self._modelled, returns])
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
            self._imitated.signals[:length, 0, shown],
            played.signals[:length, _MODELS + self._folds[shown], shown],
        )
        logged = record.signals[thinned(np.arange(len(record)), SHOWN)]
        return Evidence(stretches, logged, steps, covered, traces)


def _returns(played: Played) -> Floats:
    return np.asarray((played.counts * played.rewards).sum(axis=0))
