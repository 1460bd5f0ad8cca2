"""What a study asks for, from a TOML file or from Python. Reading one runs and imports nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fewstep.core import limits
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.settings import one_of, whole
from fewstep.experiments.protocol import PROTOCOL_KEYS
from fewstep.tables.toml import read_toml

_KEYS = ("title", "environments", "agents", "seeds", "tuning_seeds", "baseline", "maps", "wrappers")
_LARGEST_SEED = 2**62
_FIRST_TUNING_SEED = 1_000_000


@dataclass(frozen=True)
class Entry:
    """One of a study's environments or agents, before its sweeps are spread out."""

    subject: Any
    """An id, a name, or the thing itself."""
    label: str | None
    settings: Mapping[str, Any]
    sweep: Mapping[str, Sequence[Any]]
    tune: Mapping[str, Sequence[Any]]
    only: Sequence[str]
    """For an agent, the labels of the environments that it runs on, if not all."""


@dataclass(frozen=True)
class Study:
    title: str
    environments: Sequence[Entry]
    agents: Sequence[Entry]
    seeds: Sequence[int]
    tuning_seeds: Sequence[int]
    baseline: str | None
    maps: bool | None
    wrappers: Any
    """For each environment that names none of its own."""
    protocol: Mapping[str, Any]
    from_file: bool
    """An id in a file may not import a module."""

    @classmethod
    def read(cls, path: PathLike, **changes: Any) -> Self:
        """The study in a TOML file, with any of its top-level keys changed."""
        content = {"title": Path(path).stem} | _with_plain_keys(read_toml(path))
        if changes.keys() & {"steps", "episodes"}:
            content = {k: v for k, v in content.items() if k not in ("steps", "episodes")}
        try:
            return cls.of(content | changes, from_file=True)
        except SettingError as error:
            raise SettingError(f"In {path}: {error}") from None

    @classmethod
    def of(cls, content: Mapping[str, Any], *, from_file: bool = False) -> Self:
        """The study that a mapping with a study file's keys describes."""
        given = {k: v for k, v in _with_plain_keys(content).items() if v is not None}
        for key in given:
            one_of("study setting", key, (*_KEYS, *PROTOCOL_KEYS))
        seeds = _seeds("seeds", given.get("seeds", 10), first=0)
        unseen = max(_FIRST_TUNING_SEED, max(seeds) + 1)
        tuning_seeds = _seeds("tuning_seeds", given.get("tuning_seeds", 5), first=unseen)
        if shared := set(seeds) & set(tuning_seeds):
            raise SettingError(f"Seed {min(shared)} cannot both choose settings and judge them.")
        if not isinstance(maps := given.get("maps"), bool | None):
            raise SettingError(f"maps is true or false, not {maps!r}.")
        return cls(
            _text("title", given.get("title")) or "A comparison",
            _entries("environments", "id", given.get("environments"), ("sweep",)),
            _entries("agents", "name", given.get("agents"), ("sweep", "tune", "only")),
            seeds,
            tuning_seeds,
            _text("baseline", given.get("baseline")),
            maps,
            given.get("wrappers"),
            {key: given[key] for key in PROTOCOL_KEYS if key in given},
            from_file,
        )


def _with_plain_keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    """``Test-Episodes`` is ``test_episodes``."""
    plain = {str(key).lower().replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise SettingError(f"Two of these keys are the same: {', '.join(map(str, table))}.")
    return plain


def _text(name: str, value: object) -> str | None:
    if not isinstance(value, str | None):
        raise SettingError(f"{name} must be text, not {value!r:.60}.")
    return value


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _seeds(name: str, given: Any, first: int) -> Sequence[int]:
    if not _is_list(given):
        count = whole(name, given)
        limits.refuse_past(limits.STUDY_RUNS, count, "runs")
        return range(first, first + count)
    limits.refuse_past(limits.STUDY_RUNS, len(given), "runs")
    seeds = [whole("a seed", seed, least=0, most=_LARGEST_SEED) for seed in given]
    if not seeds or len(set(seeds)) < len(seeds):
        raise SettingError(f"{name} must be a count, or a list of seeds with none twice.")
    return seeds


def _entries(section: str, key: str, given: Any, extras: Collection[str]) -> list[Entry]:
    """``given`` is one entry, a list of them, or a mapping from labels to them."""
    if isinstance(given, Mapping) and key not in _with_plain_keys(given):
        tables = [
            {key: label, "label": label, **item}
            if isinstance(item, Mapping)
            else {key: item, "label": label}
            for label, item in given.items()
        ]
    else:
        items = given if isinstance(given, list | tuple) else [] if given is None else [given]
        tables = [dict(item) if isinstance(item, Mapping) else {key: item} for item in items]
    if not tables:
        raise SettingError(f"A study needs {section}.")
    limits.refuse_past(limits.STUDY_CELLS, len(tables), section)
    return [_entry(section, key, table, extras) for table in tables]


def _entry(section: str, key: str, table: Mapping[str, Any], extras: Collection[str]) -> Entry:
    # An environment's own options are its author's to spell.
    ours = {key, "label", "wrappers", *extras, *PROTOCOL_KEYS}
    rest = {
        p if (p := str(k).lower().replace("-", "_")) in ours else k: v for k, v in table.items()
    }
    if key not in rest:
        raise SettingError(f"Each of the {section} needs its {key}, and one has only {[*rest]}.")
    misplaced = {*_KEYS, *PROTOCOL_KEYS} if section == "agents" else {"seeds", "agents"}
    for name in sorted(misplaced & rest.keys())[:1]:
        raise SettingError(f"{name} belongs to the study: put it at the top, before any [[table]].")
    subject, label = rest.pop(key), _text("label", rest.pop("label", None))
    sweep, tune = (_grid(n, rest.pop(n, {})) if n in extras else {} for n in ("sweep", "tune"))
    only = rest.pop("only", []) if "only" in extras else []
    names = [*rest, *sweep, *tune]
    for name in (name for name in names if names.count(name) > 1):
        raise SettingError(f"{name} is given twice for {label or subject}.")
    only = [str(name) for name in (only if _is_list(only) else [only])]
    return Entry(subject, label, rest, sweep, tune, only)


def _grid(name: str, given: object) -> dict[str, Sequence[Any]]:
    if not isinstance(given, Mapping):
        raise SettingError(f"{name} gives each setting a list, as in {name}.alpha = [0.1, 0.5].")
    for key, values in given.items():
        if not (_is_list(values) and len(values)):
            raise SettingError(f"{name}.{key} must be a list of values, not {values!r:.60}.")
        limits.refuse_past(limits.STUDY_CELLS, len(values), f"values of {key}")
    return {str(k): v.tolist() if hasattr(v, "tolist") else list(v) for k, v in given.items()}
