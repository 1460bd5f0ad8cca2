"""``fewstep reservoir example``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def example(
    folder: Annotated[Path, Argument(help="Where to put the two files.")] = Path("example-dam"),
    network: Annotated[
        bool, Option("--network", help="Three reservoirs and four demands, instead of one dam.")
    ] = False,
) -> None:
    """Write an example study file, with a synthetic inflow record, to run or to edit."""
    from fewstep.reservoir.example import write_example

    path = write_example(folder, network=network)
    print(f"Wrote {path} and a synthetic inflow record. Now run:")
    print(f'  fewstep reservoir study "{path}" --out "{folder / "results"}"')
