"""A study, from a file or from Python, and running it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from fewstep.core.errors import blamed_on
from fewstep.core.files import PathLike, as_path
from fewstep.core.interrupts import interruptible
from fewstep.reservoir.evidence.tradeoffs import at_point, tradeoff_points
from fewstep.reservoir.study_settings import StudySettings
from fewstep.tables.toml import read_toml
lazy from fewstep.reservoir.dam_study import DamResults, study_dam
lazy from fewstep.reservoir.network_study import NetworkResults, study_network


class Study(StudySettings):
    """A study takes the keys of its file, which ``docs/reservoir-reference.md`` lists.

    In Python, ``inflow`` and each of ``recorded`` may be a pandas object, all in ``unit``.
    A network's ``inflow`` has a column for each site.
    """

    @classmethod
    def from_file(cls, path: PathLike, **changes: Any) -> Self:
        """Read a study file, whose own file names count from its folder, and apply ``changes``."""
        settings = read_toml(path)
        _locate(settings, as_path(path).parent)
        with blamed_on(f"In {path}"):
            study = cls(**_merged(settings, changes))
        return study.changed(_source=f"In {path}")

    def run(self) -> DamResults | NetworkResults:
        """Fit every rule on the training years, and gather the evidence from the held-out ones."""
        with interruptible(), blamed_on(vars(self).get("_source")):
            points = tradeoff_points(self) if self.tradeoffs or self.point else []
            study = at_point(self, points)
            return study_network(study, points) if self.dam is None else study_dam(study, points)


def _locate(table: object, folder: Path, keys: tuple[str, ...] = ()) -> None:
    """Make every file that the settings name count from ``folder``."""
    if not isinstance(table, dict):
        return
    for key, value in table.items():
        where = (*keys, key)
        if not isinstance(value, str):
            _locate(value, folder, where)
        elif key == "file" or _names_a_file(where, value):
            # A study written on Windows should run elsewhere too.
            file = Path(value.replace("\\", "/"))
            file = file if value.startswith("~") else folder / file
            table[key] = file if key == "file" else {"file": file}


def _names_a_file(keys: tuple[str, ...], value: str) -> bool:
    """Some tables may be written as their file's name alone."""
    match keys:
        case ("inflow" | "forecast",) | ("recorded", _) | (_, *_, "levels" | "table"):
            return True
        case ("energy_price",) | (_, *_, "demand"):
            return bool(re.search(r"\.[A-Za-z]{3,7}$", value))
    return False


def _merged(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changes to the inflow and the dam go key by key; any other setting is replaced whole."""
    merged = {**settings, **changes}
    for table in ("inflow", "dam"):
        old, new = settings.get(table), changes.get(table)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            merged[table] = {**old, **new}
    return merged
