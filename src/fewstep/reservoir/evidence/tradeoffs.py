"""The trade-off between supply, hydropower and river flow, traced by weighting them in turn."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from fewstep.core.errors import SettingError
from fewstep.reservoir.dam import Objective
from fewstep.reservoir.evidence.indices import run_indices
from fewstep.reservoir.physics import Columns
from fewstep.reservoir.study_settings import StudySettings

_USUAL_POWER = 0.1
# Multiples of the study's own weights: for one aim against supply, and for each of two.
_POWER, _RIVER = (0, 1, 3, 10, 30, 100), (0, 0.03, 0.1, 0.3, 1, 3)
_FEWER_POWER, _FEWER_RIVER = (0, 1, 30), (0, 0.1, 1, 10)


def tradeoff_points(study: StudySettings) -> list[Objective]:
    supplies = study.dam.demand if study.dam else study.has_supply
    if not supplies or not (study.has_turbines or study.has_river):
        raise SettingError(
            "A trade-off needs a demand and something to weigh against it: turbines, or a flow to "
            "keep in the river (dam.river_flow, or a demand with in_stream = true)."
        )
    stated, both = study.objective, study.has_turbines and study.has_river
    supply = stated.supply or 1.0
    power = stated.hydropower if stated.supply and stated.hydropower else _USUAL_POWER * supply
    powers = (_FEWER_POWER if both else _POWER) if study.has_turbines else (0,)
    rivers = (_FEWER_RIVER if both else _RIVER) if study.has_river else (0,)
    return [
        Objective(
            supply=supply,
            hydropower=float(f"{one * power:.6g}"),
            river=float(f"{other * (stated.for_river or supply):.6g}"),
        )
        for other, one in product(rivers, powers)
    ]


def at_point(study: StudySettings, points: Sequence[Objective]) -> StudySettings:
    """Return the study whose rule is the learned one of the point that it names, if any."""
    if study.point is None:
        return study
    if study.point > len(points):
        raise SettingError(f"The trade-off has points 1 to {len(points)}, and no {study.point}.")
    rule = "learned" if study.rule == "recommended" else study.rule
    return study.changed(objective=points[study.point - 1], rule=rule)


def aims(run: Columns, per_year: float) -> dict[str, float]:
    """Return what a run achieves for each aim. Supply leaves out in-stream demands here."""
    taken = {key: run.get(f"taken_{key}", run[key]) for key in ("deficit", "demand")}
    indices, river = run_indices(taken, per_year), run_indices(run, per_year)
    penalty = run.get("taken_penalty", run["deficit"] ** 2).sum()
    return {
        "supply_penalty": float(penalty),
        "volume_reliability": indices["volume_reliability"],
        "energy_gwh_per_year": float(per_year * run["energy_gwh"].mean()),
        **{key: river.get(key, np.nan) for key in ("river_penalty", "river_reliability")},
    }


def tradeoffs(
    points: Sequence[Objective], held_out: Callable[[Objective], Columns], per_year: float
) -> pd.DataFrame:
    """``held_out`` fits the learned rule to an objective, and runs it on the held-out years."""
    table = pd.DataFrame([it.by_key() | aims(held_out(it), per_year) for it in points])
    costs = table[["supply_penalty", "energy_gwh_per_year", "river_penalty"]].fillna(0) * [1, -1, 1]
    gaps = costs.to_numpy()[:, None] - costs.to_numpy()
    table["efficient"] = ~((gaps >= -1e-9).all(axis=2) & (gaps > 1e-9).any(axis=2)).any(axis=1)
    return table.set_axis(pd.RangeIndex(1, len(points) + 1, name="point"))
