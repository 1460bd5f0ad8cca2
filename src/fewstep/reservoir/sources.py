"""Where a study's series come from: a file or a pandas object, and how to read it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fewstep.core.settings import one_of
from fewstep.reservoir.records.options import Options
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.settings import Settings, as_given, setting, text


class Source(Settings):
    """A series in a file or a pandas object, with the options of ``read_inflow``."""

    takes_others = True

    file: Any = setting(as_given, None)
    unit: str | None = setting(text, None)

    def check(self) -> None:
        for key in self.others:
            one_of("setting", key, ["file", "unit", "from", *Options.__annotations__])

    @property
    def options(self) -> Any:
        given = {key: value for key, value in self.others.items() if value is not None}
        return {"start" if key == "from" else key: str(value) for key, value in given.items()}


class Forecasts(Source):
    """Past values of a forecast or a predictor, each dated on the day that it became known."""

    members: tuple[str, ...] | str = setting(
        lambda given: given if given == "all" else tuple(map(str, pd.Series(given))), ()
    )
    """The columns of an ensemble, or "all"."""


def or_series(parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return ``parse``, extended to a series in a file or a pandas object."""

    def either(given: Any) -> Any:
        if isinstance(given, Path) or (isinstance(given, pd.Series) and len(given) > SEASONS):
            return Source(file=given)
        names_one = isinstance(given, Mapping) and given.keys() & {"file", "column", "sheet"}
        return Source.of(given) if names_one or isinstance(given, Source) else parse(given)

    return either
