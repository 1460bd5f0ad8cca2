"""``fewstep evaluate``"""

from pathlib import Path
from typing import Annotated, Any

import typer

import fewstep as fs
from fewstep.cli.options import BaselineName, importable, named_function
from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.core.interrupts import signals_raised
lazy from fewstep.training.evaluation.scoring import Evaluation
lazy from fewstep.training.progress import compiling_announced


def evaluate(
    file: Annotated[Path, typer.Argument(help="A saved run.")],
    episodes: Annotated[int, typer.Option(help="How many fresh episodes.")] = 100,
    seed: Annotated[int | None, typer.Option(help="By default, the run's own.")] = None,
    env: Annotated[
        str | None, typer.Option(help="Another id with the same spaces.", callback=importable)
    ] = None,
    max_steps: Annotated[int | None, typer.Option(help="Cut episodes off here.")] = None,
    baseline: BaselineName = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a saved run's greedy policy on fresh episodes."""

    own = named_function("--baseline", baseline)
    with signals_raised(), fs.load(file, baseline=own) as run, compiling_announced():
        score = run.evaluate(episodes, seed=seed, max_steps=max_steps, env=env)
    if as_json:
        print_json({"agent": run.agent.name, "steps": run.steps, **score_of(score)})
    else:
        print_rows({"Run": f"{run.agent.name} after {run.steps:,} steps", "Greedy policy": score})


def score_of(score: Evaluation) -> dict[str, Any]:
    return {
        "episodes": len(score.returns),
        "mean_return": score.mean,
        "std_return": score.std,
        "standard_error": score.standard_error,
        "mean_length": score.mean_length,
        "cut_off": score.cut_off,
    }
