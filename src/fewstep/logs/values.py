"""The numbers in a log's columns, less statuses, fault codes and tags that would mislead."""

import itertools

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.core.log import RewardFormula
from fewstep.logs import cells, tags
from fewstep.logs.outliers import outliers
from fewstep.logs.payment import Payment
from fewstep.logs.rows import NUMERIC, Rows
from fewstep.tables.table import listing


class Values:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._table, self._how = rows.table, rows.how
        self._notes, self._titles = rows.notes, rows.titles

    def numbers(self, role: str) -> Floats:
        values, self._titles[role] = self._screened(role, self._rows.layout[role])
        return values

    def _screened(self, role: str, columns: list[int]) -> tuple[Floats, list[str]]:
        how = self._how
        values, names, statuses = cells.numbers(
            self._table, columns, how.decimal, words=role == "action", skip=how.skip_blanks
        )
        values, statuses = values[self._rows.order], statuses[self._rows.order] & self._rows.wanted
        if statuses.any():
            where = self._table.where(self._rows.lines[statuses])
            self._notes.append(
                f"A status stands for a value on {where}. Those steps were left out."
            )
            self._rows.wanted &= ~statuses
        if not how.keep_outliers:
            for name, column in zip(names, values.T, strict=True):
                self._screen(role, name, column)
        return values, names

    def computed(self, payment: Payment) -> Floats:
        """A formula's value on each row. Where a row has no neighbour, it stands in for that."""
        columns = sorted(set(payment.columns.values()))
        values, names = self._screened("formula", columns)
        if len(names) != len(columns):
            raise SettingError("A formula needs columns that hold one number in each cell.")
        self._titles[payment.role] = [payment.formula.text]
        if unused := [name for name in self._titles.pop("unused", []) if name not in names]:
            self._titles["unused"] = unused
        breaks = (self._rows.ended | self._rows.restarts | self._rows.gaps)[:-1]
        alone = {-1: np.append(True, breaks), 1: np.append(breaks, True)}

        def numbers(name: str, shift: int) -> Floats:
            own = values[:, columns.index(payment.columns[name])]
            other = np.roll(own, -shift)
            return np.where(alone[shift] | np.isnan(other), own, other) if shift else own

        amounts = payment.formula(numbers)
        if (undefined := ~np.isfinite(amounts) & ~np.isnan(values).any(axis=1)).any():
            raise DataError(
                f"{self._table.source}: {payment.formula.text:.200} has no finite value on "
                f"{self._table.where(self._rows.lines[undefined])}."
            )
        return amounts[:, None]

    def formula(self) -> RewardFormula | None:
        roles = [self._rows.layout[role] for role in ("observation", "action", "next_observation")]
        is_plain = all(
            len(self._rows.layout[role]) == len(self._titles[role]) for role in NUMERIC[:2]
        )
        if self._rows.payment is None or not is_plain or self._how.reward_on_next_row:
            return None
        return self._rows.payment.of_steps(*roles)

    def _screen(self, role: str, name: str, column: Floats) -> None:
        """Refuse a column's outliers, or blank them in place if they may be skipped."""
        is_reward = role in ("reward", "cost")
        endings = self._rows.ended & ~self._rows.truncated
        if not (is_reward or role == "next_observation"):
            endings[:] = False
        wild = outliers(column, endings, is_reward=is_reward)
        if not wild.any():
            return
        shown = listing((f"{it:g}" for it in np.unique(column[wild])), 3, quote="")
        problem = (
            f"'{name}' holds {shown}, far from its other values, like a fault code on "
            f"{self._table.where(self._rows.lines[wild])}"
        )
        if not self._how.skip_blanks:
            raise DataError(
                f"{self._table.source}: {problem}. If that stands for a missing value, "
                "--skip-blanks leaves those steps out. If it is real, give --keep-outliers."
            )
        self._notes.append(f"{problem}. It was taken as blank; --keep-outliers would keep it.")
        column[wild] = np.nan

    def sound(self, observations: Floats, actions: Floats) -> Floats:
        """The readings, without a totaliser, and blank where a sensor has frozen."""
        layout, names = self._rows.layout, self._titles["observation"]
        if layout.is_guessed and len(names) == len(layout["observation"]) > 1:
            kept = ~np.array([tags.is_totaliser(it) for it in observations.T])
            if kept.any() and not kept.all():
                totals = [name for name, is_kept in zip(names, kept, strict=True) if not is_kept]
                self._notes.append(f"{listing(totals)} only ever rises, so it is no reading.")
                layout.keep_readings(kept)
                self._titles["unused"] = [*self._titles.get("unused", []), *totals]
                names[:] = [name for name in names if name not in totals]
                observations = observations[:, kept]
            for action in actions.T:
                for name in itertools.compress(names, tags.echoing(observations, action)):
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
                where = self._table.where(self._rows.lines[stuck])
                self._notes.append(
                    f"'{name}' is frozen on {where}. Those steps were left out; --keep-outliers "
                    "would keep them."
                )
                column[stuck], self._rows.wanted = np.nan, self._rows.wanted & ~stuck
        return observations
