"""Training one step at a time, with a history, a guard and a baseline around the learner.

An action is flat numbers here, until it is coded for the learner or formed for the user.
"""

import copy
import gc
import math
import time
from operator import gt, lt
from typing import Any

import numpy as np
from gymnasium import spaces

from fewstep.agents.loop.learner import LoopLearner
from fewstep.core.errors import SettingError, TaskError
from fewstep.core.guarded import Baseline
from fewstep.core.learner import NO_ACTION
from fewstep.training.bridge.asked import Control, Reward
from fewstep.training.bridge.spaces import flatten
from fewstep.training.live.incidents import Incidents
from fewstep.training.live.known_reward import KnownReward
from fewstep.training.loop.session import Session
from fewstep.training.loop.stepper import Stepper
from fewstep.training.loop.trainee import FINISHED, RETURN
lazy from fewstep.training.live.background import Background
lazy from fewstep.training.live.saving import Autosave


class LiveStepper:
    def __init__(self, session: Session, baseline: Control | None, reward: Reward | None) -> None:
        self._session, self._reward, self._rules = session, reward, session.supervision
        self._inner = Stepper(session, encode=lambda state: state, service=self._service)
        self._actions = session.task.action_space
        self._guard = self._rules and self._rules.guard(self._actions)
        self._is_vector, self._baseline = self._actions.is_vector, None
        if baseline is not None and self._guard is not None:
            is_flat = isinstance(session.actions.space, spaces.Box)
            numbers_of = (lambda action: action) if is_flat else self._flat
            self._baseline = Baseline(baseline, self._guard, numbers_of)
        self._find_the_loop()
        self.background: Background | None = None
        self.autosave: Autosave | None = None
        self.incidents = Incidents()
        self._observation: Any = None
        self._chosen = session.action  # The session forgets it if an evaluation comes between.

    def _find_the_loop(self) -> None:
        learner: object = self._session.trainee.learner
        self._loop = learner if isinstance(learner, LoopLearner) else None
        if self._reward is not None and self._loop is not None:
            self._loop.reward = KnownReward(self._reward, self._session.spaces)

    def start(self, observation: Any, mask: Any = None, applied: Any = None) -> Any:
        self._check(mask)
        self._find_the_loop()  # A run that restarts has a new learner.
        previous = None
        if applied is not None:
            previous = self._actions.numbers_of(self._session.actions.encode(applied))
        state = self._state(observation, None, previous)
        if self._baseline is not None:
            self._baseline.reset()
        own = self._baselines_action(observation, previous)
        self._begin(state, mask)
        return self._acted(observation, own, previous)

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
        ends = bool(terminated), bool(truncated)
        if session.action == NO_ACTION and (any(ends) or not session.disturbed):
            return self._inner.step(observation, reward, *ends)
        if holds_collector := self.background is not None and gc.isenabled():
            gc.disable()
        try:
            action = self._step(observation, reward, ends, mask, applied, disturbance)
            if self.autosave is not None:
                self.autosave.now_and_then()
            self.incidents.timed(session.steps, time.perf_counter() - started)
        finally:
            if holds_collector:
                gc.enable()
        return action

    def _step(
        self,
        observation: Any,
        reward: Any,
        ends: tuple[bool, bool],
        mask: Any,
        applied: Any,
        disturbance: Any,
    ) -> Any:
        session, loop, is_over = self._session, self._loop, any(ends)
        earlier = session.state
        try:  # All that may refuse or raise comes first, so that the loop can then go on.
            self._check(mask)
            taken = self._chosen if applied is None else session.actions.encode(applied)
            previous = self._actions.numbers_of(taken)
            told = previous if loop is None else loop.undithered(previous)
            state = self._state(observation, earlier, told)
            learned, surplus = self._paid(taken, observation, reward)
            own = None if is_over else self._baselines_action(observation, told)
        except BaseException:
            if loop is not None:
                loop.note = ()  # The next observation may come two periods after the last.
            raise
        if session.action == NO_ACTION:  # After an evaluation, this is no transition.
            self._begin(state, mask)
            return self._acted(observation, own, previous)
        if surplus:
            session.trainee.tally.sums[RETURN] += surplus
        self._inner.step(state, learned, *ends, mask, applied, disturbance)
        if self.background is not None:
            self.background.step(
                (earlier, taken, learned, state, *ends), loop and loop.note, surplus
            )
        if self._guard is not None:
            low, high = self._guard.limits
            if any(map(lt, state, low)) or any(map(gt, state, high)):
                self.incidents.breach(session.steps)
        return None if is_over else self._acted(observation, own, previous)

    def _begin(self, state: Any, mask: Any) -> None:
        self._inner.start(state, mask)
        if self.background is not None:
            self.background.begin(state)

    def _state(self, observation: Any, earlier: Any, previous: list[float] | None) -> Any:
        point = self._session.observations.encode(observation)
        if self._rules is None or self._rules.history is None:
            return point
        history = self._loop.history if self._loop else self._rules.history
        if earlier is None:
            return *point, *history.first(point, previous).tolist()
        return *point, *history.stepped(earlier[len(point) :], earlier[: len(point)], previous)

    def _baselines_action(self, observation: Any, told: list[float] | None) -> Any:
        if self._baseline is None:
            return None
        if told is None or self._session.asked.baseline != "tracking":
            return self._baseline(observation)
        return self._baseline(observation, self._session.actions.decode(self._coded(told)))

    def _acted(self, observation: Any, baseline: Any, previous: list[float] | None) -> Any:
        """The action to take, in place of the one that the learner has just chosen."""
        session, chosen = self._session, self._session.action
        if self._reward is not None:
            self._observation = copy.deepcopy(observation)  # A loop may fill the same array again.
        if self._loop is not None:
            chosen = self._coded(self._loop.steer(session.state, baseline, previous, session.steps))
        elif self._guard is not None:
            chosen = self._coded(self._guard.allowed(self._actions.numbers_of(chosen), previous))
        session.action = self._chosen = chosen
        return session.actions.decode(chosen)

    def _paid(self, taken: Any, observation: Any, reported: Any) -> tuple[float, float]:
        """What the learner is told, and what makes that up to the plant's own reward, if any."""
        paid = reported
        if self._reward is not None:
            paid = self._reward(self._observation, self._session.actions.decode(taken), observation)
        try:
            learned = float(paid if self._reward is None else np.asarray(paid).item())
            surplus = 0.0 if reported is None else float(reported) - learned
        except TypeError, ValueError:
            given = repr(paid) if self._reward is None else f"{paid!r} or {reported!r}"
            raise TaskError(f"A reward is one number, not {given}.") from None
        if not math.isfinite(learned + surplus):
            raise TaskError("The reward is not a finite number.")
        return learned, surplus

    def _check(self, mask: Any) -> None:
        if mask is not None and self._rules is not None and (self._loop or self._rules.is_paced):
            raise SettingError("Action masks cannot go with baseline, limits or max_move.")

    def _service(self) -> None:
        """Under a deadline the learner is always due, and that must cost a step nothing."""
        session = self._session
        *_, recorder, (counts, _, episodes) = session.trainee
        if self.background is None:
            session.service()
        elif counts.item(FINISHED) == len(episodes) or not recorder.ready(session.steps):
            session.service(learner=False)

    def _flat(self, action: Any) -> Any:
        try:
            return flatten(self._session.actions.space, action)
        except TypeError, ValueError, LookupError:
            return action

    def _coded(self, numbers: list[float]) -> Any:
        if self._is_vector:
            return tuple(numbers)
        digits = tuple((numbers - self._actions.low).astype(int))
        return int(np.ravel_multi_index(digits, self._actions.shape))
