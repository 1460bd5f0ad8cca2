"""``fewstep train``"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fewstep as fs
from fewstep.cli.evaluate import score_of
from fewstep.cli.options import (
    AgentName,
    AgentSettings,
    EnvSettings,
    Seed,
    importable,
    parse_settings,
)
from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.core.files import as_path, check_writable

if TYPE_CHECKING:
    from fewstep.training.run import Run

_INTERRUPTED = 130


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
    test_episodes: Annotated[int, typer.Option(min=0, help="Fresh episodes to score on.")] = 100,
    out: Annotated[Path | None, typer.Option(help="Save the run in this file.")] = None,
    log: Annotated[
        Path | None, typer.Option(help="Record every step in this .csv or .parquet file.")
    ] = None,
    resume_on: Annotated[
        str | None,
        typer.Option("--env", help="With --resume, the id to go on in.", callback=importable),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train an agent, then score its greedy policy on fresh episodes."""
    from fewstep.tables.text import read_text
    from fewstep.training.bridge.sources import make_env
    from fewstep.training.saving.archive import RUN_FILE

    out, log = (path and as_path(path) for path in (out, log))
    if out is not None:
        check_writable(out, RUN_FILE)
    if log is not None:
        _check_log(log, out)
    options = parse_settings(env_settings) | ({"map": read_text(grid_map)} if grid_map else {})
    if resume and (agent != "auto" or settings or seed or (options and not resume_on)):
        raise fs.SettingError("A resumed run keeps its own agent, environment and seed.")
    if resume_on and not resume:
        raise fs.SettingError("--env goes with --resume. Otherwise the id is the first argument.")
    if resume:
        run = fs.load(env, env=make_env(resume_on, options) if resume_on else None)
    else:
        chosen = fs.agent(agent, **parse_settings(settings))
        run = fs.Run(env, chosen, seed=seed, env_options=options)
    if log is not None:
        run.session.keep_record()

    started = time.perf_counter()
    try:
        run.train(steps, episodes, tolerance=tolerance, window=window, progress=True)
    except KeyboardInterrupt:
        # Whoever stops a run has not asked for it to replace an earlier, finished one.
        if out is None or (out.exists() and not (resume and out.samefile(as_path(env)))):
            out = _unused_name(".fewstep")
        if log is not None and log.exists():
            log = _unused_name(log.suffix)
        test_episodes = 0
    result = _summary(run, env, time.perf_counter() - started)
    if out is not None:
        run.save(out)
        result["saved"] = str(out)
    if log is not None:
        from fewstep.logs.writing import write_log

        write_log(run.log, log)
        result["log"] = str(log)
    score = run.evaluate(test_episodes) if test_episodes else None
    if as_json:
        print_json(result | ({"evaluation": score_of(score)} if score else {}))
    else:
        _print_summary(run, result, score)
    if run.stopped_by == "interrupt":
        sys.exit(_INTERRUPTED)


def _check_log(log: Path, out: Path | None) -> None:
    from fewstep.logs.writing import check_replaceable

    check_replaceable(log)
    if out is not None and out.resolve() == log.resolve():
        raise fs.SettingError("--out and --log need different files.")


def _unused_name(suffix: str) -> Path:
    names = (Path(f"interrupted-{number}{suffix}") for number in range(1, sys.maxsize))
    return next(name for name in names if not name.exists())


def _summary(run: "Run", env: str, seconds: float) -> dict[str, Any]:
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
    }


def _print_summary(run: "Run", result: dict[str, Any], score: object) -> None:
    loop = "in the compiled loop" if result["loop"] == "compiled" else "through Gymnasium"
    early = "" if run.stopped_by in ("steps", "episodes") else f", stopped by {run.stopped_by}"
    rows = {
        "Trained": f"{result['agent']} on {result['env']}, {loop}, seed {run.seed}",
        "Took": f"{run.steps:,} steps, {result['episodes']:,} episodes, "
        f"{result['seconds']:.1f} s{early}",
        "While exploring": _learning_curve(run),
        "Greedy policy": score,
        "Saved": result.get("saved"),
        "Log": result.get("log"),
    }
    print_rows({label: text for label, text in rows.items() if text})


def _learning_curve(run: "Run") -> str:
    """The mean return in each fifth of the episodes."""
    import numpy as np

    returns = run.session.episodes()[:, 0]
    means = ", ".join(f"{part.mean():,.4g}" for part in np.array_split(returns, 5) if len(part))
    return means and f"mean returns {means}, early to late, risky trials included"
