"""``fewstep reservoir``: its commands, each of which has a module of its own."""

import typer

from fewstep.cli.reservoir_example import example
from fewstep.cli.reservoir_inflow import inflow
from fewstep.cli.reservoir_outlook import outlook
from fewstep.cli.reservoir_release import release
from fewstep.cli.reservoir_study import study

reservoir = typer.Typer(
    help="From an inflow record to a tested release rule.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (example, inflow, study, release, outlook):
    reservoir.command()(command)
