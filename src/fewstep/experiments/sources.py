"""Giving each run, in whichever process, an environment that no other run has stepped."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from fewstep.core.errors import SettingError
from fewstep.core.gymnasium_ids import make_gymnasium
from fewstep.envs import Environment
from fewstep.experiments.fingerprints import describe, digest, fields_of, fingerprint, is_settings
from fewstep.training.sources import Env, make_env


@dataclass(frozen=True)
class Source:
    key: str
    description: Any = field(compare=False)
    compiled: bool = field(compare=False)
    make: Callable[[], Any] = field(compare=False)

    def environment(self) -> Env | Environment:
        return _shared(self) if self.compiled else self.make()


@functools.lru_cache(maxsize=4)
def _shared(source: Source) -> Environment:
    """A compiled environment holds no state, so its tables are built once."""
    return source.make()  # type: ignore[no-any-return]


def source_of(subject: Any, options: Mapping[str, Any], *, may_import: bool) -> Source:
    """``subject`` is an id, an environment, or a class or function that makes one."""
    if isinstance(subject, str) and not subject.startswith("fewstep/"):
        return _registered(subject, options, may_import)
    if callable(subject):
        make = functools.partial(subject, **options)
        env = make_env(make())
    else:
        make, env = functools.partial(copy.deepcopy, subject), make_env(subject, options)
    if is_settings(env):
        description, make = describe(env), functools.partial(type(env), **fields_of(env))
    elif isinstance(env, gymnasium.Env | Environment):
        description = {"class": name_of(env), "fingerprint": fingerprint((make, _tried(make)))}
    else:
        raise SettingError("A study steps its environments, so spaces alone will not do.")
    return Source(digest(description), description, isinstance(env, Environment), make)


def name_of(subject: Any) -> str:
    if isinstance(subject, str):
        return subject
    if isinstance(subject, gymnasium.Env):
        return subject.spec.id if subject.spec else type(subject.unwrapped).__name__
    return str(getattr(subject, "__name__", type(subject).__name__))


def _registered(env_id: str, options: Mapping[str, Any], may_import: bool) -> Source:
    if not may_import and ":" in env_id:
        module, _, name = env_id.partition(":")
        raise SettingError(
            f"A study file cannot import a module. Write {name!r}, and import {module!r} yourself: "
            "with --import on the command line, or before calling fs.compare."
        )
    env = make_gymnasium(env_id, options, may_import=True)
    env.close()
    # Other processes have not seen the registration, so they get all of it.
    spec = gymnasium.spec(env.unwrapped.spec.id)  # type: ignore[union-attr]
    if isinstance(spec.entry_point, str):
        creator: Any = load_env_creator(spec.entry_point)
        spec = dataclasses.replace(spec, entry_point=creator)
    make = functools.partial(gymnasium.make, spec, **options)
    description = {"id": spec.id, **describe(options), "fingerprint": fingerprint((make, env))}
    return Source(digest(description), description, False, make)


def _tried(make: Callable[[], Any]) -> Any:
    try:
        return make()
    except (TypeError, copy.Error) as error:
        raise SettingError(
            f"Each run needs its own environment, and this one cannot be copied ({error}). "
            "Give a function that makes it."
        ) from error
