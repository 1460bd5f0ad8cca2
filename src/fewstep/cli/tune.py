"""``fewstep tune``"""

from pathlib import Path
from typing import Annotated, Any

import typer

import fewstep as fs
from fewstep.cli.options import (
    AgentName,
    AgentSettings,
    EnvSettings,
    Seed,
    importable,
    parse_settings,
)
from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.cli.studies import Imports, Scheduler, Workers, running_study
lazy from fewstep.experiments.cells import spell_all
lazy from fewstep.experiments.displays import with_interval
lazy from fewstep.experiments.protocol import MEASURES

_ADVICE = {
    "better": "The tuned settings are better than the default.",
    "worse": "The tuned settings are worse than the default. Keep the default.",
    "unclear": "The tuned settings cannot be told from the default.",
}


def tune(
    env: Annotated[str, typer.Argument(help="A Gymnasium id.", callback=importable)],
    agent: AgentName = "auto",
    search: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=RANGE",
            help="LOW:HIGH, LOW:HIGH:log or A,B,C. May be repeated. By default, the main settings.",
        ),
    ] = None,
    settings: AgentSettings = None,
    env_settings: EnvSettings = None,
    steps: Annotated[int | None, typer.Option(help="For each run. By default, 10,000.")] = None,
    episodes: Annotated[int | None, typer.Option(help="For each run, in place of steps.")] = None,
    trials: Annotated[int, typer.Option(help="How many settings to try.")] = 40,
    seeds: Annotated[int, typer.Option(help="Runs for each trial.")] = 5,
    fresh_seeds: Annotated[int, typer.Option(help="Runs that confirm the winner.")] = 20,
    rank_by: Annotated[str, typer.Option(help="average, final or steps_to_threshold.")] = "average",
    metric: Annotated[str, typer.Option(help="return, survival or training_return.")] = "return",
    threshold: Annotated[float | None, typer.Option(help="The score to reach.")] = None,
    test_episodes: Annotated[int, typer.Option(help="At each checkpoint.")] = 10,
    test_steps: Annotated[int | None, typer.Option(help="Cut test episodes off here.")] = None,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Keep the runs and a report here.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    imports: Imports = None,
    as_json: JsonFlag = False,
) -> None:
    """Search an agent's settings, then test the winner against the default on fresh seeds."""

    with running_study(out, imports):
        tuning = fs.tune(
            env,
            agent,
            space=dict(map(_parse_range, search)) if search else None,
            settings=parse_settings(settings),
            env_options=parse_settings(env_settings),
            trials=trials,
            seeds=seeds,
            fresh_seeds=fresh_seeds,
            seed=seed,
            out=out,
            workers=workers,
            scheduler=scheduler,
            progress=True,
            steps=steps,
            episodes=episodes,
            rank_by=rank_by,
            metric=metric,
            threshold=threshold,
            test_episodes=test_episodes,
            test_steps=test_steps,
        )
    gap = tuning.confirmation.differences().iloc[0][["difference", "low", "high"]]
    if as_json:
        confirmed = {"seeds": fresh_seeds, **tuning.scores, **gap, "verdict": tuning.verdict}
        found = {"env": env, "agent": agent, "measure": rank_by, "settings": dict(tuning.settings)}
        trial_rows = tuning.trials.reset_index().to_dict("records")
        print_json(found | {"confirmation": confirmed, "trials": trial_rows})
        return
    print_rows(
        {
            "Best settings": spell_all(tuning.settings) or "the default: no trial did better",
            "Measure": f"mean {MEASURES[rank_by]}, on {fresh_seeds} fresh seeds",
            **{name.title(): f"{score:,.5g}" for name, score in tuning.scores.items()},
            "Difference": with_interval(*gap),
            "Verdict": _ADVICE[tuning.verdict],
            **({"Report": out / "report.html"} if out else {}),
        }
    )


def _parse_range(pair: str) -> tuple[str, Any]:
    """
    >>> _parse_range("alpha=0.01:1:log"), _parse_range("trace=replacing,accumulating")
    (('alpha', (0.01, 1, 'log')), ('trace', ['replacing', 'accumulating']))
    """
    ((key, whole),) = parse_settings([pair]).items()
    if isinstance(whole, list):
        return key, whole
    text = pair.partition("=")[2]
    pieces = text.split(":" if ":" in text else ",")
    values = [parse_settings([f"value={piece}"])["value"] for piece in pieces]
    return key, tuple(values) if ":" in text else values
