"""``fewstep train``"""

import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
lazy import numpy as np

import fewstep as fs
from fewstep.cli.evaluate import score_of
from fewstep.cli.keeping import keep, spare_name
from fewstep.cli.options import (
    AgentName,
    AgentSettings,
    BaselineName,
    EnvSettings,
    LimitOptions,
    Seed,
    importable,
    named_function,
    parse_limits,
    parse_settings,
)
from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.core.files import as_path, check_writable
from fewstep.core.interrupts import interrupts_deferred, signals_raised
lazy from fewstep.logs.writing import check_replaceable
lazy from fewstep.tables.text import read_text
lazy from fewstep.training.run import Run
lazy from fewstep.training.saving.archive import RUN_FILE

_INTERRUPTED, _TEST_EPISODES = 130, 100
_UNSCORED = "not scored, since that takes more steps of your environment; see --test-episodes"


def train(
    env: Annotated[
        str,
        typer.Argument(help="A Gymnasium id, or a saved run with --resume.", callback=importable),
    ],
    agent: AgentName = "auto",
    settings: AgentSettings = None,
    steps: Annotated[int | None, typer.Option(help="10,000 if no other stop is given.")] = None,
    episodes: Annotated[int | None, typer.Option(help="Stop after this many episodes.")] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="Stop once no parameter changes this much in a window.")
    ] = None,
    window: Annotated[int, typer.Option(help="The steps in that window.")] = 1000,
    seed: Seed = 0,
    env_settings: EnvSettings = None,
    grid_map: Annotated[Path | None, typer.Option("--map", help="For fewstep/Grid-v0.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a saved run.")] = False,
    test_episodes: Annotated[
        int | None,
        typer.Option(min=0, help="Episodes to score on: 100, or none on your own environment."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the run in this file.")] = None,
    log: Annotated[
        Path | None, typer.Option(help="Record every step in this .csv or .parquet file.")
    ] = None,
    resume_on: Annotated[
        str | None,
        typer.Option("--env", help="With --resume, the id to go on in.", callback=importable),
    ] = None,
    baseline: BaselineName = None,
    limit: LimitOptions = None,
    max_move: Annotated[
        list[float] | None,
        typer.Option(help="An action's largest change in a step. Once, or once for each actuator."),
    ] = None,
    reward: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="The reward, as a function of a step.")
    ] = None,
    autosave: Annotated[
        Path | None, typer.Option(help="Save here as it goes, and go on from here if it exists.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train an agent, and on a simulator score its greedy policy on fresh episodes."""

    out, log = (path and as_path(path) for path in (out, log))
    start, resumed = Path.cwd(), as_path(env).resolve() if resume else None
    if out is not None:
        check_writable(out, RUN_FILE)
    if out and log and out.resolve() == log.resolve():
        raise fs.SettingError("--out and --log need different files.")
    options = parse_settings(env_settings) | ({"map": read_text(grid_map)} if grid_map else {})
    if resume and (agent != "auto" or settings or seed or (options and not resume_on)):
        raise fs.SettingError("A resumed run keeps its own agent, environment and seed.")
    if resume_on and not resume:
        raise fs.SettingError("--env goes with --resume. Otherwise the id is the first argument.")
    if resume and autosave:
        raise fs.SettingError("--autosave goes on from its own file, so give the id, not --resume.")
    limits = {int(it) if it.isdecimal() else it: ends for it, ends in parse_limits(limit).items()}
    plant: dict[str, Any] = {
        "baseline": named_function("--baseline", baseline),
        "limits": limits or None,
        "max_move": max_move[0] if max_move and len(max_move) == 1 else max_move or None,
        "reward": named_function("--reward", reward),
    }
    if resume:
        run = fs.load(env, env=resume_on, env_options=options, **plant)
    else:
        run = fs.Run(
            env,
            fs.agent(agent, **parse_settings(settings)),
            seed=seed,
            env_options=options,
            autosave=autosave,
            **plant,
        )

    with signals_raised(), run:
        if log is not None:
            _start_recording(run, start / log)
        if out is None and autosave is None and (resume or not run.world.is_simulator):
            print("Note: There is no --out, so what is learned will not be saved.", file=sys.stderr)
        failure: BaseException | None = None
        first_step, started = run.steps, time.perf_counter()
        try:
            run.train(steps, episodes, tolerance=tolerance, window=window, progress=True)
        except BaseException as error:
            if run.steps == first_step and run.stopped_by != "interrupt":
                raise
            failure = error
            # Nobody has asked for an unfinished run to replace an earlier, finished one.
            if out is None or ((start / out).exists() and (start / out).resolve() != resumed):
                out = spare_name(".fewstep", start)
        with interrupts_deferred():
            result = _summary(run, env, time.perf_counter() - started)
            kept = keep(run, out, log, start)
        result |= kept.paths
        failure, score = failure or next(iter(kept.errors), None), None
        if test_episodes is None:
            test_episodes = _TEST_EPISODES if run.world.is_simulator else None
        if test_episodes and not failure:
            try:
                score = run.evaluate(test_episodes)
            except BaseException as error:
                failure = error
        # After a hang-up there is no terminal.
        with suppress(OSError) if failure else nullcontext():
            if as_json:
                print_json(result | ({"evaluation": score_of(score)} if score else {}))
            else:
                _print_summary(run, result, _UNSCORED if test_episodes is None else score)
            for reason in {str(it) for it in kept.errors} - {str(failure)}:
                print(f"Error: {reason}", file=sys.stderr)
        if failure:
            _end_with(failure)


def _start_recording(run: Run, log: Path) -> None:

    run.session.keep_record()
    check_replaceable(log, run.log)


def _end_with(failure: BaseException) -> NoReturn:
    if isinstance(failure, KeyboardInterrupt):
        sys.exit(_INTERRUPTED)
    if isinstance(failure, SystemExit) and not failure.code:
        raise fs.TaskError("The environment ended the program before the work was done.")
    raise failure


def _summary(run: Run, env: str, seconds: float) -> dict[str, Any]:
    recent = run.session.episodes(last=20)[:, 0]
    return {
        "env": env,
        "agent": run.agent.name,
        "loop": "compiled" if isinstance(run.env, fs.envs.Environment) else "gymnasium",
        "seed": run.seed,
        "steps": run.steps,
        "episodes": run.session.episode_count,
        "stopped_by": run.stopped_by,
        "seconds": seconds,
        "recent_return": recent.mean() if len(recent) else None,
    } | ({"status": vars(run.status)} if run.session.supervision else {})


def _print_summary(run: Run, result: dict[str, Any], score: object) -> None:
    loop = "in the compiled loop" if result["loop"] == "compiled" else "through Gymnasium"
    early = "" if run.stopped_by in ("steps", "episodes") else f", stopped by {run.stopped_by}"
    episodes = f"{result['episodes']:,} episode{'s' * (result['episodes'] != 1)}"
    rows = {
        "Trained": f"{result['agent']} on {result['env']}, {loop}, seed {run.seed}",
        "Took": f"{run.steps:,} steps, {episodes}, {result['seconds']:.1f} s{early}",
        "While exploring": _learning_curve(run),
        "On the plant": run.session.supervision and _on_the_plant(run),
        "Greedy policy": score,
        "Saved": result.get("saved"),
        "Log": result.get("log"),
    }
    print_rows({label: text for label, text in rows.items() if text})


def _on_the_plant(run: Run) -> str:
    status, parts = run.status, []
    if status.trust is not None:
        some = f"corrections of up to {status.trust:.0%} of the action's range are trusted"
        parts.append(
            {0.0: "the baseline is still in charge", 1.0: "any correction is trusted"}.get(
                status.trust, some
            )
        )
    if run.session.asked.limits:
        parts.append(f"{status.breaches:,} steps ended past a limit")
    return "; ".join(parts)


def _learning_curve(run: Run) -> str:
    """The mean return in each fifth of the episodes."""

    returns = run.session.episodes()[:, 0]
    means = ", ".join(f"{part.mean():,.4g}" for part in np.array_split(returns, 5) if len(part))
    return means and f"mean returns {means}, early to late, risky trials included"
