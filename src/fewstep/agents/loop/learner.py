"""The learner of a loop. Between refits it only acts, dithers, and keeps the steps."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from operator import add, sub
from typing import Any, Self

import numpy as np

from fewstep.agents.batch.schedule import next_refit
from fewstep.agents.loop.dither import Dither
from fewstep.agents.loop.journal import ANOTHER, BASELINE, OURS, TIME, Journal
from fewstep.agents.loop.tuned import RATES, TRUSTS, UPSET_RATE, Tuned, reading_lags
from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Action, Floats, State, check_saved
from fewstep.core.bulk import one_blas_thread
from fewstep.core.errors import SettingError
from fewstep.core.formula import Formula
from fewstep.core.guard import affine
from fewstep.core.history import History
from fewstep.core.jit import Uncompiled
from fewstep.core.learner import NO_ACTION
from fewstep.core.limits import LONGEST_HISTORY
from fewstep.core.log import Log, RewardFormula
from fewstep.core.rng import Rng
from fewstep.core.supervision import Supervision
from fewstep.core.task import Task, Transition
lazy from fewstep.agents.loop.modelling import foresees, plant_of
lazy from fewstep.agents.loop.refit import Refit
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
        self._size, count = len(self._given.band), len(self._given.whole)
        self._example = task.action_space.example
        self._history = loop_history(self._size, count, lags)
        self._journal = Journal(self._size, count)
        self._is_blind = self._minds_endings = supervision.baseline == "none"
        self._clock, self._mood = [100 if self._is_blind else 200, -1, 0, 1], [0.0]
        self._dither = Dither(self._given)
        self.note: tuple[Any, ...] = ()
        """All that ``steer`` tells ``learn``, which may be that of a copy in another process.

        It is emptied if the step's outcome was missed.
        """
        self.reward: RewardFormula | None = None
        self.adopt(Tuned.blank(self._given, task.observations.size), 0)

    def adopt(self, tuned: Tuned, t: int) -> Self:
        if tuned.step <= self._clock[ALARM_AT]:
            tuned = tuned.distrusted()
        self.tuned, self.guard = tuned, tuned.guard(self._given)
        self.history = self._history._replace(resting=tuned.resting)
        return self

    def distrust(self, t: int) -> None:
        """The controller was tuned under other rules, so it must earn its place again."""
        self._clock[REFIT_AT] = min(self._clock[REFIT_AT], t + _AFTER_CHANGE)
        if not self._is_blind:
            self.adopt(self.tuned.distrusted(), t)

    def handover(self, t: int) -> Tuned:
        return self.tuned

    def begin(self, state: State, t: int) -> None:
        self._clock[OPENS] = 1

    def act(self, state: State, t: int, rng: Rng) -> Action:
        """The action needs the baseline's, so ``steer`` gives it."""
        if self._clock[OPENS]:
            self._clock[SEED] = rng.below(2**52)
        return self._example

    def steer(self, state: Sequence[float], baseline: Any, previous: Any, t: int) -> list[float]:
        guard, tuned, dither = self.guard, self.tuned, self._dither
        wanted = guard.wanted(state, [affine(it, state) for it in tuned.weights], baseline)
        dithered = dither.added(state, wanted, tuned.dither, self._clock[SEED], t)
        sent, plain = guard.allowed(dithered, previous), guard.allowed(wanted, previous)
        self._sent = sent, plain
        self.note = sent, plain, baseline, bool(tuned.level) or self._is_blind, dither.ranges
        return sent

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        if not self.note:
            return 0.0, NO_ACTION
        sent, plain, baseline, is_ours, self._dither.ranges = self.note
        applied = self._actions.numbers_of(step.action)
        if self._are_alike(applied, sent):
            charge, dither = OURS if is_ours else BASELINE, list(map(sub, sent, plain))
        else:
            is_own = baseline is not None and self._are_alike(applied, baseline)
            charge, dither = BASELINE if is_own else ANOTHER, [0.0] * len(sent)
        readings = *step.state[: self._size], *step.successor[: self._size]
        self._journal.add(
            (t, self._clock[OPENS], charge, step.reward, *readings, *applied, *dither)
        )
        self._clock[OPENS] = 0
        if step.terminated and self._minds_endings:
            self._minds_endings = False
            warnings.warn(_ENDINGS, stacklevel=1)
        self._mood[0] += (UPSET_RATE if t else 1) * (step.reward - self._mood[0])
        if self.tuned.level and not self._is_blind and self._mood[0] < self.tuned.upset:
            self._clock[ALARM_AT], self._clock[REFIT_AT] = t, t + _AFTER_ALARM
            self.adopt(self.tuned, t)
        return 0.0, NO_ACTION

    def _are_alike(self, one: list[float], other: list[float]) -> bool:
        if one == other:
            return True
        gaps = zip(map(sub, one, other), self._dither.spans, strict=True)
        return all(abs(gap) <= _ALIKE * span for gap, span in gaps)

    def undithered(self, applied: list[float]) -> list[float]:
        """What a controller is to remember. One with an integrator would add the dither up."""
        sent, plain = self._sent
        if applied == sent:
            return plain
        is_ours = self._are_alike(applied, sent)
        return list(map(add, map(sub, applied, sent), plain)) if is_ours else applied

    def ready(self, t: int) -> bool:
        return not self.is_due(t) and self.has_room()

    def is_due(self, t: int) -> bool:
        return t >= self._clock[REFIT_AT]

    def has_room(self) -> bool:
        return self._journal.has_room()

    def with_room(self) -> Self:
        self._journal.thin()
        return self

    def serviced(self, t: int) -> Self:
        self._journal.thin()
        if self.is_due(t):
            due, promotions = self._clock[REFIT_AT], 0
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
        rng, old = np.random.default_rng([t, abs(self._clock[SEED])]), self.tuned
        record = Record(self.log(), 1, episodic=False)
        if np.count_nonzero(record.ages >= 3) < _FEWEST_STEPS:
            return old
        if (fit := plant_of(record, self.reward, self._limited, rng)) is None:
            return old._replace(dither=self._dither.louder(old.dither, t))
        is_new = self._journal.rows[:, TIME] >= self._clock[ALARM_AT]
        if old.step <= self._clock[ALARM_AT] and not is_new.all() and not foresees(fit[0], is_new):
            self._journal.hold(self._journal.rows[is_new])  # The plant is no longer the same.
            return self._refitted(t, promotions)
        refit = Refit(fit, self._journal, self._given, old, self._effort, rng)
        dither = np.array(self._dither.sizes(old.dither, t))
        tuned = refit.tuned(self._history, self._lags, dither, t, promotions)
        if not all(np.isfinite(it).all() for it in tuned):
            raise np.linalg.LinAlgError
        return tuned._replace(level=len(TRUSTS) - 1) if self._is_blind else tuned

    def log(self) -> Log:
        return self._journal.log()

    def value(self, state: State, admissible: Admissible) -> float:
        raise SettingError("A loop's controller is tuned without a critic, so it has no values.")

    def parameters(self) -> tuple[Floats, ...]:
        # The weights stand still between refits, which must not pass for convergence.
        return np.transpose(self.tuned.weights), self._journal.rows[-1:, TIME]

    def formula(self) -> Formula:
        return {"features": "linear", "weights": self.parameters()[0]}

    def _changing(self) -> dict[str, Any]:
        noise, ranges = self._dither.noise, self._dither.ranges
        return {"clock": self._clock, "mood": self._mood, "noise": noise, "ranges": ranges}

    def arrays(self, name: str) -> Iterator[tuple[str, Any]]:
        yield "loop.steps", self._journal.rows
        yield from ((f"loop.tuned.{key}", np.array(it)) for key, it in self.tuned._asdict().items())
        yield from ((f"loop.{key}", np.array(it)) for key, it in self._changing().items())

    def restore(self, name: str, saved: Mapping[str, Any]) -> None:
        fits = (
            saved[key].shape == it.shape for key, it in self.arrays(name) if key != "loop.steps"
        )
        check_saved(all(fits), "controller")
        self._journal.hold(saved["loop.steps"])
        for key, numbers in self._changing().items():
            numbers[:] = saved[f"loop.{key}"].tolist()
        self.adopt(Tuned(*(saved[f"loop.tuned.{key}"].tolist() for key in Tuned._fields)), 0)
