"""From whatever a user calls a finite environment to the arrays that the solvers work on."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.errors import SettingError, TaskError
from fewstep.core.jit import kernel
from fewstep.envs import Adapter
from fewstep.envs.finite import Finite, tables_of
from fewstep.envs.making import from_id, is_bare, time_limit_of
from fewstep.envs.tables import Tables, Tabular
from fewstep.planning.mdp import MDP, Problem, mdp_of

FiniteEnv = str | gymnasium.Env[Any, Any] | Tabular | Tables

_MOST_OUTCOMES = 2**31 - 1


def problem_for(env: FiniteEnv, options: Mapping[str, Any] | None) -> Problem:
    limit = time_limit_of(made := from_id(env, options))
    if isinstance(made, gymnasium.Env):
        if not is_bare(made):
            raise TaskError(
                f"A wrapper of {made} may change what its tables say. To solve the task without "
                "its wrappers, pass env.unwrapped."
            )
        inner = made.unwrapped
        made = inner.environment if isinstance(inner, Adapter) else tables_of(inner)
    return _listed(made)._replace(time_limit=limit)


def _listed(made: Any) -> Problem:
    if isinstance(made, Finite) and made.plain is not None:
        transitions, rewards, start = made.plain
        limits.refuse_past(_MOST_OUTCOMES, transitions.nnz, "outcomes")
        mdp = mdp_of(transitions, rewards.ravel(), rewards.shape[1])
        return Problem(mdp, np.zeros(rewards.size, bool), start)
    if isinstance(made, Tables | Tabular):
        return _condensed(made.checked() if isinstance(made, Tables) else made.tables)
    raise TaskError(
        f"{type(made).__name__} does not list its outcomes, so it cannot be solved exactly. "
        "Give a finite MDP's tables to fs.envs.Finite."
    )


def _condensed(tables: Tables) -> Problem:
    pairs, outcomes = tables.states * tables.actions, len(tables.pair)
    limits.refuse_past(limits.TABLE_ENTRIES, pairs, "pairs of a state and an action")
    limits.refuse_past(_MOST_OUTCOMES, outcomes, "outcomes")
    rows = np.zeros(pairs + 1, np.uint32), np.empty(outcomes, np.uint32), np.empty(outcomes)
    mdp, ends = MDP(int(tables.actions), *rows, np.empty(pairs)), np.zeros(pairs, bool)
    forbidden = np.zeros(pairs, bool) if tables.forbidden is None else np.ravel(tables.forbidden)
    listed: Any = (
        np.ascontiguousarray(tables.pair, np.int64),
        np.ascontiguousarray(tables.probability, float),
        np.ascontiguousarray(tables.successor, np.int64),
        np.ascontiguousarray(tables.reward, float),
        np.ascontiguousarray(tables.terminated, bool),
    )
    fitting = len(forbidden) == pairs and all(len(column) == outcomes for column in listed)
    if not (fitting and _condense(listed, forbidden, mdp, ends)):
        raise SettingError(
            "The tables must list, pair by pair in rising order, outcomes with finite rewards "
            "that lead to states of the task and whose probabilities sum to 1."
        )
    return Problem(mdp, ends, np.asarray(tables.start, float))


@kernel
def _condense(
    listed: tuple[Ints, Floats, Ints, Floats, Flags], forbidden: Flags, mdp: MDP, ends: Flags
) -> bool:
    """Fill ``mdp`` and ``ends``, and say whether the outcomes were sound."""
    owner, probability, successor, reward, terminated = listed
    states, outcomes = np.uintp(len(ends) // mdp.actions), np.uintp(len(owner))
    k, filled = np.uintp(0), np.uintp(0)
    for pair in range(len(ends)):
        total, expected, allowed = 0.0, 0.0, not forbidden[pair]
        while k < outcomes and owner[k] == pair:
            if np.uintp(successor[k]) >= states:
                return False
            chance = probability[k]
            if allowed and chance > 0.0:
                total, expected = total + chance, expected + chance * reward[k]
                if terminated[k]:
                    ends[pair] = True
                else:
                    mdp.successor[filled], mdp.probability[filled] = successor[k], chance
                    filled += np.uintp(1)
            k += np.uintp(1)
        # The error bounds rest on sums of 1, which single precision misses by 1e-7.
        if allowed and abs(total - 1.0) > 1e-15:
            if abs(total - 1.0) > 1e-4:
                return False
            expected /= total
            for kept in range(np.uintp(mdp.first[pair]), filled):
                mdp.probability[kept] /= total
        if not abs(expected) < np.inf:
            return False
        mdp.first[pair + 1], mdp.reward[pair] = filled, expected if allowed else -np.inf
    return bool(k == outcomes)
