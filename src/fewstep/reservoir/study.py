"""A study, from a file or from Python, and running it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike, as_path
from fewstep.core.interrupts import interruptible
from fewstep.reservoir.study_settings import Recorded, StudySettings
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
        _locate(settings, ["inflow"], as_path(path).parent)
        reservoirs = settings.get("reservoirs")
        for dam in [
            settings.get("dam"),
            *(reservoirs.values() if isinstance(reservoirs, dict) else ()),
        ]:
            _locate(dam, ["levels"], as_path(path).parent)
        _locate(settings.get("recorded"), Recorded().by_key(), as_path(path).parent)
        try:
            return cls(**_merged(settings, changes))
        except SettingError as error:
            raise SettingError(f"In {path}: {error}") from None

    def run(self) -> DamResults | NetworkResults:
        """Fit every rule on the training years, and gather the evidence from the held-out ones."""
        with interruptible():
            return study_network(self) if self.dam is None else study_dam(self, self.dam)


def _locate(table: object, keys: Iterable[str], folder: Path) -> None:
    """Make the files that ``keys`` name, alone or as their ``file``, count from ``folder``."""
    if not isinstance(table, dict):
        return
    for key in keys:
        source = {"file": table[key]} if isinstance(table.get(key), str) else table.get(key)
        if isinstance(source, dict) and isinstance(name := source.get("file"), str):
            # A study written on Windows should run elsewhere too.
            file = Path(name.replace("\\", "/"))
            table[key] = source | {"file": file if name.startswith("~") else folder / file}


def _merged(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changes to the inflow and the dam go key by key; any other setting is replaced whole."""
    merged = {**settings, **changes}
    for table in ("inflow", "dam"):
        old, new = settings.get(table), changes.get(table)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            merged[table] = {**old, **new}
    return merged
