"""A log's rows: which of them count, their order in time, and where episodes end."""

from dataclasses import dataclass, replace

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import SettingError
from fewstep.core.settings import one_of, whole
from fewstep.logs import cells
from fewstep.logs.columns import Columns, Layout
from fewstep.logs.filters import RowFilter, blanked
from fewstep.logs.payment import payment_in
from fewstep.logs.timeline import Timeline, timeline
from fewstep.tables.dates import ORDERS
from fewstep.tables.table import Table

NUMERIC = ("observation", "action", "next_observation", "reward", "cost")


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


class Rows:
    """Its flags are in time order. Reading the values may strike more rows off ``wanted``."""

    def __init__(self, table: Table, how: Reading) -> None:
        self.table, self.how, self.notes = table, how, list[str]()
        self.payment = payment_in(table, how.reward, how.cost)
        chosen = RowFilter(table, how.where, how.decimal, how.date_order)
        given = replace(how, reward=None, cost=None) if self.payment else how
        self.layout = Layout(table, given, chosen.no_readings, self.payment is not None)
        self.titles = self.layout.titles()
        used = [at for role in NUMERIC for at in self.layout[role]]
        used += self.payment.columns.values() if self.payment else []
        wanted = chosen.wanted(used)
        self.table, self.notes = blanked(table, used, wanted), chosen.notes
        self.per_step = not self.layout["next_observation"]
        self.order, restarts, self.gaps = self._timeline()
        self.lines, self.wanted = table.lines[self.order], wanted[self.order]
        self.terminated = self._flags("terminated")
        self.done, self.truncated = self._flags("done"), self._flags("truncated")
        if self.layout["truncated"] and not self.layout["terminated"]:
            self.terminated = self.done & ~self.truncated
        self.ended = self.terminated | self.truncated | self.done
        if self.per_step or not self.ended.any():
            # Where a log marks its ends, its last episode is unfinished unless marked.
            restarts[-1] &= not self.ended.any()
            self.ended |= restarts
        self.restarts = restarts
        if table.left_out:
            self.notes.append(f"Not taken as data: {table.where(table.left_out)}.")

    def _timeline(self) -> Timeline:
        """Exports that overlap repeat some rows, dates and all. Each counts once."""
        table, (episodes, times) = self.table, self._episodes_and_times()
        if times is not None and (times[1:] <= times[:-1]).any():
            is_dated = episodes is None and cells.is_clock(table.columns[self.layout["time"][0]])
            if is_dated and (repeats := cells.repeats(table, times)).any():
                where, rows = table.where(table.lines[repeats]), np.flatnonzero(~repeats)
                self.notes.append(f"Earlier rows are repeated on {where}, and count only once.")
                found = timeline(len(rows), None, times[rows])
                return found._replace(order=rows[found.order])
        return timeline(len(table), episodes, times)

    def _episodes_and_times(self) -> tuple[Floats | None, Floats | None]:
        table, layout, how = self.table, self.layout, self.how
        episodes = cells.labels(table, *layout["episode"]) if layout["episode"] else None
        if not (layout["time"] and (self.per_step or episodes is not None or how.time)):
            return episodes, None
        return episodes, cells.times(table, layout["time"][0], how.decimal, how.date_order)

    def _flags(self, role: str) -> Flags:
        if not self.layout[role]:
            return np.zeros(len(self.lines), bool)
        return cells.flags(self.table, *self.layout[role])[self.order]
