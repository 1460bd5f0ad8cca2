"""From a table to a log: one row per transition, or one row per time step."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike
from fewstep.core.log import Log
from fewstep.logs.endings import at_time_limit, completed, terminations
from fewstep.logs.rows import Reading, Rows
from fewstep.logs.values import Values
from fewstep.tables.reading import read_table
from fewstep.tables.table import listing

_MOSTLY_FILLED = 0.2  # Past this share of a column, a blank probably has a meaning.


def read_log(source: PathLike | pd.DataFrame, how: Reading) -> Log:
    return _Linker(Rows(read_table(source, "The log", sheet=how.sheet), how)).log()


def _kept(rows: Any, kept: Flags) -> Any:
    """A column at a time is several times quicker than ``rows[kept]``."""
    return rows[kept] if rows.ndim == 1 else np.array([it[kept] for it in rows.T]).T


class _Linker:
    def __init__(self, rows: Rows) -> None:
        self._rows, self._values = rows, Values(rows)
        self._table, self._how = rows.table, rows.how
        self._notes, self._titles = rows.notes, rows.titles

    def log(self) -> Log:
        observations, actions = self._values.numbers("observation"), self._values.numbers("action")
        if self._rows.per_step:
            observations = self._values.sound(observations, actions)
        paid = "cost" if self._rows.layout["cost"] or self._how.cost is not None else "reward"
        payment = self._rows.payment
        rewards = self._values.computed(payment) if payment else self._values.numbers(paid)
        if rewards.shape[1] > 1:
            raise DataError(f"{self._table.source} needs one number as each step's reward.")
        rewards = -rewards[:, 0] if paid == "cost" else rewards[:, 0]
        needed = {"observation": observations, "action": actions}
        if self._rows.per_step:
            acted, successors, rewards = self._link(observations, actions, rewards)
        else:
            successors = needed["next_observation"] = self._successors(observations)
            acted = self._undo_resets(observations, successors, rewards)
        needed[paid] = rewards[:, None]
        acted &= self._rows.wanted
        kept = acted & ~self._blank(needed, acted)
        if not kept.any():
            raise DataError(f"{self._table.source} holds no complete step.")

        stops, unknown = self._rows.ended | self._rows.restarts, np.isnan(successors).any(axis=1)
        successors[unknown], follows = np.nan, ~unknown[:-1]
        if not self._rows.per_step:
            follows = np.isclose(successors[:-1], observations[1:], 1e-5, 1e-7).all(axis=1)
        cut = stops | np.append(~(follows & kept[1:]), True)
        self._note_gaps((cut & ~stops & kept)[:-1] & kept[1:])
        # A row that holds only a last observation passes its end on to the row after it.
        opening = np.append(True, stops[:-1])
        ends = self._rows.terminated, self._rows.ended, opening, cut
        steps: Any = observations, actions, rewards, successors, *ends, self._rows.lines
        if not kept.all():
            steps = [_kept(it, kept) for it in steps]
        fields: Any = self._table.source, *steps, self._titles, (), self._values.formula()
        log = Log(*fields)
        return replace(completed(self._settle_ends(log)), notes=tuple(self._notes))

    def _successors(self, observations: Floats) -> Floats:
        if self._how.reward_on_next_row:
            raise SettingError("--reward-on-next-row is for a log with no next observation.")
        successors = self._values.numbers("next_observation")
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
        ends, acted = np.flatnonzero(self._rows.ended[:-1]), np.ones(len(rewards), bool)
        if len(ends) and (successors[ends] == observations[ends + 1]).all():
            if not rewards[ends + 1].any() and 2 * np.count_nonzero(rewards) > len(rewards):
                acted[ends + 1], self._rows.restarts[ends + 1] = False, True
                self._notes.append("The row after each end was taken as a reset, and left out.")
            else:
                successors[self._rows.ended] = np.nan
        return acted

    def _link(
        self, observations: Floats, actions: Floats, rewards: Floats
    ) -> tuple[Flags, Floats, Floats]:
        """Join each row to the next. Return which rows are steps, their successors and rewards."""
        last = self._rows.ended | self._rows.restarts
        last[-1] = True
        first, linked = np.roll(last, 1), ~last & ~self._rows.gaps
        successors = np.roll(observations, -1, axis=0)
        successors[~linked] = np.nan
        unpaid = np.isnan(rewards) & self._rows.wanted
        # Where cells may be missing, one blank at the top is no sign of late rewards.
        is_sign = unpaid[first].all() and (first.sum() > 1 or not self._how.skip_blanks)
        late = self._how.reward_on_next_row or (is_sign and not unpaid[last].any())
        closing = last & (np.isnan(actions).all(axis=1) | unpaid | late)
        if late:
            rewards, closing = np.roll(rewards, -1), closing | self._rows.gaps
            closing |= ~np.roll(self._rows.wanted, -1)
            self._notes.append("Each reward was credited to the action on the row before it.")
        # A closing row only shows where the step before it led, so its end is that step's.
        for marks in (self._rows.terminated, self._rows.ended):
            marks |= np.roll(marks & closing, -1) & linked
        return ~closing, successors, rewards

    def _blank(self, needed: dict[str, Floats], acted: Flags) -> Flags:
        """The steps with a blank cell. They are an error, unless they may be skipped."""
        holes = {role: np.isnan(values) & acted[:, None] for role, values in needed.items()}
        if "next_observation" in holes:
            holes["next_observation"] &= ~self._rows.ended[:, None]
        blank = np.zeros_like(acted)
        for hole in filter(np.any, holes.values()):
            blank |= hole.any(axis=1)
        if blank.any():
            names = [
                self._titles[role][at]
                for role, hole in holes.items()
                for at in np.flatnonzero(hole.any(axis=0))
            ]
            where = self._table.where(self._rows.lines[blank])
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
            where = self._table.where(self._rows.lines[:-1][gaps])
            self._notes.append(f"There is a gap after {where}. No step was drawn across one.")

    def _settle_ends(self, log: Log) -> Log:
        layout, how = self._rows.layout, self._how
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
