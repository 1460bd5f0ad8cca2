"""The ``fewstep`` program. Commands import the library only when run, to keep --help quick."""

import sys

import typer

from fewstep.core.errors import FewstepError

app = typer.Typer(
    help="Reinforcement learning when real steps are scarce.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    """Run the command line, showing a user's mistake as one plain message."""
    try:
        app()
    except FewstepError as error:
        sys.exit(f"Error: {error}")
