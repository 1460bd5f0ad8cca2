"""The two ways in which a run steps an environment itself: compiled, or through Gymnasium."""

import time
from collections.abc import Callable
from typing import Any, Protocol

from fewstep.core.errors import TaskError
from fewstep.core.interrupts import interrupts_deferred
from fewstep.core.learner import NO_ACTION
from fewstep.envs import Environment
from fewstep.training.bridge.masks import mask_in, mask_method, warn_if_remapped
from fewstep.training.bridge.sources import Env
from fewstep.training.bridge.world import World
from fewstep.training.loop.compiled import train_steps
from fewstep.training.loop.session import Session

NEVER = 2**62
_SLICE = 0.05  # seconds between chances to show progress and to take Ctrl-C


class Driver(Protocol):
    def advance(self, steps: int, episodes: int) -> None:
        """Train for a moment: at least one step, and at most this many steps or episodes."""


class Stepping(Protocol):
    def start(self, observation: Any, mask: Any, /) -> Any: ...

    @property
    def step(self) -> Callable[..., Any]: ...


class Pace:
    """How many steps fill one slice of time. Results never depend on it."""

    def __init__(self) -> None:
        self.steps = 1

    def adjust(self, steps: int, seconds: float) -> None:
        if steps > 0:
            fitting = int(steps * _SLICE / (seconds + 1e-7))
            self.steps = min(fitting, max(64 * steps, self.steps)) or 1


class CompiledDriver:
    def __init__(self, session: Session, environment: Environment) -> None:
        self._session, self._train, self._pace = session, session.entry(train_steps), Pace()
        self._world = environment.dynamics, int(environment.max_steps or NEVER)

    def advance(self, steps: int, episodes: int) -> None:
        session = self._session
        session.collect()
        before, rngs = session.steps, (session.world_rng, session.agent_rng)
        stops = before + min(steps, self._pace.steps), episodes
        arguments = *self._world, session.trainee, *rngs, session.state, session.action, *stops
        if not self._train.prepared:  # Ctrl-C need not wait for the compiler.
            self._train.prepare(*arguments)
        started = time.perf_counter()
        with interrupts_deferred():
            try:
                session.state, session.action = self._train.call(*arguments)
            except Exception as error:
                session.explain(error)
        after = session.steps
        self._pace.adjust(after - before, time.perf_counter() - started)
        if not session.trainee.ready(after):
            session.service()


class GymnasiumDriver:
    def __init__(self, session: Session, stepper: Stepping, world: World, env: Env) -> None:
        self._session, self._world, self._env = session, world, env
        self._stepper, self._pace = stepper, Pace()

    def advance(self, steps: int, episodes: int) -> None:
        session, before, started = self._session, self._session.steps, time.perf_counter()
        try:
            with self._world.preprocessing.watched():
                self._step_through(min(steps, self._pace.steps), episodes)
        except BaseException:
            # The environment may have moved without the learner seeing it.
            session.action = NO_ACTION
            raise
        self._pace.adjust(session.steps - before, time.perf_counter() - started)

    def _step_through(self, steps: int, episodes: int) -> None:
        session, step_env, learn = self._session, self._env.step, self._stepper.step
        own_mask = mask_method(self._env, self._world.preprocessing.changing_actions())
        action = None if session.action == NO_ACTION else session.actions.decode(session.action)
        for _ in range(steps):
            if action is None:
                seed = None if self._world.seeded else session.world_rng.below(2**31)
                (observation, info), self._world.seeded = reset(self._env, seed), True
                if seed is not None and "action_mask" in info:
                    warn_if_remapped(self._env)
                action = self._stepper.start(observation, mask_in(info, own_mask))
            result = step_env(action)
            try:
                observation, reward, terminated, truncated, info = result
                mask, disturbance = info.get("action_mask"), info.get("disturbance")
            except TypeError, ValueError, AttributeError:
                raise old_interface("step") from None
            if own_mask is not None and terminated is not True:
                mask = mask_in(info, own_mask)
            action = learn(observation, reward, terminated, truncated, mask, None, disturbance)
            if action is None and (episodes := episodes - 1) == 0:
                return


def reset(env: Env, seed: int | None) -> tuple[Any, dict[str, Any]]:
    try:
        result: Any = env.reset() if seed is None else env.reset(seed=seed)
    except TypeError as error:
        if "unexpected keyword argument" not in str(error):
            raise
        raise old_interface("reset") from error
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise old_interface("reset")
    return result


def old_interface(method: str) -> TaskError:
    return TaskError(
        f"The environment's {method} does not follow Gymnasium's interface. reset(seed=, options=) "
        "returns (observation, info), and step returns five values: (observation, reward, "
        "terminated, truncated, info). The four-value step of the old gym package will not do."
    )
