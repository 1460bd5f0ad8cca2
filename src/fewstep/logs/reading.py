"""From a table to a log: one row per transition, or one row per time step."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike
from fewstep.core.log import Log, RewardFormula
from fewstep.core.settings import one_of, whole
from fewstep.least_squares import Ridge
from fewstep.logs import cells, tags
from fewstep.logs.columns import Columns, Layout
from fewstep.logs.endings import at_time_limit, terminations
from fewstep.logs.filters import RowFilter, blanked
from fewstep.logs.outliers import outliers
from fewstep.logs.payment import Payment, payment_in
from fewstep.logs.timeline import Timeline, timeline
from fewstep.tables.dates import ORDERS
from fewstep.tables.reading import read_table
from fewstep.tables.table import Table, listing

_MOSTLY_FILLED = 0.2  # Past this share of a column, a blank probably has a meaning.
_NUMERIC = ("observation", "action", "next_observation", "reward", "cost")


@dataclass(frozen=True)
class Reading(Columns):
    """How to read a log."""

    where: str | None = None
    time_limit: int | None = None
    reward_on_next_row: bool = False
    skip_blanks: bool = False
    keep_outliers: bool = False
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.reward is not None and self.cost is not None:
            raise SettingError("Give either --reward or --cost, not both.")
        if not isinstance(self.where, str | None):
            raise SettingError("where is a condition as text, such as \"MODE == 'AUTO'\".")
        whole("time_limit", 1 if self.time_limit is None else self.time_limit)
        one_of("decimal", self.decimal or ".", (".", ","))
        one_of("date_order", self.date_order or "ymd", ORDERS)


def read_log(source: PathLike | pd.DataFrame, how: Reading) -> Log:
    return _Reader(read_table(source, "The log", sheet=how.sheet), how).log()


class _Reader:
    def __init__(self, table: Table, how: Reading) -> None:
        self._table, self._how, self._notes = table, how, list[str]()
        self._payment = payment_in(table, how.reward, how.cost)
        rows = RowFilter(table, how.where, how.decimal, how.date_order)
        given = replace(how, reward=None, cost=None) if self._payment else how
        self._layout = Layout(table, given, rows.no_readings, self._payment is not None)
        self._titles = self._layout.titles()
        used = [at for role in _NUMERIC for at in self._layout[role]]
        used += self._payment.columns.values() if self._payment else []
        wanted = rows.wanted(used)
        self._table, self._notes = blanked(table, used, wanted), rows.notes
        self._per_step = not self._layout["next_observation"]
        order, restarts, self._gaps = self._timeline()
        is_as_written = np.array_equal(order, np.arange(len(table)))
        self._order = slice(None) if is_as_written else order  # A slice is no copy.
        self._lines, self._wanted = table.lines[self._order], wanted[self._order]
        self._terminated = self._flags("terminated")
        self._done, self._truncated = self._flags("done"), self._flags("truncated")
        if self._layout["truncated"] and not self._layout["terminated"]:
            self._terminated = self._done & ~self._truncated
        self._ended = self._terminated | self._truncated | self._done
        if self._per_step or not self._ended.any():
            # Where a log marks its ends, its last episode is unfinished unless marked.
            restarts[-1] &= not self._ended.any()
            self._ended |= restarts
        self._restarts = restarts
        if table.left_out:
            self._notes.append(f"Not taken as data: {table.where(table.left_out)}.")

    def log(self) -> Log:
        observations, actions = self._numbers("observation"), self._numbers("action")
        if self._per_step:
            observations = self._sound(observations, actions)
        paid = "cost" if self._layout["cost"] or self._how.cost is not None else "reward"
        rewards = self._computed(self._payment) if self._payment else self._numbers(paid)
        if rewards.shape[1] > 1:
            raise DataError(f"{self._table.source} needs one number as each step's reward.")
        rewards = -rewards[:, 0] if paid == "cost" else rewards[:, 0]
        needed = {"observation": observations, "action": actions}
        if self._per_step:
            acted, successors, rewards = self._link(observations, actions, rewards)
        else:
            successors = needed["next_observation"] = self._successors(observations)
            acted = self._undo_resets(observations, successors, rewards)
        needed[paid] = rewards[:, None]
        acted &= self._wanted
        kept = acted & ~self._blank(needed, acted)
        if not kept.any():
            raise DataError(f"{self._table.source} holds no complete step.")

        successors[np.isnan(successors.sum(axis=1))] = np.nan
        stops = self._ended | self._restarts
        follows = np.isclose(successors[:-1], observations[1:], rtol=1e-5, atol=1e-7).all(axis=1)
        cut = stops | np.append(~(follows & kept[1:]), True)
        self._note_gaps((cut & ~stops & kept)[:-1] & kept[1:])
        # A row that holds only a last observation passes its end on to the row after it.
        opening = np.append(True, stops[:-1])
        rows = slice(None) if kept.all() else kept
        log = Log(
            self._table.source,
            observations[rows],
            actions[rows],
            rewards[rows],
            successors[rows],
            self._terminated[rows],
            self._ended[rows],
            opening[rows],
            cut[rows],
            self._lines[rows],
            self._titles,
            notes=(),
            formula=self._formula(),
        )
        return replace(_completed(self._settle_ends(log)), notes=tuple(self._notes))

    def _timeline(self) -> Timeline:
        """Exports that overlap repeat some rows, dates and all. Each counts once."""
        table, (episodes, times) = self._table, self._episodes_and_times()
        if times is not None and (np.diff(times) <= 0).any():
            is_dated = episodes is None and cells.is_clock(table.columns[self._layout["time"][0]])
            if is_dated and (repeats := cells.repeats(table, times)).any():
                where, rows = table.where(table.lines[repeats]), np.flatnonzero(~repeats)
                self._notes.append(f"Earlier rows are repeated on {where}, and count only once.")
                found = timeline(len(rows), None, times[rows])
                return found._replace(order=rows[found.order])
        return timeline(len(table), episodes, times)

    def _sound(self, observations: Floats, actions: Floats) -> Floats:
        """The readings, without a totaliser, and blank where a sensor has frozen."""
        layout, names = self._layout, self._titles["observation"]
        if layout.is_guessed and len(names) == len(layout["observation"]) > 1:
            kept = ~np.array([tags.is_totaliser(it) for it in observations.T])
            if kept.any() and not kept.all():
                totals = [name for name, is_kept in zip(names, kept, strict=True) if not is_kept]
                self._notes.append(f"{listing(totals)} only ever rises, so it is no reading.")
                layout.keep_readings(kept)
                self._titles["unused"] = [*self._titles.get("unused", []), *totals]
                names[:] = [name for name in names if name not in totals]
                observations = observations[:, kept]
            for name, column in zip(names, observations.T, strict=True):
                if any(tags.echoes(column, action) for action in actions.T):
                    raise DataError(
                        f"{self._table.source}: '{name}' repeats the action on its own row, as a "
                        "valve's position does, so a policy could not see it in time. Choose with "
                        f"--observation from {listing(names, 40)}, and include it only if it "
                        "really was read before the action."
                    )
        for name, column in zip(names, observations.T, strict=True):
            if tags.is_interpolated(column, actions):
                self._notes.append(
                    f"'{name}' runs in straight lines, as if it had been interpolated. That lets "
                    "a row show later values, which a policy will not see. Export raw values."
                )
            if not self._how.keep_outliers and (stuck := tags.frozen(column)).any():
                self._notes.append(
                    f"'{name}' is frozen on {self._table.where(self._lines[stuck])}. Those steps "
                    "were left out; --keep-outliers would keep them."
                )
                column[stuck], self._wanted = np.nan, self._wanted & ~stuck
        return observations

    def _episodes_and_times(self) -> tuple[Floats | None, Floats | None]:
        table, layout, how = self._table, self._layout, self._how
        episodes = cells.labels(table, *layout["episode"]) if layout["episode"] else None
        if not (layout["time"] and (self._per_step or episodes is not None or how.time)):
            return episodes, None
        return episodes, cells.times(table, layout["time"][0], how.decimal, how.date_order)

    def _flags(self, role: str) -> Flags:
        if not self._layout[role]:
            return np.zeros(len(self._lines), bool)
        return cells.flags(self._table, *self._layout[role])[self._order]

    def _numbers(self, role: str) -> Floats:
        values, self._titles[role] = self._screened(role, self._layout[role])
        return values

    def _screened(self, role: str, columns: list[int]) -> tuple[Floats, list[str]]:
        how = self._how
        values, names, statuses = cells.numbers(
            self._table, columns, how.decimal, words=role == "action", skip=how.skip_blanks
        )
        values, statuses = values[self._order], statuses[self._order] & self._wanted
        if statuses.any():
            where = self._table.where(self._lines[statuses])
            self._notes.append(
                f"A status stands for a value on {where}. Those steps were left out."
            )
            self._wanted &= ~statuses
        if not how.keep_outliers:
            for name, column in zip(names, values.T, strict=True):
                self._screen(role, name, column)
        return values, names

    def _computed(self, payment: Payment) -> Floats:
        """A formula's value on each row. Where a row has no neighbour, it stands in for that."""
        columns = sorted(set(payment.columns.values()))
        values, names = self._screened("formula", columns)
        if len(names) != len(columns):
            raise SettingError("A formula needs columns that hold one number in each cell.")
        self._titles[payment.role] = [payment.formula.text]
        if unused := [name for name in self._titles.pop("unused", []) if name not in names]:
            self._titles["unused"] = unused
        breaks = (self._ended | self._restarts | self._gaps)[:-1]
        alone = {-1: np.append(True, breaks), 1: np.append(breaks, True)}

        def numbers(name: str, shift: int) -> Floats:
            own = values[:, columns.index(payment.columns[name])]
            other = np.roll(own, -shift)
            return np.where(alone[shift] | np.isnan(other), own, other) if shift else own

        amounts = payment.formula(numbers)
        if (undefined := ~np.isfinite(amounts) & ~np.isnan(values).any(axis=1)).any():
            raise DataError(
                f"{self._table.source}: {payment.formula.text:.200} has no finite value on "
                f"{self._table.where(self._lines[undefined])}."
            )
        return amounts[:, None]

    def _formula(self) -> RewardFormula | None:
        roles = [self._layout[role] for role in ("observation", "action", "next_observation")]
        is_plain = all(len(self._layout[role]) == len(self._titles[role]) for role in _NUMERIC[:2])
        if self._payment is None or not is_plain or self._how.reward_on_next_row:
            return None
        return self._payment.of_steps(*roles)

    def _screen(self, role: str, name: str, column: Floats) -> None:
        """Refuse a column's outliers, or blank them in place if they may be skipped."""
        is_reward = role in ("reward", "cost")
        endings = self._ended & ~self._truncated & (is_reward or role == "next_observation")
        wild = outliers(column, endings, is_reward=is_reward)
        if not wild.any():
            return
        shown = listing((f"{it:g}" for it in np.unique(column[wild])), 3, quote="")
        problem = (
            f"'{name}' holds {shown}, far from its other values, like a fault code on "
            f"{self._table.where(self._lines[wild])}"
        )
        if not self._how.skip_blanks:
            raise DataError(
                f"{self._table.source}: {problem}. If that stands for a missing value, "
                "--skip-blanks leaves those steps out. If it is real, give --keep-outliers."
            )
        self._notes.append(f"{problem}. It was taken as blank; --keep-outliers would keep it.")
        column[wild] = np.nan

    def _successors(self, observations: Floats) -> Floats:
        if self._how.reward_on_next_row:
            raise SettingError("--reward-on-next-row is for a log with no next observation.")
        successors = self._numbers("next_observation")
        if successors.shape != observations.shape:
            raise DataError(
                f"{self._table.source}: an observation has {observations.shape[1]} numbers and "
                f"the next one has {successors.shape[1]}."
            )
        return successors

    def _undo_resets(self, observations: Floats, successors: Floats, rewards: Floats) -> Flags:
        """Vectorised environments reset themselves, which is no step. Return which rows are steps.

        Some show the new start in place of the last observation. Others add an unpaid row.
        """
        ends, acted = np.flatnonzero(self._ended[:-1]), np.ones(len(rewards), bool)
        if len(ends) and (successors[ends] == observations[ends + 1]).all():
            if not rewards[ends + 1].any() and 2 * np.count_nonzero(rewards) > len(rewards):
                acted[ends + 1], self._restarts[ends + 1] = False, True
                self._notes.append("The row after each end was taken as a reset, and left out.")
            else:
                successors[self._ended] = np.nan
        return acted

    def _link(
        self, observations: Floats, actions: Floats, rewards: Floats
    ) -> tuple[Flags, Floats, Floats]:
        """Join each row to the next. Return which rows are steps, their successors and rewards."""
        last = self._ended | self._restarts
        last[-1] = True
        first, linked = np.roll(last, 1), ~last & ~self._gaps
        successors = np.where(linked[:, None], np.roll(observations, -1, axis=0), np.nan)
        unpaid = np.isnan(rewards) & self._wanted
        # Where cells may be missing, one blank at the top is no sign of late rewards.
        is_sign = unpaid[first].all() and (first.sum() > 1 or not self._how.skip_blanks)
        late = self._how.reward_on_next_row or (is_sign and not unpaid[last].any())
        closing = last & (np.isnan(actions).all(axis=1) | unpaid | late)
        if late:
            rewards, closing = np.roll(rewards, -1), closing | self._gaps
            closing |= ~np.roll(self._wanted, -1)
            self._notes.append("Each reward was credited to the action on the row before it.")
        # A closing row only shows where the step before it led, so its end is that step's.
        for marks in (self._terminated, self._ended):
            marks |= np.roll(marks & closing, -1) & linked
        return ~closing, successors, rewards

    def _blank(self, needed: dict[str, Floats], acted: Flags) -> Flags:
        """The steps with a blank cell. They are an error, unless they may be skipped."""
        holes = {role: np.isnan(values) & acted[:, None] for role, values in needed.items()}
        if "next_observation" in holes:
            holes["next_observation"] &= ~self._ended[:, None]
        blank = np.zeros_like(acted)
        for hole in filter(np.any, holes.values()):
            blank |= hole.any(axis=1)
        if blank.any():
            names = [
                self._titles[role][at]
                for role, hole in holes.items()
                for at in np.flatnonzero(hole.any(axis=0))
            ]
            where = self._table.where(self._lines[blank])
            problem = f"{listing(names)} is blank or not finite on {where}"
            if not self._how.skip_blanks:
                remedy = (
                    ", or leave those steps out with --skip-blanks"
                    if blank.sum() <= _MOSTLY_FILLED * acted.sum()
                    else ": with 0 where nothing was paid, or with the value above where a logger "
                    "wrote only changes"
                )
                raise DataError(f"{self._table.source}: {problem}. Fill the cells in{remedy}.")
            self._notes.append(f"{problem}. Those steps were left out.")
        return blank

    def _note_gaps(self, gaps: Flags) -> None:
        if gaps.any():
            where = self._table.where(self._lines[:-1][gaps])
            self._notes.append(f"There is a gap after {where}. No step was drawn across one.")

    def _settle_ends(self, log: Log) -> Log:
        layout, how = self._layout, self._how
        is_stated = layout["truncated"] or (layout["terminated"] and layout["done"])
        if is_stated or (how.terminated and not how.time_limit) or not log.ended.any():
            return log
        if layout["terminated"]:  # Older logs mark a time limit in this way too.
            terminated = log.terminated & ~at_time_limit(log, how.time_limit)
            if np.array_equal(terminated, log.terminated):
                return log
        else:
            done = self._titles["done"][0] if layout["done"] else None
            terminated = terminations(log, done, how.time_limit)
        self._notes.append(
            f"The log does not say why episodes end, so {terminated.sum():,} were taken to "
            f"terminate and {(log.ended & ~terminated).sum():,} to be cut off, as by a time limit."
        )
        return replace(log, terminated=terminated)


def _completed(log: Log) -> Log:
    """A termination must be learned even if its last observation is not logged, so guess that."""
    unseen, seen = log.terminated & ~log.usable, log.usable
    if not unseen.any():
        return log
    successors = log.successors.copy()
    successors[unseen] = log.observations[unseen]
    if seen.any() and (log.observations % 1 != 0).any():
        causes = np.column_stack([log.observations, log.actions])
        causes = (causes - causes.mean(axis=0)) / (causes.std(axis=0) + 1e-30)
        causes = np.column_stack([causes, np.ones(len(log))])
        effects = Ridge(causes[seen], 1e-9).fit((successors - log.observations)[seen])
        successors[unseen] += causes[unseen] @ effects
    return replace(log, successors=successors)
