"""A study's settings: the record, the dam, the objective and which years to hold out."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from fewstep.core.ctrl_c import interruptible
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike, as_path
from fewstep.core.settings import one_of
from fewstep.reservoir.amounts import Settings
from fewstep.reservoir.dam import Dam, Objective
from fewstep.reservoir.records.options import Options, parse_month
from fewstep.tables.toml import read_toml

if TYPE_CHECKING:
    from fewstep.reservoir.results import Results

RuleName = Literal["recommended", "learned", "sop", "hedging", "sdp"]


class Source(Settings):
    """A series in a file or a pandas object, with the options of ``read_inflow``."""

    model_config = ConfigDict(extra="allow")

    file: Any = None
    unit: str | None = None

    @model_validator(mode="after")
    def _known_options(self) -> Self:
        for key in self.model_extra or {}:
            one_of("setting", key, ["file", "unit", "from", *Options.__annotations__])
        return self

    @property
    def options(self) -> Any:
        given = {key: value for key, value in (self.model_extra or {}).items() if value is not None}
        return {"start" if key == "from" else key: str(value) for key, value in given.items()}


class Recorded(Settings):
    """What was measured at the dam. A series without a ``file`` is a column of the inflow's."""

    release: Source | None = None
    storage: Source | None = None
    evaporation: Source | None = None


class Learner(Settings):
    """The learner behind the ``learned`` rule. Other keys are its own settings."""

    model_config = ConfigDict(extra="allow")

    name: str = "replay"


class Study(Settings):
    """Everything that decides a study's results. ``docs/reservoir-reference.md`` lists the keys.

    In Python, ``inflow`` and each of ``recorded`` may be a pandas object, all in ``unit``.
    """

    inflow: Source
    dam: Dam
    name: str = "Reservoir study"
    test_from: str | None = None
    """The first held-out month. By default the last 30% of the record is held out."""
    inflow_known: bool = False
    objective: Objective = Objective(supply=1)
    recorded: Recorded = Recorded()
    learner: Learner = Learner()
    rule: RuleName = "recommended"
    """The rule to refit on the whole record and hand out."""
    seed: int = Field(0, ge=0, lt=2**32)

    @classmethod
    def from_file(cls, path: PathLike, **changes: Any) -> Self:
        """Read a study file, whose own file names count from its folder, and apply ``changes``."""
        settings = read_toml(path)
        _locate(settings, ["inflow"], as_path(path).parent)
        _locate(settings.get("dam"), ["levels"], as_path(path).parent)
        _locate(settings.get("recorded"), Recorded.model_fields, as_path(path).parent)
        try:
            return cls(**_merged(settings, changes))
        except SettingError as error:
            raise SettingError(f"In {path}: {error}") from None

    def run(self) -> "Results":
        """Fit every rule on the training years, and gather the evidence from the held-out ones."""
        from fewstep.reservoir.procedure import run_study

        with interruptible():
            return run_study(self)

    @model_validator(mode="before")
    @classmethod
    def _bare_series(cls, given: Any) -> Any:
        settings = dict(given)
        unit = settings.pop("unit", None)

        def source(value: Any) -> Any:
            if isinstance(value, Source | None):
                return value
            return {"unit": unit, **(value if isinstance(value, Mapping) else {"file": value})}

        if "inflow" in settings:
            settings["inflow"] = source(settings["inflow"])
        if isinstance(recorded := settings.get("recorded"), Mapping):
            settings["recorded"] = {name: source(value) for name, value in recorded.items()}
        return settings

    @field_validator("test_from", mode="before")
    @classmethod
    def _month(cls, given: Any) -> str | None:
        return None if given is None else str(parse_month(given, "it"))

    @field_validator("objective", mode="before")
    @classmethod
    def _named_objective(cls, given: Any) -> Any:
        named = isinstance(given, str)
        return {one_of("objective", given.lower(), Objective.model_fields): 1} if named else given

    @field_validator("learner", mode="before")
    @classmethod
    def _named_learner(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.inflow.file is None:
            raise SettingError("'inflow.file' is missing")
        if self.recorded.evaporation and self.dam.evaporation:
            raise SettingError("Give either dam.evaporation or recorded.evaporation, not both")
        return self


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
