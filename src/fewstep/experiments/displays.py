"""Tables for people to read, on a page or in a terminal."""

from collections.abc import Sequence

import pandas as pd

from fewstep.experiments.cells import spell_all
from fewstep.experiments.results import Results
from fewstep.experiments.scores import Scores, ranked
from fewstep.reports.page import number

MOST_ROWS = 50


def score_table(results: Results, group: Sequence[Scores]) -> pd.DataFrame:
    """The best agents on one environment, best first."""
    best, place = ranked(group)[:MOST_ROWS], group[0].cell.place
    labels = [scores.cell.label for scores in best]
    summary = results.summary[results.summary["environment"] == place.label]
    rows = summary.set_index("agent").loc[labels]
    table = pd.DataFrame({"Agent": labels})
    if any(scores.cell.tuned for scores in best):
        table["Tuned to"] = [spell_all(scores.cell.tuned) for scores in best]
    if rows["failed"].any():
        table["Failed"] = rows["failed"].to_numpy()
    if not place.protocol.stop_at_threshold or place.protocol.rank_by != "steps_to_threshold":
        table["Final, IQM"] = _intervals(rows, "iqm")
        table["Final, mean"] = _intervals(rows, "mean")
        table["Average"] = _intervals(rows, "average")
    if place.protocol.threshold is not None:
        table["Reached"] = rows["reached"].to_numpy(int)
        table["Median steps"] = _intervals(rows, "median_steps", digits=1)
    return table


def pooled_table(results: Results) -> pd.DataFrame:
    """The best agents over all environments, best first. It is empty if there is only one."""
    rows = results.pooled.sort_values("iqm", ascending=False, kind="stable")
    rows = rows.head(MOST_ROWS if len(results.groups) > 1 else 0)
    return pd.DataFrame({"Agent": [*rows["agent"]], "Normalised, IQM": _intervals(rows, "iqm")})


def paired_table(paired: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Agent": paired.index,
            "Difference": _intervals(paired, "difference", "low", "high"),
            "Seeds won": paired["wins"].to_numpy(int),
            "Seeds lost": paired["losses"].to_numpy(int),
            "Adjusted p": [f"{p:.2g}" if p >= 0 else "–" for p in paired["p_adjusted"]],
            "Verdict": paired["verdict"].to_numpy(),
        }
    )


def with_interval(value: float, low: float, high: float, digits: int = 3) -> str:
    """
    >>> with_interval(1200, 900, float("inf")), with_interval(0.5, 0.5, 0.5)
    ('1,200 (900 to ∞)', '0.500')
    """
    middle, first, last = (number(n, digits).replace("inf", "∞") for n in (value, low, high))
    return f"{middle} ({first} to {last})" if first != last else middle


def unbroken(table: pd.DataFrame) -> pd.DataFrame:
    """For a page, where a line may end before an interval but not inside it."""
    return table.replace(r"(?<=[\d∞]) to (?=[-\d,.e∞]+\)$)", "\xa0to\xa0", regex=True)


def _intervals(table: pd.DataFrame, *columns: str, digits: int = 3) -> list[str]:
    names = columns if columns[1:] else (columns[0], f"{columns[0]}_low", f"{columns[0]}_high")
    return [
        with_interval(value, low, high, digits)
        for value, low, high in table[[*names]].to_numpy(float).tolist()
    ]
