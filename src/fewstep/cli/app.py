"""The ``fewstep`` program. Commands import the library only when run, to keep --help quick."""

import atexit
import gc
import io
import sys
import warnings

import typer

from fewstep.cli.compare import compare
from fewstep.cli.evaluate import evaluate
from fewstep.cli.export import export
from fewstep.cli.fit import fit
from fewstep.cli.listing import list_choices
from fewstep.cli.reproduce import reproduce
from fewstep.cli.reservoir import reservoir
from fewstep.cli.train import train
from fewstep.cli.tune import tune
from fewstep.core.errors import FewstepError
from fewstep.core.interrupts import interruptible

app = typer.Typer(
    help="Reinforcement learning when real steps are scarce.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(train)
app.command()(evaluate)
app.command()(fit)
app.command()(export)
app.command("list")(list_choices)
app.command()(compare)
app.command()(tune)
app.command()(reproduce)
app.add_typer(reservoir, name="reservoir")


def main() -> None:
    """Run the command line, showing a user's mistake as one plain message."""
    # Importing and compiling make many objects and little garbage, so look for it seldom.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A console may lack λ.
    warnings.formatwarning = lambda message, *where, **line: f"Note: {message}\n"
    try:
        with interruptible():
            app()
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError as error:
        sys.exit(f"Error: This machine has too little memory for that. {error}".strip())
    except FewstepError as error:
        sys.exit(f"Error: {error}")
