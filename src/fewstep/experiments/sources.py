"""Giving each run, in whichever process, an environment that no other run has stepped."""

import dataclasses
import functools
import json
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import NameNotFound, NamespaceNotFound

from fewstep.core.descriptions import USER_CODE
from fewstep.core.errors import SettingError
from fewstep.core.settings import fields_of, is_settings
from fewstep.envs import Environment
from fewstep.envs.making import make_gymnasium
from fewstep.experiments.fingerprints import Fingerprint, describe, digest, fingerprint
from fewstep.experiments.wrapping import wrapped, wrappings
from fewstep.training.bridge.copying import Copier, CopyError
from fewstep.training.bridge.sources import Env, make_env


@dataclass(frozen=True)
class Source:
    key: str
    description: Any = field(compare=False)
    compiled: bool = field(compare=False)
    make: Callable[[], Any] = field(compare=False)
    fingerprint: Fingerprint | None = field(compare=False)

    def environment(self) -> Env | Environment:
        return _shared(self) if self.compiled else self.make()

    def opened(self) -> AbstractContextManager[Any]:
        """An environment that is closed after use."""
        return _closed_after(self.environment())


def _closed_after(env: Any) -> AbstractContextManager[Any]:
    return closing(env) if isinstance(env, gymnasium.Env) else nullcontext(env)


@functools.lru_cache(maxsize=4)
def _shared(source: Source) -> Environment:
    """A compiled environment holds no state, so its tables are built once."""
    return source.make()  # type: ignore[no-any-return]


def source_of(subject: Any, options: Mapping[str, Any], *, may_import: bool) -> Source:
    """``subject`` is an id, an environment, or a class or function that makes one.

    The option ``wrappers`` is the study's, and the others are the environment's.
    """
    own = dict(options)
    layers = wrappings(own.pop("wrappers", None) or [], may_import=may_import)
    bare = _bare(subject, own, may_import)
    if not layers:
        return bare
    make = functools.partial(wrapped, bare.make, layers)
    found = _fingerprint(make, subject)
    named = [{"name": layer.name, **describe(layer.options)} for layer in layers]
    description = {**bare.description, "wrappers": named, "fingerprint": found.digest}
    return Source(digest(description), description, False, make, found)


def _bare(subject: Any, options: Mapping[str, Any], may_import: bool) -> Source:
    if isinstance(subject, str) and not subject.startswith("fewstep/"):
        return _registered(subject, options, may_import)
    if callable(subject):
        make: Callable[[], Any] = functools.partial(subject, **options)
        with _closed_after(make()) as made:
            env = make_env(made)
    else:
        make, env = Copier(subject), make_env(subject, options)
    if is_settings(env):
        description, make = describe(env), functools.partial(type(env), **fields_of(env))
        found = fingerprint(env) if USER_CODE in json.dumps(description) else None
    elif isinstance(env, gymnasium.Env | Environment):
        try:
            found = _fingerprint(make, env)
        except CopyError as error:
            hint = "Each run needs its own: give a function that makes it."
            raise SettingError(f"{error} {hint}") from error
        description = {"class": name_of(env), "fingerprint": found.digest}
    else:
        raise SettingError("A study steps its environments, so spaces alone will not do.")
    return Source(digest(description), description, isinstance(env, Environment), make, found)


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
    try:
        env = make_gymnasium(env_id, options, may_import=True)
    except SettingError as error:
        if not isinstance(error.__cause__, NameNotFound | NamespaceNotFound):
            raise
        hint = "If it is your own, import the module that registers it (--import MODULE)."
        raise SettingError(f"{error} {hint}") from None
    env.close()
    # Other processes have not seen the registration, so they get all of it.
    spec = gymnasium.spec(env.unwrapped.spec.id)  # type: ignore[union-attr]
    if isinstance(spec.entry_point, str):
        creator: Any = load_env_creator(spec.entry_point)
        spec = dataclasses.replace(spec, entry_point=creator)
    make = functools.partial(gymnasium.make, spec, **options)
    found = _fingerprint(make, env)
    description = {"id": spec.id, **describe(options), "fingerprint": found.digest}
    return Source(digest(description), description, False, make, found)


def _fingerprint(make: Callable[[], Any], env: Any) -> Fingerprint:
    with _closed_after(make()) as first, _closed_after(make()) as second:
        if isinstance(first, gymnasium.Env) and first.unwrapped is second.unwrapped:
            raise SettingError(
                "Each run needs its own environment, but this function returns the same one "
                "every time. Make the environment inside the function."
            )
        found, again = fingerprint((make, first)), fingerprint((make, second))
    if found != again:
        warnings.warn(
            f"{name_of(env)} differs each time it is made, or cannot be pickled, so its runs are "
            "never reused. To make them repeatable, leave all chance to reset and step, and draw "
            "it from self.np_random.",
            stacklevel=1,
        )
    return found
