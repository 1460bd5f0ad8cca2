"""Training one step at a time, from Python."""

from collections.abc import Callable
from typing import Any

from fewstep.core.errors import SettingError, TaskError
from fewstep.core.learner import NO_ACTION
from fewstep.core.task import Continuous
from fewstep.training.bridge.codecs import BoundsWatch
from fewstep.training.loop.compiled import begin_episode, take_step
from fewstep.training.loop.session import Session


class Stepper:
    def __init__(
        self,
        session: Session,
        encode: Callable[[Any], Any] | None = None,
        service: Callable[[], None] | None = None,
    ) -> None:
        """``encode`` and ``service`` take the place of the session's own."""
        self._session, self._masks, self._link = session, session.masks, session.task.link
        self._encode, self._decode = encode or session.observations.encode, session.actions.decode
        self._service = service or session.service
        self._watch = BoundsWatch(session.observations)
        self._begin, self._take = session.entry(begin_episode), session.entry(take_step)

    def start(self, observation: Any, mask: Any = None, applied: Any = None) -> Any:
        """Only a policy with a memory has a use for what was ``applied`` before."""
        session = self._session
        session.check_sound()
        state, session.disturbed = self._encode(observation), False
        if mask is not None or self._masks.in_use:
            self._note(state, mask)
        if not self._take.prepared:
            self._prepare(state)
        action = self._begin.call(session.trainee, session.agent_rng, state)
        session.state, session.action = state, action
        return self._decode(action)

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
        session = self._session
        action = session.action
        if action == NO_ACTION:
            session.check_sound()
            if session.disturbed:  # An evaluation came between, so this is no transition.
                return None if terminated or truncated else self.start(observation, mask)
            raise SettingError("No episode is under way. Call start(observation) first.")
        if applied is not None:
            action = session.actions.encode(applied)
        successor = self._encode(observation)
        if self._watch.remaining:
            self._watch.see(successor)
        try:
            if not (type(reward) is float and terminated is truncated is False):
                reward, terminated, truncated = float(reward), bool(terminated), bool(truncated)
        except TypeError, ValueError:
            raise TaskError(
                f"A step needs one number as its reward and two flags, not {reward!r}, "
                f"{terminated!r} and {truncated!r}."
            ) from None
        if (mask is not None or self._masks.in_use) and not terminated:
            self._note(successor, mask)
        self._link.disturbance = disturbance
        try:
            trainee, rng, state = session.trainee, session.agent_rng, session.state
            action, ready = self._take.call(
                trainee, rng, state, action, reward, successor, terminated, truncated
            )
        except Exception as error:
            session.explain(error)
        over = terminated or truncated
        session.state, session.action = successor, NO_ACTION if over else action
        if not ready:
            self._service()
        return None if over else self._decode(action)

    def _prepare(self, state: Any) -> None:
        """Compile the step too before the first action, since a rig cannot wait after it."""
        self._service()
        trainee, rng = self._session.trainee, self._session.agent_rng
        action = self._session.task.action_space.example
        self._take.prepare(trainee, rng, state, action, 0.0, state, False, False)

    def _note(self, state: Any, mask: Any) -> None:
        session = self._session
        unmaskable = session.opposition and isinstance(session.task.observations, Continuous)
        if unmaskable and mask is not None and self._masks.parse(mask).any():
            raise TaskError(
                "Opposition cannot know the action mask of a continuous state that was never "
                "seen. Train without opposition."
            )
        self._masks.note(state, mask)
