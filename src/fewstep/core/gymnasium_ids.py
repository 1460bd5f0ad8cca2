"""Making a Gymnasium environment from its id, with errors that a user can act on."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from fewstep.core.errors import SettingError


def make_gymnasium(
    env_id: str, options: Mapping[str, Any], *, may_import: bool
) -> gymnasium.Env[Any, Any]:
    """An id such as ``"module:Name-v0"`` imports that module, so one from a file may not."""
    if not may_import and env_id not in gymnasium.registry:
        raise SettingError(f"{env_id!r} is not registered with Gymnasium.")
    try:
        return gymnasium.make(env_id, **options)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError) as error:
        raise SettingError(f"Cannot make the environment {env_id!r}: {error}") from error
