"""The learner of a loop. Between refits it only acts, dithers, and keeps the steps."""

import random
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from fewstep.agents.batch.schedule import next_refit
from fewstep.agents.loop.journal import ANOTHER, BASELINE, OURS, TIME, Journal
from fewstep.agents.loop.tuned import RATES, TRUSTS, UPSET_RATE, Tuned, reading_lags
from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Action, Floats, State, check_saved
from fewstep.core.bulk import one_blas_thread
from fewstep.core.errors import SettingError
from fewstep.core.formula import Formula
from fewstep.core.history import History
from fewstep.core.jit import Uncompiled
from fewstep.core.learner import NO_ACTION
from fewstep.core.limits import LONGEST_HISTORY
from fewstep.core.log import Log, RewardFormula
from fewstep.core.rng import Rng
from fewstep.core.supervision import Supervision
from fewstep.core.task import Task, Transition
from fewstep.core.trees import leaves
lazy from fewstep.agents.loop.refit import Refit, foresees, plant_of
lazy from fewstep.models.loops.record import Record

REFIT_AT, ALARM_AT, SEED, OPENS = range(4)
_FEWEST_STEPS, _LONGEST_WAIT, _AFTER_ALARM = 80, 2000, 300
_AFTER_CHANGE, _PATIENCE = 100, 1000
_NO_MODEL = (
    "Nothing has been learned yet. A loop's controller needs episodes of some length, a reading "
    "that answers the action, and a reward that varies. If this task is no control loop, leave out "
    "baseline and limits, and give networks=True."
)
_ENDINGS = (
    "An episode has terminated, which a loop's controller does not learn to seek or to avoid. Give "
    "limits that keep clear of a failure. If this task is no control loop, give networks=True."
)
_SWITCH = 0.3  # the dither's chance of a new value
_FIRST_DITHER, _BLIND_DITHER = (0.01, 0.06, 0.04), 0.3
_CLEAR = 0.25  # of a reading's range; nearer than that to a limit, the dither fades
_ALIKE = 0.01  # of the action's range


def loop_history(readings: int, actuators: int, lags: int | str) -> History:
    """All that the controller may come to use."""
    action_lags = LONGEST_HISTORY + 2 if isinstance(lags, str) else lags
    resting = np.zeros((actuators, 1 + readings)).tolist()
    return History.of(reading_lags(lags), action_lags, RATES if lags else (), resting)


class LoopLearner(Uncompiled):
    def __init__(
        self, task: Task, supervision: Supervision, lags: int | str, effort: float
    ) -> None:
        self.admissible: Admissible = task.admissible
        self._actions, self._lags, self._effort = task.action_space, lags, effort
        self._given = supervision.guard(task.action_space)
        self._limited = supervision.limits.given
        self._size, count = self._given.effects.shape
        self._span = np.ptp(self._given.bounds, axis=0)
        self._history = loop_history(self._size, count, lags)
        self._journal = Journal(self._size, count)
        self._has_whole = bool(task.action_space.whole.any())
        self._is_blind = self._minds_endings = supervision.baseline == "none"
        self._clock = np.array([100 if self._is_blind else 200, -1, 0, 1])
        self._noise, self._mood = np.zeros(count), np.zeros(1)
        self._ranges = np.outer([1e300, -1e300], np.ones(self._size + count))  # of [y, u]
        self.note: tuple[Any, ...] = ()
        """All that ``steer`` tells ``learn``, which may be that of a copy in another process."""
        self.reward: RewardFormula | None = None
        self.adopt(Tuned.blank(self._given, task.observations.size), 0)

    def adopt(self, tuned: Tuned, t: int) -> Self:
        if tuned.step <= self._clock[ALARM_AT]:
            tuned = tuned._replace(level=0, trust=0 * tuned.trust)
        self.tuned, self.guard = tuned, tuned.guard(self._given)
        self.history = self._history._replace(resting=tuned.resting.tolist())
        return self

    def distrust(self, t: int) -> None:
        """The controller was tuned under other rules, so it must earn its place again."""
        self._clock[REFIT_AT] = min(self._clock[REFIT_AT], t + _AFTER_CHANGE)
        if not self._is_blind:
            self.adopt(self.tuned._replace(level=0, trust=0 * self.tuned.trust), t)

    def handover(self, t: int) -> Tuned:
        return self.tuned

    def begin(self, state: State, t: int) -> None:
        self._clock[OPENS] = 1

    def act(self, state: State, t: int, rng: Rng) -> Action:
        """The action needs the baseline's, so ``steer`` gives it."""
        if self._clock[OPENS]:
            self._clock[SEED] = rng.below(2**52)
        return self._actions.example

    def steer(self, state: Floats, baseline: Floats | None, previous: Any, t: int) -> Floats:
        rng = random.Random(self._clock.item(SEED) + t)  # Ours is slow unless it is compiled.
        guard, readings, weights = self.guard, state[: self._size], self.tuned.weights
        wanted = guard.corrected(readings, weights[0] + state @ weights[1:], baseline)
        signals = np.concatenate([readings, wanted])
        low, high = self._ranges
        np.minimum(low, signals, out=low)
        np.maximum(high, signals, out=high)
        for at in range(len(self._noise)):
            if rng.random() < _SWITCH:
                self._noise[at] = rng.uniform(-1, 1)
        gaps = np.minimum(readings - guard.limits[0], guard.limits[1] - readings)
        room = (gaps / (_CLEAR * (high - low)[: self._size] + 1e-12)).min()
        dither = self._noise * self._dither() * min(max(room, 0.0), 1.0)
        if self._has_whole:  # Rounding at random keeps a small dither from vanishing.
            dither = np.where(guard.whole, np.floor(dither + rng.random()), dither)
        sent, plain = guard.allowed(wanted + dither, previous), guard.allowed(wanted, previous)
        self.note = sent, plain, baseline, bool(self.tuned.level) or self._is_blind, self._ranges
        return np.asarray(sent)

    def _dither(self) -> Floats:
        if self.tuned.dither.any():
            return self.tuned.dither
        if self._is_blind:
            return np.asarray(_BLIND_DITHER * self._span)
        least, share, most = _FIRST_DITHER
        used = (self._ranges[1] - self._ranges[0])[self._size :]
        return np.asarray((share * used).clip(least * self._span, most * self._span))

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        sent, plain, baseline, is_ours, self._ranges = self.note
        applied = np.array(step.action if self._actions.is_vector else self._numbers(step.action))
        if self._is_sent(applied):
            charge, dither = OURS if is_ours else BASELINE, sent - plain
        else:
            is_own = baseline is not None and (abs(applied - baseline) <= _ALIKE * self._span).all()
            charge, dither = BASELINE if is_own else ANOTHER, 0 * sent
        readings = *step.state[: self._size], *step.successor[: self._size]
        self._journal.add(
            (t, self._clock[OPENS], charge, step.reward, *readings, *applied, *dither)
        )
        self._clock[OPENS] = 0
        if step.terminated and self._minds_endings:
            self._minds_endings = False
            warnings.warn(_ENDINGS, stacklevel=1)
        self._mood += (UPSET_RATE if t else 1) * (step.reward - self._mood)
        if self.tuned.level and not self._is_blind and self._mood[0] < self.tuned.upset:
            self._clock[ALARM_AT], self._clock[REFIT_AT] = t, t + _AFTER_ALARM
            self.adopt(self.tuned, t)
        return 0.0, NO_ACTION

    def _is_sent(self, applied: Floats) -> bool:
        if applied.tolist() == self.note[0].tolist():
            return True
        return bool((np.abs(applied - self.note[0]) <= _ALIKE * self._span).all())

    def undithered(self, applied: Floats) -> Floats:
        """What a controller is to remember. One with an integrator would add the dither up."""
        sent, plain, *_ = self.note
        return np.asarray(applied - sent + plain) if self._is_sent(applied) else applied

    def _numbers(self, level: int) -> Floats:
        return np.asarray(self._actions.low + np.unravel_index(level, self._actions.shape))

    def ready(self, t: int) -> bool:
        return not self.is_due(t) and self.has_room()

    def is_due(self, t: int) -> bool:
        return bool(t >= self._clock[REFIT_AT])

    def has_room(self) -> bool:
        return self._journal.has_room()

    def with_room(self) -> Self:
        self._journal.thin()
        return self

    def serviced(self, t: int) -> Self:
        self._journal.thin()
        if self.is_due(t):
            due, promotions = int(self._clock[REFIT_AT]), 0
            while due <= t:  # In the background, one refit may stand for several.
                due = min(next_refit(due), (due // _LONGEST_WAIT + 1) * _LONGEST_WAIT)
                promotions += 1
            try:
                with one_blas_thread(), np.errstate(all="ignore"):
                    self.adopt(self._refitted(t, promotions), t)
            except np.linalg.LinAlgError:
                warnings.warn(f"The refit at step {t:,} failed, so nothing changed.", stacklevel=1)
            if not self.tuned.step and self._clock[REFIT_AT] <= _PATIENCE < due:
                warnings.warn(_NO_MODEL, stacklevel=1)
            self._clock[REFIT_AT] = due
        return self

    def _refitted(self, t: int, promotions: int) -> Tuned:
        rng, old = np.random.default_rng([t, abs(int(self._clock[SEED]))]), self.tuned
        record = Record(self.log(), 1, episodic=False)
        if np.count_nonzero(record.ages >= 3) < _FEWEST_STEPS:
            return old
        if (fit := plant_of(record, self.reward, self._limited, rng)) is None:
            louder = np.minimum(2 * self._dither(), np.maximum(self._dither(), 0.1 * self._span))
            return old._replace(dither=louder)
        is_new = self._journal.rows[:, TIME] >= self._clock[ALARM_AT]
        if old.step <= self._clock[ALARM_AT] and not is_new.all() and not foresees(fit[0], is_new):
            self._journal.hold(self._journal.rows[is_new])  # The plant is no longer the same.
            return self._refitted(t, promotions)
        refit = Refit(fit, self._journal, self._given, old, self._effort, rng)
        tuned = refit.tuned(self._history, self._lags, self._dither(), t, promotions)
        if not all(np.isfinite(it).all() for it in tuned):
            raise np.linalg.LinAlgError
        return tuned._replace(level=len(TRUSTS) - 1) if self._is_blind else tuned

    def log(self) -> Log:
        return self._journal.log()

    def value(self, state: State, admissible: Admissible) -> float:
        raise SettingError("A loop's controller is tuned without a critic, so it has no values.")

    def parameters(self) -> tuple[Floats, ...]:
        # The weights stand still between refits, which must not pass for convergence.
        return self.tuned.weights, self._journal.rows[-1:, TIME]

    def formula(self) -> Formula:
        return {"features": "linear", "weights": self.tuned.weights}

    def _changing(self) -> dict[str, Any]:
        return {name: vars(self)[f"_{name}"] for name in ("clock", "noise", "mood", "ranges")}

    def arrays(self, name: str) -> Iterator[tuple[str, Any]]:
        yield "loop.steps", self._journal.rows
        yield from leaves(self.tuned, "loop.tuned")
        yield from ((f"loop.{key}", array) for key, array in self._changing().items())

    def restore(self, name: str, saved: Mapping[str, Any]) -> None:
        fits = (
            saved[key].shape == it.shape for key, it in self.arrays(name) if key != "loop.steps"
        )
        check_saved(all(fits), "controller")
        self._journal.hold(saved["loop.steps"])
        for key, array in self._changing().items():
            array[...] = saved[f"loop.{key}"]
        fields = (saved[f"loop.tuned.{key}"] for key in Tuned._fields)
        self.adopt(Tuned(*(it if it.ndim else it.item() for it in fields)), 0)
