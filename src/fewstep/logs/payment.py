"""A reward or a cost that is given as a formula, in place of a column."""

import re
from typing import NamedTuple

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.log import RewardFormula
from fewstep.logs.formulas import Formula
from fewstep.tables.table import Table


class Payment(NamedTuple):
    role: str
    formula: Formula
    columns: dict[str, int]

    def of_steps(
        self, observed: list[int], acted: list[int], successors: list[int]
    ) -> RewardFormula | None:
        """The reward of any step, unless the formula reads what these columns do not hold."""
        signals = observed + acted
        places = {
            (at, shift): (1 + shift, signals.index(at)) for at in signals for shift in (-1, 0)
        }
        places |= {(at, 1): (2, place) for place, at in enumerate(observed)}
        places |= {(at, 0): (2, place) for place, at in enumerate(successors)}
        if any((self.columns[name], shift) not in places for name, shift in self.formula.uses):
            return None

        def rewards(*rows: Floats) -> Floats:
            def numbers(name: str, shift: int) -> Floats:
                when, place = places[self.columns[name], shift]
                return rows[when][..., place]

            return self.formula(numbers) * (-1 if self.role == "cost" else 1)

        return rewards


def payment_in(table: Table, reward: object, cost: object) -> Payment | None:
    """None if a column is named, or nothing. Punctuation is free in a name, but -x is not x."""
    role, text = ("reward", reward) if cost is None else ("cost", cost)
    if not isinstance(text, str) or text in table.names or re.fullmatch(r"[\w .#]*", text):
        return None
    try:
        formula = Formula(role, text)
        columns = {name: table.column(name) for name, _ in formula.uses}
    except SettingError:
        is_name = table.find(text) and not re.search(r"[`+^]|\*\*|^\s*[-(]", text)
        if is_name or re.fullmatch(r"\*?[\w .]+\*?", text):
            return None
        raise
    if not columns:
        raise SettingError(f"The formula for --{role} names no column.")
    return Payment(role, formula, columns)
