"""Which of a log's columns hold what."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase

import numpy as np

from fewstep.core.arrays import Flags
from fewstep.core.errors import DataError, SettingError
from fewstep.logs.cells import is_clock, is_reading, is_text
from fewstep.tables.table import Table, fold, listing, without_unit

Names = str | Sequence[str] | None

_OBSERVATION = ("observations", "observation", "obs", "states", "state", "s")
# The names of each role, in tiers. A later tier counts only if no column has an earlier name.
_STEMS = {
    "action": ("actions|action|act", "a|u|control"),
    "observation": ("observations|observation|obs|states|state", "s"),
}
_WORDS = {
    "reward": ("reward|rewards|rew",),
    "cost": ("cost|costs",),
    "terminated": ("terminated|terminateds|terminals?|terminations?|is terminal|absorbing",),
    "truncated": ("truncated|truncateds|truncations?|timeouts?|time limit truncated",),
    "done": ("dones?|is done|is last|last",),
    "episode": (
        "(episode|ep|eps|trajectory|traj)( id| idx| index| number| no)?",
        "(trial|batch|run|experiment)( id| idx| index| number| no)?",
    ),
    "time": (
        "step|time ?step|t|k|sample",
        "time ?stamp|date ?time|time( m?s| sec| min| h)?",
        "date",
    ),
}
# What a learner's own log may hold beside the observation. Much of it would give the future away.
_BOOKKEEPING = (
    r"(unnamed|info|cumulative|total cost)\b.*|.*\b(rewards?|mask|prob|logp)\b.*"
    r"|index|idx|id|seed|epsilon|returns?|advantage|discount|q value|(global|total) steps?"
)
_NEXT = re.compile(r"\b(next|new|prime)\b")


@dataclass(frozen=True)
class Columns:
    """The names of a log's columns. Those left out are looked for under their usual names."""

    observation: Names = None
    action: Names = None
    reward: str | None = None
    cost: str | None = None
    next_observation: Names = None
    terminated: str | None = None
    truncated: str | None = None
    done: str | None = None
    episode: str | None = None
    time: str | None = None


class Layout:
    """The positions of the columns that play each role."""

    def __init__(
        self, table: Table, given: Columns, no_readings: Collection[int], is_paid: bool
    ) -> None:
        """``is_paid`` says that a formula gives the reward, so that no column need."""
        self._no_readings, self._is_paid = no_readings, is_paid
        self._table, self._words = table, [_words(name) for name in table.names]
        self._found = {
            role.name: self._named(names)
            for role in fields(Columns)
            if (names := getattr(given, role.name)) is not None
        }
        self._check_given()
        for role in ("reward", "cost"):
            if not (is_paid or self["reward"] or self["cost"]):
                self._look_for_one(role)
        for role in ("terminated", "truncated", "done", "episode", "time"):
            self._look_for_one(role)
        if not self["time"]:
            self._found["time"] = [at for at in self._free() if is_clock(table.columns[at])][:1]
        for role in _STEMS:
            self._look_for_many(role)
        if self["observation"] and not (is_paid or self["reward"] or self["cost"]):
            # Beside s and a, r is a reward. Beside y and u, it is a set point.
            is_named = given.observation is None
            self._found["reward"] = self._called("r")[:1] if is_named else []
        guessed = self._sensors() if given.observation is None else []
        self.is_guessed = bool(guessed)
        """Whether the observation was found with no name to go by."""
        self._found["observation"] += guessed
        for role in ("action", "cost" if self["cost"] else "reward", "observation"):
            if not (self[role] or (is_paid and role == "reward")):
                options = "--reward or --cost" if role == "reward" else f"--{role}"
                raise DataError(
                    f"{table.source} has no column named like '{role}'. Choose with {options} "
                    f"from {self._choices(sorted(self._free() + guessed))}."
                )
        self._pair_successors()

    def __getitem__(self, role: str) -> list[int]:
        return self._found.get(role, [])

    def keep_readings(self, kept: Flags) -> None:
        self._found["observation"] = np.compress(kept, self["observation"]).tolist()

    def titles(self) -> dict[str, list[str]]:
        found = {role.name: self[role.name] for role in fields(Columns)} | {"unused": self._free()}
        return {role: list(map(self._table.title, at)) for role, at in found.items() if at}

    def _named(self, names: str | Sequence[str]) -> list[int]:
        """A name, a pattern such as ``TT*``, or several of them in a list or between commas."""
        table = self._table
        if not isinstance(names, str):
            return [at for name in names for at in self._named(str(name))]
        if names not in table.names and "," in names:
            return self._named([name.strip() for name in names.split(",")])
        if names not in table.names and "*" in names:
            like = [at for at, own in enumerate(table.names) if fnmatchcase(own, names)]
            if not like:
                choices = self._choices([])
                raise SettingError(f"{table.source} has no column like '{names}', only {choices}.")
            return like
        return [table.column(names)]

    def _check_given(self) -> None:
        for role in _WORDS:
            if len(self[role]) > 1:
                raise SettingError(f"--{role} takes one column, not {self._choices(self[role])}.")
        # A reading may be both observed and paid for, but nothing else can play two roles.
        taken = [at for role, own in self._found.items() if role not in _WORDS for at in own]
        if twice := [at for at in set(taken) if taken.count(at) > 1]:
            raise SettingError(f"The column {self._choices(twice)} was given twice.")

    def _free(self) -> list[int]:
        taken = {at for own in self._found.values() for at in own}
        return [at for at, name in enumerate(self._table.names) if name and at not in taken]

    def _choices(self, columns: list[int]) -> str:
        every = range(len(self._words))
        return listing(map(self._table.title, columns or every), 40)

    def _ambiguous(self, role: str, columns: list[int]) -> DataError:
        return DataError(
            f"{self._table.source} has several columns that could be the {role.replace('_', ' ')}. "
            f"Choose with --{role.replace('_', '-')} from {self._choices(columns)}."
        )

    def _called(self, pattern: str) -> list[int]:
        # A lone capital is a quantity, such as the temperature T.
        names = self._table.names
        free = [at for at in self._free() if without_unit(names[at]).strip() not in ("T", "K")]
        return [at for at in free if re.fullmatch(pattern, self._words[at])]

    def _look_for_one(self, role: str) -> None:
        if role in self._found:
            return
        found = next(filter(None, map(self._called, _WORDS[role])), [])
        if len(found) > 1 and role != "time":  # A clock and a counter tell the same story.
            raise self._ambiguous(role, found)
        self._found[role] = found[:1]

    def _sensors(self) -> list[int]:
        """Columns with a twin for the next step. Without any names to go by, every reading."""
        free = [at for at in self._free() if not re.fullmatch(_BOOKKEEPING, self._words[at])]
        present = {_plain(words) for words in self._words if not _NEXT.search(words)}
        marked = {at: _plain(self._words[at]) for at in free if _NEXT.search(self._words[at])}
        wanted = present.intersection(marked.values())
        free = [at for at in free if marked.get(at) not in wanted]
        paired = [at for at in free if _plain(self._words[at]) in wanted]
        if paired or self["observation"]:
            return paired
        # The loser of a choice between two rewards or actions would give the winner away.
        rivals = [
            tier
            for role, tiers in (_WORDS | _STEMS).items()
            for tier in tiers
            if any(re.fullmatch(tier, self._words[at]) for at in self[role])
        ]
        rivals += _WORDS["cost"] if self._is_paid else ()
        others = self._called("|".join([*_WORDS["time"], *_WORDS["episode"], *rivals]))
        free = [at for at in free if at not in others and at not in self._no_readings]
        return [at for at in free if is_reading(self._table.columns[at])]

    def _look_for_many(self, role: str) -> None:
        if role in self._found:
            return
        named, short = _STEMS[role]
        found = self._called(rf"({named})( (?!of )(?!.*\b(next|new|prime|mask|prob|logp)\b).*)?")
        found = found or self._called(rf"({short})( \d+)*")
        found = [at for at in found if role == "action" or not is_text(self._table.columns[at])]
        words = [self._words[at] for at in found]
        beside_bare = len(found) > 1 and any(" " not in word for word in words)
        families = {word.split()[0] for word in words}
        if len(families) > 1 or beside_bare or len(set(words)) < len(words):
            raise self._ambiguous(role, found)
        indices = [word.split()[1:] for word in words]
        if all(map(_is_index, indices)):  # obs_10 comes after obs_2, wherever it stands.
            found.sort(key=lambda at: [int(part) for part in self._words[at].split()[1:]])
        self._found[role] = found

    def _pair_successors(self) -> None:
        """Each observed column's twin: the same name with a word such as "next" in it."""
        if "next_observation" not in self._found:
            marked = [at for at in self._free() if _NEXT.search(self._words[at])]
            plain = {at: _plain(self._words[at]) for at in marked}
            wanted = [_plain(self._words[at]) for at in self["observation"]]
            twins = [[at for at in marked if plain[at] == word] for word in wanted]
            if any(len(found) > 1 for found in twins):
                raise self._ambiguous("next_observation", marked)
            self._found["next_observation"] = [found[0] for found in twins if found]
            stray = [at for at in marked if plain[at].split()[:1] == ["obs"]]
            if stray and len(stray) != len(self["next_observation"]):
                self._found["next_observation"] = []
                raise self._unpaired(stray)
        if 0 < len(self["next_observation"]) != len(self["observation"]):
            raise self._unpaired(self["next_observation"])

    def _unpaired(self, successors: list[int]) -> DataError:
        return DataError(
            f"{self._table.source}: the observation {self._choices(self['observation'])} does "
            f"not pair up with the next one, {self._choices(successors)}. Name both in the same "
            "order with --observation and --next-observation."
        )


def _words(name: str) -> str:
    """A name as plain words, without its unit.

    >>> [_words(name) for name in ("nextObs[2]", "Reward (EUR)", "s'", "obs0")]
    ['next obs 2', 'reward', 's prime', 'obs 0']
    """
    name = without_unit(re.sub(r"[\[(](\d+)[\])]", r" \1", name))
    name = re.sub(r"'(?=[\W\d_]*$)", " prime ", name)
    name = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return re.sub(r"(?<=[^\W\d])(?=\d)|(?<=^next)(?=obs|state)", " ", name)


def _plain(words: str) -> str:
    """A name without its mark of being the next, and with one word for "observation"."""
    kept = _NEXT.sub("", words).split()
    return " ".join(["obs", *kept[1:]] if kept and kept[0] in _OBSERVATION else kept)


def _is_index(words: list[str]) -> bool:
    return all(word.isascii() and word.isdigit() and len(word) < 9 for word in words)
