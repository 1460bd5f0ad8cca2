"""An environment as a learner meets it: a task, with the codecs and masks that lead there."""

import dataclasses
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from fewstep.agents import Agent
from fewstep.core.supervision import Supervision
from fewstep.core.task import Continuous, Structure, Task
from fewstep.envs import Adapter, Environment
from fewstep.envs.making import is_bare
from fewstep.training.bridge.codecs import ActionCodec, ObservationCodec
from fewstep.training.bridge.masks import Masks
from fewstep.training.bridge.sources import AnyEnv
from fewstep.training.bridge.spaces import Spaces


class Bridge(NamedTuple):
    task: Task
    observations: ObservationCodec
    actions: ActionCodec
    masks: Masks
    supervision: Supervision | None = None


def bridge_to(
    env: AnyEnv,
    agent: Agent,
    spaces: Spaces | None = None,
    shape: tuple[int, ...] = (),
    supervision: Supervision | None = None,
) -> Bridge:
    """``spaces`` and ``shape`` are those of a saved run, whose weights are laid out by them."""
    seen_as, compiled = spaces or env, compiled_in(env)
    shape = shape or (compiled and compiled.shape) or ()
    observations = ObservationCodec(seen_as.observation_space, shape, supervision is not None)
    space = observations.observations
    if supervision is not None:  # The environment's own rules know nothing of a history.
        env = Spaces(seen_as.observation_space, seen_as.action_space)
    if supervision and supervision.history:
        unbounded = np.full(len(supervision.history.rates), np.inf)
        low, high, _ = observations.bounds
        space = Continuous(np.append(low, -unbounded), np.append(high, unbounded))
    fine = isinstance(space, Continuous) and agent.interpolates_actions
    actions = ActionCodec(seen_as.action_space, fine)
    masks = Masks(space, actions, env if isinstance(env, Environment) else None)
    task = Task(space, masks.admissible, actions.actions, observations, actions, _structure_of(env))
    return Bridge(task, observations, actions, masks, supervision)


def compiled_in(env: AnyEnv) -> Environment | None:
    """The compiled environment whose observations ``env`` shows, if any."""
    if isinstance(env, gymnasium.Env) and isinstance(env.unwrapped, Adapter):
        same = env.observation_space == env.unwrapped.observation_space
        return env.unwrapped.environment if same else None
    return env if isinstance(env, Environment) else None


def _structure_of(env: AnyEnv) -> Structure:
    if (compiled := compiled_in(env)) is None:
        return Structure()
    if not isinstance(env, gymnasium.Env):
        return dataclasses.replace(compiled.structure, dynamics=compiled.dynamics)

    def equation(observation: Any, action: int, disturbance: Any) -> tuple[Any, float, bool]:
        state = observation if isinstance(observation, int) else tuple(observation.tolist())
        return compiled.dynamics.outcome(state, action, disturbance)

    return (
        dataclasses.replace(compiled.structure, equation=equation) if is_bare(env) else Structure()
    )
