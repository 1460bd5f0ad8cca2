"""``fewstep export``"""

from pathlib import Path
from typing import Annotated

import typer

import fewstep as fs
from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.core.files import as_path


def export(
    file: Annotated[Path, typer.Argument(help="A saved run.")],
    out: Annotated[Path, typer.Option(help="The .py or .c file to write.")],
    wrapped: Annotated[
        bool, typer.Option("--wrapped", help="You will apply the run's wrappers yourself.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a run's policy as one file: Python that needs only NumPy, or C99."""
    run = fs.load(file)
    run.export(out, wrapped=wrapped)
    size = as_path(out).stat().st_size
    origin, rules = run.session.origin, run.session.supervision
    remembers = (origin and origin.history) or (rules and rules.has_state)
    call = "controller()" if remembers else "policy(observation)"
    call = "controller(baseline)" if rules and rules.baseline != "none" else call
    use = f"import it, and call {call}"
    if out.suffix == ".c":
        use = "compile it with your program, as the comment at its top says"
    if as_json:
        print_json({"agent": run.agent.name, "saved": str(out), "bytes": size})
    else:
        print_rows(
            {
                "Exported": f"{run.agent.name} to {out} ({size / 1000:,.0f} kB)",
                "To use it": use,
            }
        )
