"""Spreading a study out into cells, and refusing a bad one before anything has run."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fewstep.agents import Agent
from fewstep.agents.names import agent as named_agent
from fewstep.agents.names import as_agent
from fewstep.core import limits
from fewstep.core.descriptions import USER_CODE
from fewstep.core.errors import SettingError, blamed_on
from fewstep.core.jit import is_interpreted
from fewstep.core.settings import one_of
from fewstep.experiments.fingerprints import describe, digest, fingerprint, versions
from fewstep.experiments.protocol import PROTOCOL_KEYS, Protocol, protocol_from
from fewstep.experiments.sources import Source, name_of, source_of
from fewstep.experiments.study import Entry, Study
from fewstep.training.cohort import lanes_for
from fewstep.training.run import Run


@dataclass(frozen=True)
class Place:
    """Where runs take place: one environment with its options and its protocol."""

    label: str
    family: str
    """The label without the swept options."""
    options: Mapping[str, Any]
    swept: Mapping[str, Any]
    source: Source
    protocol: Protocol


@dataclass(frozen=True)
class Cell:
    place: Place
    label: str
    family: str
    """The agent's label without the swept settings."""
    agent: Agent
    given: Mapping[str, Any]
    """The settings that the study names: fixed, swept and tuned."""
    swept: Mapping[str, Any]
    tuned: Mapping[str, Any]
    description: Mapping[str, Any]
    """Every setting, with the defaults filled in."""
    key: str
    """Equal keys and seeds mean equal runs, as long as their inputs are unchanged."""
    user_code: str
    """A digest of the user's code that it runs, if any. Cells that share it go stale together."""
    inputs: frozenset[str]
    """What that code is known to depend on before it has run."""
    lanes: int
    """How many of its runs can be made at once, on one core."""

    def __str__(self) -> str:
        return f"{self.label} on {self.place.label}"


class _Variant(NamedTuple):
    entry: Entry
    label: str
    family: str
    swept: Mapping[str, Any]


def plan(study: Study) -> list[list[Cell]]:
    """For each cell, its candidates: one for each choice of the settings to be tuned."""
    families = _families(study.environments)
    for entry in study.agents:
        for name in entry.only:
            one_of("environment", name, families)
    _check_size(study, families)
    agents = _variants(study.agents)
    candidates = []
    for place in places(study):
        own = [a for a in agents if not a.entry.only or place.family in a.entry.only]
        _check_distinct([variant.label for variant in own], "agents")
        candidates += [
            [
                cell_for(place, entry.subject, family, entry.settings, swept, tuned)
                for tuned in _combinations(entry.tune)
            ]
            for entry, _, family, swept in own
        ]
    if study.baseline is not None:
        one_of("baseline", study.baseline, {cells[0].label: None for cells in candidates})
    points = sum(
        len(cells[0].place.protocol.marks) * _runs(study, len(cells)) for cells in candidates
    )
    limits.refuse_past(limits.STUDY_POINTS, points, "scores (runs x checkpoints)")
    return candidates


def places(study: Study) -> list[Place]:
    variants = _variants(study.environments)
    _check_distinct([variant.label for variant in variants], "environments")
    found = []
    for entry, label, family, swept in variants:
        shared = {"wrappers": study.wrappers} if study.wrappers else {}
        given = {**shared, **entry.settings, **swept}
        own = {key: given.pop(key) for key in PROTOCOL_KEYS if key in given}
        with blamed_on(label):
            protocol = protocol_from(study.protocol, own)
            source = source_of(entry.subject, given, may_import=not study.from_file)
        found.append(Place(label, family, given, swept, source, protocol))
    return found


def spell(value: Any) -> str:
    """A setting's value as short text.

    >>> spell(0.5), spell("type-1"), spell({"kind": "linear", "end": 0})
    ('0.5', 'type-1', '{"kind": "linear", "end": 0}')
    """
    if isinstance(described := describe(value), str):
        return described
    return json.dumps(described, ensure_ascii=False).removesuffix(".0")


def spell_all(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={spell(value)}" for key, value in settings.items())


def cell_for(
    place: Place,
    subject: Agent | str,
    family: str,
    fixed: Mapping[str, Any],
    swept: Mapping[str, Any] = {},
    tuned: Mapping[str, Any] = {},
) -> Cell:
    label, given = _with(family, swept), {**fixed, **swept, **tuned}
    with blamed_on(f"{label} on {place.label}"), place.source.opened() as env:
        agent = _agent(subject, given)
        run = Run(env, agent)
        settled, lanes = run.agent, _lanes(run, place.protocol)
    description = {"agent": describe(settled), "environment": place.source.description}
    key = digest([description, place.protocol.procedure, versions(), is_interpreted()])
    prints = [place.source.fingerprint]
    if USER_CODE in json.dumps(description["agent"]):
        prints.append(fingerprint(settled))
    own = [found for found in prints if found is not None and found.is_users]
    code = f"{digest([found.digest for found in own])[:16]}/" if own else ""
    inputs, key = frozenset(name for found in own for name in found.inputs), code + key
    identity = description, key, code, inputs
    return Cell(place, label, family, agent, given, swept, tuned, *identity, 1 if code else lanes)


def _lanes(run: Run, protocol: Protocol) -> int:
    """Runs in lanes keep in step, so they must all take the same number of steps."""
    if protocol.steps is None or protocol.stop_at_threshold:
        return 1
    return lanes_for(run, protocol.marks[-1], protocol.test_episodes)


def _agent(subject: Any, settings: Mapping[str, Any]) -> Agent:
    if not isinstance(subject, str):
        if settings:
            raise SettingError("Settings go with an agent's name, not with an agent already made.")
        return as_agent(subject)
    if "name" in settings:
        raise SettingError("To compare agents of different names, list each one.")
    try:
        return named_agent(subject, **settings)
    except SettingError as error:
        listed = [key for key, value in settings.items() if isinstance(value, list)]
        hint = f" To try several values, write sweep.{listed[0]} = [...]." if listed else ""
        raise SettingError(f"{error}{hint}") from None


def _combinations(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]


def _families(entries: Sequence[Entry]) -> list[str]:
    """Each entry's label, or else its name, with its settings if the name is not enough."""
    names = [e.label or getattr(e.subject, "name", None) or name_of(e.subject) for e in entries]
    uses = Counter(names)
    return [
        name if entry.label or uses[name] == 1 else _with(name, entry.settings)
        for name, entry in zip(names, entries, strict=True)
    ]


def _variants(entries: Sequence[Entry]) -> list[_Variant]:
    return [
        _Variant(entry, _with(family, swept), family, swept)
        for entry, family in zip(entries, _families(entries), strict=True)
        for swept in _combinations(entry.sweep)
    ]


def _with(name: str, settings: Mapping[str, Any]) -> str:
    return f"{name} ({spell_all(settings)})" if settings else name


def _check_distinct(labels: Sequence[str], section: str) -> None:
    for label, uses in Counter(labels).most_common(1):
        if uses > 1:
            raise SettingError(f"Two {section} are both {label!r}. Give each a label of its own.")


def _check_size(study: Study, families: Sequence[str]) -> None:
    """Count before spreading anything out, since a few short lists can multiply to billions."""

    def size(grid: Mapping[str, Sequence[Any]]) -> int:
        return math.prod(map(len, grid.values()))

    sizes: Counter[str] = Counter()
    for family, entry in zip(families, study.environments, strict=True):
        sizes[family] += size(entry.sweep)
    everywhere, runs = sizes.total(), 0
    combinations = everywhere
    for entry in study.agents:
        cells = size(entry.sweep) * (sum(sizes[name] for name in {*entry.only}) or everywhere)
        combinations += cells * size(entry.tune)
        runs += cells * _runs(study, size(entry.tune))
    combinations = max(combinations - everywhere, everywhere)
    limits.refuse_past(limits.STUDY_CELLS, combinations, "combinations of settings")
    limits.refuse_past(limits.STUDY_RUNS, runs, "runs", "Split the study.")


def _runs(study: Study, candidates: int) -> int:
    return len(study.seeds) + (candidates * len(study.tuning_seeds) if candidates > 1 else 0)
