"""Training one step at a time, with a history, a guard and a baseline around the learner."""

import copy
import time
import warnings
from collections import Counter
from typing import Any

import numpy as np

from fewstep.agents.loop.learner import LoopLearner
from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError, TaskError
from fewstep.core.guard import Baseline
from fewstep.core.learner import NO_ACTION
from fewstep.training.bridge.asked import Control, Reward
from fewstep.training.bridge.spaces import flatten
from fewstep.training.live.known_reward import KnownReward
from fewstep.training.loop.session import Session
from fewstep.training.loop.stepper import Stepper
from fewstep.training.loop.trainee import RETURN
lazy from fewstep.training.live.background import Background
lazy from fewstep.training.live.saving import Autosave


class LiveStepper:
    def __init__(self, session: Session, baseline: Control | None, reward: Reward | None) -> None:
        self._session, self._reward, self._rules = session, reward, session.supervision
        self._inner = Stepper(session, encode=lambda state: state, service=self._service)
        self._guard = self._rules and self._rules.guard(session.task.action_space)
        self._baseline = None
        if baseline is not None and self._guard is not None:
            self._baseline = Baseline(baseline, self._guard, self._numbers)
        self._teach_the_reward()
        self.background: Background | None = None
        self.autosave: Autosave | None = None
        self.deadline, self.slowest, self.counts = np.inf, 0.0, Counter[str]()
        self._observation: Any = None

    def _teach_the_reward(self) -> None:
        if self._reward is not None and self._loop is not None:
            self._loop.reward = KnownReward(self._reward, self._session.spaces)

    @property
    def _loop(self) -> LoopLearner | None:
        learner: object = self._session.trainee.learner
        return learner if isinstance(learner, LoopLearner) else None

    def start(self, observation: Any, mask: Any = None, applied: Any = None) -> Any:
        session = self._session
        self._check(mask)
        self._teach_the_reward()  # A run that restarts has a new learner.
        previous = None if applied is None else self._flat(session.actions.encode(applied))
        state = self._state(observation, None, previous)
        self._inner.start(state, mask)
        if self.background is not None:
            self.background.begin(state)
        if self._baseline is not None:
            self._baseline.reset()
        return self._acted(observation, previous, previous)

    def step(
        self,
        observation: Any,
        reward: Any,
        terminated: Any = False,
        truncated: Any = False,
        mask: Any = None,
        applied: Any = None,
        disturbance: Any = None,
    ) -> Any:
        started, session = time.perf_counter(), self._session
        if session.action == NO_ACTION:
            if session.disturbed and not (terminated or truncated):
                return self.start(observation, mask, applied)
            return self._inner.step(observation, reward, terminated, truncated)
        self._check(mask)
        taken = session.action if applied is None else session.actions.encode(applied)
        previous, earlier, loop = self._flat(taken), session.state, self._loop
        told = previous if loop is None else loop.undithered(previous)
        state, learned = self._state(observation, earlier, told), reward
        if self._reward is not None:
            learned = self._paid(session.actions.decode(taken), observation, reward)
        step = earlier, taken, learned, state, bool(terminated), bool(truncated)
        self._inner.step(state, learned, terminated, truncated, mask, applied, disturbance)
        if self.background is not None:
            self.background.step(step, loop and loop.note, reward)
        if self._rules and session.asked.limits:
            self._count(bool(self._rules.limits.passed(np.array(state[: self._size]))))
        action = None if terminated or truncated else self._acted(observation, previous, told)
        if self.autosave is not None:
            self.autosave.now_and_then()
        self._timed(time.perf_counter() - started)
        return action

    @property
    def _size(self) -> int:
        return len(self._session.observations.bounds.low)

    def _state(self, observation: Any, earlier: Any, previous: Floats | None) -> Any:
        point = self._session.observations.encode(observation)
        if self._rules is None or self._rules.history is None:
            return point
        history = self._loop.history if self._loop else self._rules.history
        if earlier is None:
            memory = history.first(np.array(point), previous)
        else:
            before = np.array(earlier)
            memory = history.after(before[len(point) :], before[: len(point)], previous)
        return *point, *memory.tolist()

    def _acted(self, observation: Any, previous: Floats | None, told: Floats | None) -> Any:
        """The action to take, in place of the one that the learner has just chosen."""
        session, loop = self._session, self._loop
        if self._reward is not None:
            self._observation = copy.deepcopy(observation)  # A loop may fill the same array again.
        chosen, session.action = session.action, NO_ACTION  # It stays so if the baseline fails.
        if loop is not None:
            own = None
            if self._baseline is not None:
                tracked = None if told is None else session.actions.decode(self._coded(told))
                own = self._baseline(observation, tracked)
            chosen = self._coded(loop.steer(np.array(session.state), own, previous, session.steps))
        elif self._guard is not None:
            chosen = self._coded(self._guard.allowed(self._flat(chosen), previous))
        session.action = chosen
        return session.actions.decode(chosen)

    def _paid(self, action: Any, observation: Any, reported: Any) -> float:
        """What the learner is told. An episode's return is the plant's own, if it reports one."""
        assert self._reward is not None
        paid = self._reward(self._observation, action, observation)
        try:
            learned = float(np.asarray(paid).item())
            surplus = 0.0 if reported is None else float(reported) - learned
        except TypeError, ValueError:
            raise TaskError(f"A reward is one number, not {paid!r} or {reported!r}.") from None
        if not np.isfinite(learned + surplus):
            raise TaskError("The reward is not a finite number.")
        self._session.trainee.tally.sums[RETURN] += surplus
        return learned

    def _check(self, mask: Any) -> None:
        if mask is not None and self._rules is not None and (self._loop or self._rules.is_paced):
            raise SettingError("Action masks cannot go with baseline, limits or max_move.")

    def _service(self) -> None:
        if self.background is None:
            self._session.service()
        else:
            self._session.service(learner=False)

    def _count(self, is_breach: bool) -> None:
        self.counts["breaches"] += is_breach
        if is_breach and self.counts["breaches"] == 1 and self._baseline is not None:
            warnings.warn(
                f"Step {self._session.steps:,} ended past a limit. Near one the baseline takes "
                "over, so it must keep the limits itself, and set points must lie within them. "
                "run.status counts any more.",
                stacklevel=4,
            )

    def _timed(self, seconds: float) -> None:
        self.slowest = max(self.slowest, seconds)
        if seconds > self.deadline:
            self.counts["overruns"] += 1
            if self.counts["overruns"] == 1:
                warnings.warn(
                    f"Step {self._session.steps:,} took {1000 * seconds:.3g} ms, which is past the "
                    "deadline. run.status counts any more.",
                    stacklevel=4,
                )

    def _numbers(self, action: Any) -> Any:
        try:
            return flatten(self._session.actions.space, action)
        except TypeError, ValueError, LookupError:
            return action

    def _flat(self, action: Any) -> Floats:
        space = self._session.task.action_space
        return np.array(
            action if space.is_vector else space.low + np.unravel_index(action, space.shape)
        )

    def _coded(self, numbers: Floats) -> Any:
        space = self._session.task.action_space
        if space.is_vector:
            return tuple(numbers.tolist())
        return int(np.ravel_multi_index(tuple((numbers - space.low).astype(int)), space.shape))
