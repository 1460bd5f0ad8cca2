"""``fs.fit``: from a log to a run."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

from fewstep.agents import LSPI, Agent, Auto
from fewstep.agents.names import as_agent
from fewstep.core.bulk import one_blas_thread
from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike
from fewstep.core.settings import call_with, whole
from fewstep.core.task import Countable
from fewstep.envs.making import time_limit_of
from fewstep.logs.assessment import BARELY_COVERED, Assessment
from fewstep.logs.estimation import Estimate, Estimator
from fewstep.logs.log import Log
from fewstep.logs.markov import Memory, depending_on_the_past
from fewstep.logs.reading import Reading, read_log
from fewstep.logs.returns import LONGEST_HORIZON, logged_return
from fewstep.logs.spaces import action_space_of, observation_space_of
from fewstep.models.dataset import is_monotonous
from fewstep.opposition import as_opposition
from fewstep.training.bridge.origin import Origin
from fewstep.training.bridge.sources import EnvLike
from fewstep.training.bridge.spaces import Space, Spaces, bounds_of
from fewstep.training.bridge.world import World
from fewstep.training.loop.session import Session
from fewstep.training.run import Run


class FittedRun(Run):
    """A run that began with a log. ``steps`` and ``episodes`` count only its own."""

    assessment: Assessment
    """Of the policy as it was fitted, before any further training."""


def fit(
    log: PathLike | pd.DataFrame,
    agent: Agent | str = "auto",
    *,
    env: EnvLike | None = None,
    env_options: Mapping[str, Any] | None = None,
    observation_space: Space | str | None = None,
    action_space: Space | str | None = None,
    horizon: int | None = None,
    seed: int = 0,
    record: bool = False,
    **reading: Any,
) -> FittedRun:
    """Learn a policy from a ``log`` of transitions, without taking a step.

    ``env`` supplies the spaces and the time limit, and is where ``run.train`` goes on. Without it
    a space is given, named as ``"discrete"`` or ``"continuous"``, or inferred. ``horizon`` is the
    most steps that ``run.assessment`` sums a return over. The other options name columns and say
    how to read them; they are the fields of :class:`~fewstep.logs.reading.Reading`.
    """
    chosen, how = as_agent(agent), call_with(Reading, "fit", reading)
    if not isinstance(chosen, Auto | LSPI):
        raise SettingError(f"{chosen.name} learns only online. To fit a log, use auto or lspi.")
    if as_opposition(chosen.opposition) is not None:
        raise SettingError(
            "fit learns only from the logged steps, so it cannot use opposition. Leave that out."
        )
    if horizon is not None:
        whole("horizon", horizon, most=LONGEST_HORIZON)
    if env is not None and not (observation_space is None and action_space is None):
        raise SettingError("The environment has its own spaces, so give either it or them.")
    if env is None and env_options:
        raise SettingError("Options for an environment need the environment too.")
    world = None if env is None else World(env, env_options)
    how = replace(how, time_limit=how.time_limit or time_limit_of(world and world.env))
    steps = read_log(log, how)
    if not steps.usable.any():
        raise DataError(f"{steps.source} shows no step together with the observation after it.")

    spaces = observation_space, action_space
    run = FittedRun(world or _spaces(steps, *spaces), chosen, seed=seed, record=record)
    if not run.session.task.action_space.is_cut or getattr(chosen, "networks", None):
        raise SettingError("fit learns a linear policy, without networks, for at most 8 actuators.")
    inferred = env is None and not all(isinstance(space, gymnasium.Space) for space in spaces)
    run.session.begin_with(Origin(steps.columns["observation"], steps.columns["action"], inferred))
    logged = logged_return(steps, horizon or how.time_limit)
    with one_blas_thread():
        estimate = Estimator(run, steps, logged).estimate()
        is_table = isinstance(run.session.task.observations, Countable)
        memory = depending_on_the_past(steps, is_table)
    run.assessment = Assessment(
        **_judged(estimate, memory, how.reward_on_next_row),
        **logged._asdict(),
        hidden=memory.hidden,
        transitions=int(steps.usable.sum()),
        episodes=len(steps.episodes[0]),
        columns=steps.columns,
        observation_space=_in_words(run.session.observations.space, ranges=False),
        action_space=_in_words(run.session.actions.space, ranges=True),
        notes=(*steps.notes, *_rounding(steps, run.session), *_sameness(steps)),
    )
    return run


def _judged(estimate: Estimate, memory: Memory, shifted: bool) -> dict[str, Any]:
    """The estimate and its verdict, or else the first reason why the log supports neither."""
    figures = estimate._asdict()
    verdict, reproduced = figures.pop("comparison"), figures.pop("reproduced")
    # Once the rewards have been shifted, shifting them again is no remedy.
    cause = "hidden state" if shifted and memory.cause == "late reward" else memory.cause
    objections = {
        "short log": not estimate.held_out,
        cause: cause is not None,
        "poor coverage": estimate.coverage < BARELY_COVERED,
        "back-test": not reproduced,
    }
    reason = next((reason for reason, holds in objections.items() if holds), None)
    if reason is not None:
        figures |= dict.fromkeys(("value", "low", "high"), math.nan)
    return figures | {"verdict": "unsupported" if reason else verdict, "reason": reason}


def _spaces(log: Log, observation: Space | str | None, action: Space | str | None) -> Spaces:
    if not isinstance(observation, gymnasium.Space):
        observation = observation_space_of(log, observation)
    if not isinstance(action, gymnasium.Space):
        action = action_space_of(log, action)
    return Spaces(observation, action)


def _in_words(space: Space, ranges: bool) -> str:
    low, high, is_whole = bounds_of(space)
    if not (ranges or is_whole.all()):
        return "continuous readings"
    return " and ".join(
        f"{'a whole' if whole else 'any'} number from {a:g} to {b:g}"
        for a, b, whole in zip(low, high, is_whole, strict=True)
    )


def _rounding(log: Log, session: Session) -> list[str]:
    """Say so if the policy's levels of a continuous action are coarse beside the log's spread."""
    space = session.task.action_space
    dimensions = zip(log.columns["action"], log.actions.T, space.lines, space.whole, strict=True)
    return [
        f"The policy sets '{name}' to one of {len(levels)} even levels, which is coarse here."
        for name, taken, levels, is_whole in dimensions
        if not is_whole and len(levels) > 1 and levels[1] - levels[0] > np.std(taken) / 2
    ]


def _sameness(log: Log) -> list[str]:
    if not is_monotonous(log.rewards, log.terminated):
        return []
    return [
        "Every step earns the same and none terminates, so the log shows neither what is better "
        "nor what a failure would cost."
    ]
