"""``fewstep reservoir inflow``, and the options of any command that reads a record."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Text = str | None
Step = Annotated[Text, Option(help="month (the default), '10 days', week or day.")]
Column = Annotated[Text, Option(help="The column's name, or a position such as '#3'.")]
Sheet = Annotated[Text, Option(help="The sheet of a workbook.")]
Where = Annotated[Text, Option(metavar="NAME=VALUE", help="Read only the rows that match.")]
From = Annotated[Text, Option("--from", metavar="YYYY-MM", help="The first month.")]
Until = Annotated[Text, Option(metavar="YYYY-MM", help="The last month, which is included.")]
Fill = Annotated[Text, Option(help="Fill gaps: linear, seasonal or zero. Without it, they stop.")]
Missing = Annotated[
    list[str] | None, Option(metavar="CODE", help="A further code for a missing value. Repeatable.")
]
Negatives = Annotated[Text, Option(help="Negative values: keep (the default) or zero.")]
Duplicates = Annotated[Text, Option(help="Of differing values for a date: first, last or mean.")]
DateOrder = Annotated[Text, Option(help="dmy, mdy or ymd, if the dates leave it open.")]
Decimal = Annotated[Text, Option(help="The decimal mark, '.' or ',', if the file leaves it open.")]
FirstMonth = Annotated[
    Text, Option(metavar="YYYY-MM", help="The month in which a table's first year starts.")
]


def inflow(
    file: Annotated[Path, Argument(help="A text file, a spreadsheet or a Parquet file.")],
    unit: Annotated[
        Text, Option(help="A volume per row (m3, Mm3, ML, GL, af, taf) or a rate (m3/s, cfs).")
    ] = None,
    to: Annotated[
        Text, Option(help="The volume unit to print. By default taf for cfs, Mm3 for m3/s.")
    ] = None,
    step: Step = None,
    column: Column = None,
    sheet: Sheet = None,
    where: Where = None,
    start: From = None,
    until: Until = None,
    fill: Fill = None,
    missing: Missing = None,
    negatives: Negatives = None,
    duplicates: Duplicates = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    first_month: FirstMonth = None,
) -> None:
    """Print an inflow record as CSV, one volume per step. Notes go to standard error."""
    options = dict(locals())

    import pandas as pd

    from fewstep.reservoir.records import Options, read_inflow
    from fewstep.reservoir.seasons import noun
    from fewstep.tables.writing import csv_text

    chosen = {name: options[name] for name in Options.__annotations__}
    record = read_inflow(file, unit, step=step or "month", **chosen)
    months, dates = record.volumes.index, record.edges[:-1].astype(str)
    # Twelve digits hide the rounding of a conversion and keep all that a gauge can tell.
    volumes = [float(f"{volume:.12g}") for volume in record.volumes]
    print(csv_text(pd.DataFrame({"date": dates, "inflow": volumes})), end="")
    summary = (
        f"{len(months):,} {noun(record.step)}s from {months[0]} to {months[-1]}, in {record.unit}."
    )
    print(summary, *record.notes, sep="\n", file=sys.stderr)
