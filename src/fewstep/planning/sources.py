"""The tables of whatever a user calls a finite environment."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from fewstep.core.errors import TaskError
from fewstep.envs import Adapter
from fewstep.envs.finite import tables_of
from fewstep.envs.making import from_id, is_bare
from fewstep.envs.tables import Tables, Tabular

FiniteEnv = str | gymnasium.Env[Any, Any] | Tabular | Tables


def tables_for(env: FiniteEnv, options: Mapping[str, Any] | None) -> Tables:
    made = from_id(env, options)
    if isinstance(made, gymnasium.Env):
        if not is_bare(made):
            raise TaskError(
                f"A wrapper of {made} may change what its tables say. To solve the task without "
                "its wrappers, pass env.unwrapped."
            )
        if not isinstance(made.unwrapped, Adapter):
            return tables_of(made)
        made = made.unwrapped.environment
    if isinstance(made, Tables):
        return made.checked()
    if isinstance(made, Tabular):
        return made.tables
    raise TaskError(
        f"{type(made).__name__} does not list its outcomes, so it cannot be solved exactly. "
        "Give a finite MDP's tables to fs.envs.Finite."
    )
