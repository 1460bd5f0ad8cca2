"""``fs.fit``: from a log to a run."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from gymnasium.spaces import Box

from fewstep.agents import LSPI, Agent, Auto
from fewstep.agents.model_based.settings import checked_history
from fewstep.agents.names import as_agent
from fewstep.core.arrays import Flags
from fewstep.core.bulk import one_blas_thread
from fewstep.core.descriptions import strict_json
from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike
from fewstep.core.limits import OBSERVATION_DIMENSIONS, refuse_past
from fewstep.core.log import Log
from fewstep.core.reading_limits import GivenLimits
from fewstep.core.settings import call_with, whole
from fewstep.core.task import Countable
from fewstep.envs.making import time_limit_of
from fewstep.logs.columns import Names
from fewstep.logs.estimate import Estimate
from fewstep.logs.estimation import Estimator
from fewstep.logs.limits import limits_on, position_of
from fewstep.logs.loops.fitting import NO_EFFECT, UNEXCITED, Choice, Loop
from fewstep.logs.reading import read_log
from fewstep.logs.report.findings import Findings, findings_of
from fewstep.logs.returns import LONGEST_HORIZON, logged_return
from fewstep.logs.rows import Reading
from fewstep.logs.spaces import action_space_of, check_within, observation_space_of
from fewstep.models.dataset import is_monotonous
from fewstep.models.loops.outside import is_idle
from fewstep.models.markov import depending_on_the_past
from fewstep.opposition import as_opposition
from fewstep.training.assessment import BARELY_COVERED, Assessment
from fewstep.training.bridge.origin import Origin
from fewstep.training.bridge.sources import EnvLike
from fewstep.training.bridge.spaces import Space, Spaces, bounds_of
from fewstep.training.bridge.world import World
from fewstep.training.loop.session import Session
from fewstep.training.run import Run
lazy from fewstep.logs.report.page import write_report


class FittedRun(Run):
    """A run that began with a log. ``steps`` and ``episodes`` count only its own."""

    findings: Findings | None

    def report(self, path: PathLike) -> None:
        """Write one HTML page with the verdict, the back-test, the coverage and the policy."""
        write_report(path, self.assessment, self.findings)


def fit(
    log: PathLike | pd.DataFrame,
    agent: Agent | str = "auto",
    *,
    env: EnvLike | None = None,
    env_options: Mapping[str, Any] | None = None,
    observation_space: Space | str | None = None,
    action_space: Space | str | None = None,
    horizon: int | None = None,
    limits: GivenLimits | None = None,
    history: int | str = 0,
    outside: Names = None,
    seed: int = 0,
    record: bool = False,
    **reading: Any,
) -> FittedRun:
    """Learn a policy from a ``log`` of transitions, without taking a step.

    ``env`` supplies the spaces and the time limit, and is where ``run.train`` goes on. Without it
    a space is given, named as ``"discrete"`` or ``"continuous"``, or inferred. ``horizon`` is the
    most steps that ``run.assessment`` sums a return over. ``limits`` gives (low, high) for
    readings, by name or position. ``history`` lets the policy remember so many steps, or as
    many as "auto" finds useful. ``outside`` names the readings that no action moves, if they are
    not to be found from the log. The other options name columns and say how to read them. They are
    the fields of :class:`~fewstep.logs.rows.Reading`.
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
    if isinstance(chosen, Auto) and chosen.history:
        if history not in (0, chosen.history):
            raise SettingError("fit and its agent were given different histories. Give only one.")
        history, chosen = chosen.history, replace(chosen, history=0)
    history = checked_history(history)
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
    task, names = run.session.task, steps.columns["observation"]
    if not task.action_space.is_cut or getattr(chosen, "networks", None):
        raise SettingError("fit learns a linear policy, without networks, for at most 8 actuators.")
    check_within(steps, run.session)
    bounds, is_table = limits_on(steps, limits), isinstance(task.observations, Countable)
    if is_table and bounds.given.any():
        raise SettingError("Limits need continuous readings. Give --observation-space continuous.")
    inferred = env is None and not all(isinstance(space, gymnasium.Space) for space in spaces)
    origin = Origin(names, steps.columns["action"], inferred, bounds.by_name(names))
    logged = logged_return(steps, horizon or how.time_limit)
    named, rng = _among(outside, steps), np.random.default_rng(seed)
    with one_blas_thread():
        memory = depending_on_the_past(steps, is_table)
        loop = Loop.of(steps, logged, task, memory, named, bounds, rng)
        choice = loop if isinstance(loop, str) else loop.chosen(run, bounds, history)
        if isinstance(loop, Loop) and isinstance(choice, Choice):
            if choice.history is not None:
                origin = replace(origin, inferred=True, history=choice.history)
                run = _remembering(run, origin, record)
            estimate = loop.adopt(run, choice)
            seen = [end(steps.observations, axis=0).tolist() for end in (np.min, np.max)]
            origin = replace(origin, seen=seen)
            cause = "changed plant" if loop.behaviour.shows_a_change() else None
            unmoved = tuple(np.array(names)[loop.plant.outside].tolist())
        elif isinstance(history, int) and history:
            raise SettingError(f"This log cannot give a policy with history. {choice}")
        else:
            estimate, unmoved = Estimator(run, steps, logged, bounds).estimate(), ()
            # Once the rewards have been shifted, shifting them again is no remedy.
            is_shifted = how.reward_on_next_row and memory.cause == "late reward"
            cause = "hidden state" if is_shifted else memory.cause
    breaches = float(bounds.passed(steps.successors[steps.usable]).mean()) if limits else 0.0
    notes = [*steps.notes, *_rounding(steps, run.session), *_sameness(steps), *_unused(steps)]
    notes += _on_replay(choice, history, outside is not None, bool(memory.hidden))
    plant = loop.plant if isinstance(loop, Loop) and estimate.verdict != "better" else None
    if plant and is_idle(plant.record, plant.outside):
        notes.append(f"{NO_EFFECT} Check that it is the right column, and that it works.")
    notes += [
        f"No action moves '{it}', so none keeps its limit." for it in unmoved if it in origin.limits
    ]
    assessment = Assessment(
        **_judged(estimate, cause, steps, breaches),
        **logged._asdict(),
        hidden=memory.hidden,
        replayed=isinstance(choice, Choice),
        outside=unmoved,
        history=len(origin.history.rates) if origin.history else 0,
        limits=origin.limits,
        logged_breaches=breaches,
        transitions=int(steps.usable.sum()),
        episodes=len(steps.episodes[0]),
        columns=steps.columns,
        observation_space=_in_words(run.session.observations.space, ranges=False),
        action_space=_in_words(run.session.actions.space, ranges=True),
        notes=tuple(notes),
    )
    plain = json.loads(strict_json(assessment.to_dict()))
    run.session.begin_with(replace(origin, assessment=plain))
    run.findings = estimate.evidence and findings_of(run.session, estimate.evidence)
    return run


def _among(wanted: Names, log: Log) -> Flags | None:
    if wanted is None:
        return None
    names = log.columns["observation"]
    lists = [wanted] if isinstance(wanted, str) else wanted
    each = [it for own in lists for it in ([own] if own in names else own.split(",")) if it.strip()]
    return np.isin(np.arange(len(names)), [position_of(it.strip(), log) for it in each])


def _remembering(run: FittedRun, origin: Origin, record: bool) -> FittedRun:
    """An untrained run like this one, whose observation goes on with the origin's history."""
    size = len(origin.observation) + len(origin.history.rates if origin.history else ())
    refuse_past(OBSERVATION_DIMENSIONS, size, "dimensions in a space", "Give less history.")
    spaces = Spaces(Box(-np.inf, np.inf, (size,), np.float64), run.session.actions.space)
    if isinstance(run.env, Spaces):
        return FittedRun(spaces, run.agent, seed=run.seed, record=record)
    run.world.admit(spaces, origin, {})
    return FittedRun(run.world, run.agent, seed=run.seed, record=record)


def _judged(estimate: Estimate, cause: str | None, log: Log, breaches: float) -> dict[str, Any]:
    """The estimate and its verdict, or else the first reason why the log supports neither."""
    objections = {
        "short log": not estimate.held_out,
        cause: cause is not None,
        "flat reward": not log.rewards.any(),
        "poor coverage": estimate.coverage < BARELY_COVERED,
        "back-test": not estimate.reproduced,
        "limits": not estimate.keeps_limits(breaches),
    }
    reason = next((reason for reason, holds in objections.items() if holds), None)
    figures = {
        it.name: getattr(estimate, it.name)
        for it in fields(Assessment)
        if it.name in Estimate._fields
    }
    if reason is not None:
        figures |= dict.fromkeys(
            ("value", "low", "high", "gain", "gain_low", "gain_high"), math.nan
        )
    return figures | {"verdict": "unsupported" if reason else estimate.verdict, "reason": reason}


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


def _on_replay(choice: Choice | str, history: int | str, is_named: bool, lags: bool) -> list[str]:
    if isinstance(choice, str):
        if history or is_named:
            return [f"The log was not replayed, so --history and --outside were idle. {choice}"]
        return [choice] if choice in (NO_EFFECT, UNEXCITED) else []
    if history and choice.history is None:
        return ["A policy with history was tried, and was not clearly better."]
    if lags and not history:
        return ["Earlier rows matter here, so a policy with --history auto may do better."]
    return []


def _rounding(log: Log, session: Session) -> list[str]:
    """Say so if the policy's levels of a continuous action are coarse beside the log's spread."""
    space = session.task.action_space
    dimensions = zip(log.columns["action"], log.actions.T, space.lines, space.whole, strict=True)
    return [
        f"The policy sets '{name}' to one of {len(levels)} even levels, which is coarse here."
        for name, taken, levels, is_whole in dimensions
        if not is_whole and len(levels) > 1 and levels[1] - levels[0] > np.std(taken) / 2
    ]


def _unused(log: Log) -> list[str]:
    return [
        f"'{name}' never changes, so no length of such a log can show what it does."
        for name, taken in zip(log.columns["action"], log.actions.T, strict=False)
        if not np.ptp(taken)
    ]


def _sameness(log: Log) -> list[str]:
    if not is_monotonous(log.rewards, log.terminated):
        return []
    return [
        "Every step earns the same and none terminates, so the log shows neither what is better "
        "nor what a failure would cost."
    ]
