"""Saving a run, and rebuilding one from a file.

A file holds settings and arrays. Environments, equations and parts that a user wrote are code,
so they must be handed to ``load`` again.
"""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewstep.agents.base import Agent, Staged
from fewstep.agents.loop.learner import LoopLearner
from fewstep.agents.names import as_agent
from fewstep.core.admissible import Ruled
from fewstep.core.buffer import Buffer
from fewstep.core.descriptions import UserCodeError, from_data, to_data
from fewstep.core.errors import (
    DataError,
    DivergenceError,
    FewstepError,
    LimitError,
    SettingError,
    TaskError,
)
from fewstep.core.files import PathLike, as_path, locked
from fewstep.core.jit import as_point
from fewstep.core.learner import NO_ACTION
from fewstep.core.registry import ENVIRONMENTS
from fewstep.core.settings import whole
from fewstep.core.task import Countable
from fewstep.envs import Environment
from fewstep.training.bridge.asked import Asked
from fewstep.training.bridge.codecs import ObservationCodec
from fewstep.training.bridge.origin import Origin
from fewstep.training.bridge.preprocessing import Stage
from fewstep.training.bridge.recipes import Recipe, made_from, options_meant
from fewstep.training.bridge.sources import EnvLike
from fewstep.training.bridge.spaces import Spaces, aligned, describe, from_described
from fewstep.training.bridge.tasks import bridge_to
from fewstep.training.bridge.world import World
from fewstep.training.loop.session import Session
from fewstep.training.loop.trainee import EPISODE_COLUMNS
from fewstep.training.saving.archive import read_archive, write_archive
from fewstep.training.saving.snapshot import arrays_of, restored

_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_STRICTER = (
    "This run's controller was tuned for wider limits or a larger max_move, so it is tuned again "
    "after some more steps. Until it has earned trust again, any baseline is in charge."
)
_SAVED_PARTS = {"trainee": "", "world_rng": "world_rng", "agent_rng": "agent_rng"}


@dataclass(frozen=True)
class Saved:
    """A loaded run."""

    session: Session
    world: World
    seed: int
    missing: str | None = None
    """What ``load`` must be given before it can train. Its policy works regardless."""
    contents: Any = None

    def require_complete(self) -> None:
        if self.missing:
            raise SettingError(
                f"To train on, this run needs the {self.missing} that you wrote, which a file "
                f"cannot hold. Use fs.load(path, {self.missing}=...)."
            )

    def copy_to(self, path: PathLike) -> None:
        write_archive(path, *self.contents)


def save_run(path: PathLike, session: Session, world: World, seed: int) -> None:
    env, recipe = world.env, world.recipe()
    arrays: dict[str, Any] = {"episodes": session.episodes(), "masks": session.masks.remembered}
    for field, name in _SAVED_PARTS.items():
        arrays.update(arrays_of(getattr(session, field), name))
    if (unsound := _with_nan(arrays)) or not _has_finite_weights(session):
        raise DivergenceError(f"The run was not saved, since its {unsound or 'weights'} diverged.")
    stages = world.preprocessing.stages()
    observations, compiled = session.task.observations, isinstance(env, Environment)
    header = {
        "seed": seed,
        "agent": to_data(dataclasses.replace(session.agent, opposition=None), arrays),  # type: ignore[type-var]
        "opposition": to_data(session.opposition, arrays),
        "environment": to_data(env, arrays) if compiled else None,
        "gymnasium": recipe and {"id": recipe.id, "options": recipe.options},
        "attributes": recipe.expected if recipe else {},
        "wrappers": {name: dataclasses.asdict(stage) for name, stage in stages.items()},
        "observation_space": describe(session.observations.space),
        "action_space": describe(session.actions.space),
        "shape": observations.shape if isinstance(observations, Countable) else None,
        "ruled": isinstance(session.masks.admissible, Ruled),
        "masked": session.masks.in_use,
        "recording": isinstance(session.trainee.recorder, Buffer),
        "origin": session.origin and session.origin.to_data(),
        "asked": session.asked.to_data(session.supervision),
        "state": as_point(session.state),
        "action": int(session.action) if compiled and not session.is_live else NO_ACTION,
    }
    write_archive(path, header, arrays)


def load_run(
    path: PathLike,
    env: EnvLike | World | None,
    options: Mapping[str, Any] | None,
    agent: Agent | str | None,
    asked: Asked,
) -> Saved:
    """What is ``asked`` now takes the place of what was, where it says anything."""
    with suppress(OSError), locked(as_path(path)):
        pass  # The background process of a killed loop holds the lock until its last save.
    header, arrays = read_archive(path)
    if unsound := _with_nan(arrays):
        raise DataError(f"{path} is damaged: its {unsound} holds NaN.")
    chosen = None if agent is None else as_agent(agent)
    if isinstance(env, str):
        options = options_meant(env, options, _made_from(header, arrays))
    world = env if isinstance(env, World | None) else World(env, options)
    try:
        with world.closed_on_error() if world else nullcontext():
            return _rebuild(header, arrays, world, chosen, asked)
    except UserCodeError as error:
        raise SettingError(
            f"{path} uses your own {error}, which a file cannot hold. Use fs.load(path, agent=...)."
        ) from None
    except _MismatchError, LimitError, TaskError:
        raise
    except (FewstepError, *_DAMAGE) as error:
        cause = "does not go with what was given" if env or agent else "is damaged"
        raise DataError(f"{path} {cause}: {error}") from error


class _MismatchError(SettingError):
    pass


def _rebuild(
    header: dict[str, Any],
    arrays: dict[str, Any],
    world: World | None,
    agent: Agent | None,
    asked: Asked,
) -> Saved:
    spaces = Spaces(*(from_described(header[key]) for key in ("observation_space", "action_space")))
    world, missing = (world, None) if world else _saved_world(header, arrays, spaces)
    origin = Origin.from_data(header["origin"]) if header.get("origin") else None
    stages = {name: Stage(**stage) for name, stage in header.get("wrappers", {}).items()}
    world.admit(spaces, origin, stages)
    if world.saved_recipe and world.saved_recipe.id in ENVIRONMENTS and not missing:
        world.open(spaces, origin)  # Opposition is built on what this environment declares.
    if agent is None:
        agent, missing = _agent(header, arrays, missing)

    env = world.env
    seed = whole("seed", header["seed"], least=0, most=2**128)
    shape = tuple(whole("shape", side) for side in header["shape"] or ())
    seen, before = aligned(env, spaces), Asked.from_data(header.get("asked", {}))
    try:
        asked = before.updated(asked, "loop.steps" in arrays)
        supervision = asked.supervision(agent, seen)
    except SettingError as error:
        raise _MismatchError(str(error)) from None
    bridge = bridge_to(env, agent, seen, shape, supervision)
    session = Session(bridge, agent, seed, bool(header["recording"]), asked)
    if origin is not None:
        session.begin_with(origin)
    if shape and math.prod(shape) != ObservationCodec(env.observation_space).observations.size:
        raise DataError("its shape is not sound")
    _restore(session, header, arrays, isinstance(env, Environment) and not session.is_live)
    learner: object = session.trainee.learner
    if isinstance(learner, LoopLearner) and learner.tuned.level and supervision:
        earlier = before.supervision(agent, seen)
        if earlier is None or supervision.is_stricter_than(earlier):
            learner.distrust(session.steps)
            warnings.warn(_STRICTER, stacklevel=1)
    return Saved(session, world, seed, missing, (header, arrays) if missing else None)


def _saved_world(
    header: dict[str, Any], arrays: dict[str, Any], spaces: Spaces
) -> tuple[World, str | None]:
    """The environment that the file describes, and "env" if it must be given instead."""
    try:
        world, missing = World(from_data(header["environment"], arrays) or spaces), None
    except UserCodeError:
        world, missing = World(spaces), "env"
    if header["ruled"] and missing:
        raise _MismatchError(
            "This run's admissible actions come from your own environment, which a file "
            "cannot hold. Use fs.load(path, env=...)."
        )
    recipe = world.saved_recipe = _recipe(header)
    if recipe and recipe.expected and recipe.id in ENVIRONMENTS:
        missing = "env"
    return world, missing


def _made_from(header: dict[str, Any], arrays: dict[str, Any]) -> Recipe | None:
    with suppress(UserCodeError, FewstepError, *_DAMAGE):  # Then the file has no options to offer.
        return _recipe(header) or made_from(from_data(header["environment"], arrays))
    return None


def _recipe(header: dict[str, Any]) -> Recipe | None:
    match header.get("gymnasium"), header.get("attributes", {}):
        case {"id": str(name), "options": dict(options)}, dict(expected):
            return Recipe(name, options, expected)
    return None


def _with_nan(arrays: Mapping[str, Any]) -> str | None:
    """The first array that holds a NaN. Settings are left to the classes that take them."""
    floats = (it for it in arrays if arrays[it].dtype.kind in "fc" and not it.startswith("setting"))
    return next((name for name in floats if np.isnan(arrays[name]).any()), None)


def _has_finite_weights(session: Session) -> bool:
    return all(np.isfinite(array).all() for array in session.trainee.learner.parameters())


def _agent(
    header: dict[str, Any], arrays: dict[str, Any], missing: str | None
) -> tuple[Agent, str | None]:
    """The saved agent. Its policy needs no opposition, so any that cannot be built is left out."""
    agent = as_agent(from_data(header["agent"], arrays))
    try:
        opposition = None if missing else from_data(header["opposition"], arrays)
    except UserCodeError:
        return agent, "agent"
    return dataclasses.replace(agent, opposition=opposition), missing  # type: ignore[type-var]


def _restore(
    session: Session, header: dict[str, Any], arrays: dict[str, Any], resume: bool
) -> None:
    if isinstance(session.agent, Staged) and not (
        session.supervision and session.supervision.is_loop
    ):
        learner = session.agent.build_for(session.task, arrays)
        session.install(session.trainee._replace(learner=learner))
    for field, name in _SAVED_PARTS.items():
        setattr(session, field, restored(getattr(session, field), name, arrays))
    session.add_episodes(arrays["episodes"].astype(float).reshape(-1, len(EPISODE_COLUMNS)))
    if not _has_finite_weights(session):
        raise DataError("its weights are not finite")
    session.masks.restore(arrays["masks"], bool(header["masked"]))
    if resume:
        space, point = session.task.observations, tuple(map(float, header["state"]))
        if isinstance(space, Countable):
            session.state = whole("state", point[0], least=0, most=space.size - 1)
        elif len(point) == space.size and math.isfinite(sum(point)):
            session.state = point
        else:
            raise DataError("its state is not sound")
        session.action = whole("action", header["action"], least=-1, most=session.task.actions - 1)
