"""Drought stages and rule curves in plain numbers, for a dam or a network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import SettingError
from fewstep.core.settings import one_of
from fewstep.reservoir.physics import UNLIMITED, Works, Zones
from fewstep.reservoir.seasons import MONTH_EDGES, SEASONS, Calendar
lazy from fewstep.reservoir.own_rules import OwnRule, Stage
lazy from fewstep.reservoir.works import storage_curve


@dataclass(frozen=True, eq=False)
class Stages:
    triggers: Floats
    """By month and stage, the mildest first: the opening storage below which the stage holds."""
    shares: Floats
    """By stage and demand, the share that is delivered."""
    watched: Floats
    """1 for each reservoir whose storage counts towards the triggers, and 0 for any other."""
    curves: Floats
    """By reservoir and day of the year, the storage above which water is let go."""

    @classmethod
    def without_curves(cls, triggers: Floats, shares: Floats, reservoirs: int) -> Self:
        curves = np.full((reservoirs, MONTH_EDGES[-1]), UNLIMITED)
        return cls(triggers, shares, np.ones(reservoirs), curves)

    @property
    def has_curves(self) -> bool:
        return bool(self.curves.min() < UNLIMITED)

    def stage(self, month: Ints | int, storages: Floats) -> Ints:
        """Return the stage, or 0 for none. The last axis of ``storages`` is the reservoirs."""
        total = storages @ self.watched
        return np.asarray((total[..., None] < self.triggers[month]).sum(axis=-1))

    def zones(self, works: Works, calendar: Calendar, targets: Floats) -> Zones:
        """Return a dam's rule, which releases ``targets`` in no stage. No stage cuts the river."""
        wanted = works.demand if works.demand.any() else targets
        if self.has_curves and not works.demand.any():
            targets = wanted = works.river
        river = (targets - wanted) * bool(works.river_weight)
        releases = np.column_stack([targets, np.outer(wanted, self.shares[:, 0]) + river[:, None]])
        triggers = np.ascontiguousarray(self.triggers[calendar.month])
        return Zones(triggers, releases, calendar.at_ends(self.curves[0]))

    def table(self, demands: Sequence[str]) -> pd.DataFrame:
        """Return a row for each month and stage, with a column for each demand."""
        month, stage = np.indices(self.triggers.shape).reshape(2, -1)
        names = [f"deliver {it}" for it in demands] or ["deliver"] * self.shares.shape[1]
        columns = {"month": month + 1, "stage": stage + 1, "below": self.triggers.ravel()}
        return pd.DataFrame(columns | dict(zip(names, self.shares[stage].T, strict=True)))

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], reservoirs: int, demands: int) -> Self:
        count = len(saved["shares"])
        shapes = (SEASONS, count), (count, demands), (reservoirs,), (reservoirs, MONTH_EDGES[-1])
        tables = [
            np.array(saved[name], float).reshape(shape)
            for name, shape in zip(("triggers", "shares", "watched", "curves"), shapes, strict=True)
        ]
        if not all(np.isfinite(it).all() and (it >= 0).all() for it in tables):
            raise ValueError("'stages' is damaged")
        return cls(*tables)


def stages_of(
    rule: OwnRule, unit: str, works: Mapping[str, Works], demands: Mapping[str, bool]
) -> Stages:
    """``demands`` tells whether a plain share cuts each. A dam and its demand have the name ""."""
    if "" in works and (
        rule.reservoirs
        or any(rule.rule_curve or ())
        or any(isinstance(it.deliver, dict) for it in rule.stages)
    ):
        raise SettingError("only a network's rule names reservoirs or demands.")
    chosen = [one_of("reservoir", it, list(works)) for it in rule.reservoirs] or list(works)
    capacity = sum(works[name].capacity for name in set(chosen))
    triggers = np.reshape([_triggers(it, unit, capacity) for it in rule.stages], (-1, SEASONS))
    shares = np.reshape([_shares(it, demands) for it in rule.stages], (len(triggers), len(demands)))
    order = np.argsort(-triggers.sum(axis=1), kind="stable")
    triggers, shares = triggers[order], shares[order]
    if (np.diff(triggers, axis=0) > 0).any() or (np.diff(shares, axis=0) > 0).any():
        raise SettingError(
            "each stage must lie below the one before in every month, and deliver no more."
        )
    found = Stages.without_curves(triggers.T, shares, len(works))
    found.watched[:] = [name in chosen for name in works]
    for name, curve in (rule.rule_curve or {}).items():
        if not name and len(works) > 1:
            raise SettingError("give each curve its reservoir, as rule_curve.NAME = [...].")
        at = list(works).index(one_of("reservoir", name, list(works))) if name else 0
        lake = list(works.values())[at]
        found.curves[at] = storage_curve(curve, unit, lake.dead, lake.capacity, "rule curve")
    return found


def _triggers(stage: Stage, unit: str, capacity: float) -> Floats:
    below = stage.below
    volumes = capacity * np.array(below) if isinstance(below, tuple) else below.to(unit)
    if volumes.max() > capacity * (1 + 1e-9):
        raise SettingError(
            f"a stage below {volumes.max():g} {unit} is above the capacity of {capacity:g}."
        )
    if not isinstance(below, tuple) and 0 < volumes.max() < min(1, capacity / 100):
        raise SettingError(
            f"below = {volumes.max():g} is a volume in {unit}. For a share of the capacity, "
            f'write "{100 * volumes.max():g}%".'
        )
    return np.resize(volumes, SEASONS)


def _shares(stage: Stage, demands: Mapping[str, bool]) -> list[float]:
    if not isinstance(stage.deliver, dict):
        return [stage.deliver if is_cut else 1.0 for is_cut in demands.values()]
    named = {one_of("demand", name, list(demands)): it for name, it in stage.deliver.items()}
    return [named.get(name, 1.0) for name in demands]
