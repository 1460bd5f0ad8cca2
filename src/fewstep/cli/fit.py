"""``fewstep fit``"""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

import fewstep as fs
from fewstep.cli.options import (
    AgentName,
    AgentSettings,
    EnvSettings,
    LimitOptions,
    Seed,
    importable,
    parse_limits,
    parse_settings,
)
from fewstep.cli.output import JsonFlag, print_json, print_rows
lazy from fewstep.core.files import check_writable
lazy from fewstep.logs.report.page import REPORT
lazy from fewstep.logs.rows import Reading
lazy from fewstep.training.progress import compiling_announced
lazy from fewstep.training.saving.archive import RUN_FILE


def _column(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help)


def _columns(help: str) -> Any:
    return typer.Option(metavar="COLUMNS", help=f"{help} Names between commas; * is a wildcard.")


def _formula(help: str) -> Any:
    return typer.Option(metavar="FORMULA", help=help)


def _kind() -> Any:
    return typer.Option(metavar="discrete|continuous", help="By default it is inferred.")


def fit(
    log: Annotated[Path, typer.Argument(help="A CSV file, a Parquet file or a spreadsheet.")],
    out: Annotated[Path | None, typer.Option(help="Save the run in this file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    observation: Annotated[list[str] | None, _columns("What the policy sees.")] = None,
    action: Annotated[list[str] | None, _columns("What the policy sets.")] = None,
    reward: Annotated[
        str | None, _formula("What to maximise: a column, or a formula over columns.")
    ] = None,
    cost: Annotated[str | None, _formula("Or what to minimise.")] = None,
    where: Annotated[str | None, _formula("Use only the rows that meet this condition.")] = None,
    limit: LimitOptions = None,
    history: Annotated[
        str, typer.Option(metavar="STEPS|auto", help="What the policy may remember.")
    ] = "0",
    outside: Annotated[list[str] | None, _columns("Readings that no action moves.")] = None,
    next_observation: Annotated[list[str] | None, _columns("If not on the next row.")] = None,
    terminated: Annotated[str | None, _column("True where nothing more can be earned.")] = None,
    truncated: Annotated[str | None, _column("True where an episode was only cut off.")] = None,
    done: Annotated[str | None, _column("True at either kind of end.")] = None,
    episode: Annotated[str | None, _column("The label of each episode or batch.")] = None,
    time: Annotated[str | None, _column("A clock or a counter, which shows gaps.")] = None,
    time_limit: Annotated[int | None, typer.Option(help="Episodes were cut off here.")] = None,
    reward_on_next_row: Annotated[
        bool, typer.Option("--reward-on-next-row", help="A reward is for the action above it.")
    ] = False,
    skip_blanks: Annotated[
        bool, typer.Option("--skip-blanks", help="Leave out steps with a missing value.")
    ] = False,
    keep_outliers: Annotated[
        bool, typer.Option("--keep-outliers", help="Values far from the rest are real.")
    ] = False,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a spreadsheet.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if in doubt.")] = None,
    date_order: Annotated[str | None, typer.Option(help="dmy, mdy or ymd, if in doubt.")] = None,
    observation_space: Annotated[str | None, _kind()] = None,
    action_space: Annotated[str | None, _kind()] = None,
    env: Annotated[
        str | None, typer.Option(help="Take the spaces from this id.", callback=importable)
    ] = None,
    env_settings: EnvSettings = None,
    horizon: Annotated[int | None, typer.Option(help="Sum returns over this many steps.")] = None,
    agent: AgentName = "auto",
    settings: AgentSettings = None,
    seed: Seed = 0,
    as_json: JsonFlag = False,
) -> None:
    """Learn a policy from a log of transitions, and estimate how good it is."""
    options = dict(locals())

    if out is not None:
        check_writable(out, RUN_FILE)
    if report is not None:
        check_writable(report, REPORT)
        if out is not None and out.resolve() == report.resolve():
            raise fs.SettingError("--out and --report need two different files.")
    with compiling_announced():
        run = fs.fit(
            log,
            fs.agent(agent, **parse_settings(settings)),
            env=env,
            env_options=parse_settings(env_settings),
            observation_space=observation_space,
            action_space=action_space,
            horizon=horizon,
            limits=parse_limits(limit),
            history=int(history) if history.isdecimal() else history,
            outside=outside,
            seed=seed,
            **{key.name: options[key.name] for key in fields(Reading)},
        )
    if out is not None:
        run.save(out)
    if report is not None:
        run.report(report)
    if as_json:
        print_json({"agent": run.agent.name, **run.assessment.to_dict(), "saved": out and str(out)})
    else:
        saved = {"Saved": out or "nothing; give --out to keep it"}
        print_rows(run.assessment.in_words() | saved | ({"Report": report} if report else {}))
