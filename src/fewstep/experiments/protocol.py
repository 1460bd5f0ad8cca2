"""How long a run trains, when it is scored, and by what."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewstep.core.errors import SettingError
from fewstep.core.settings import number, one_of, whole
from fewstep.experiments.fingerprints import describe

METRICS = {
    "return": "test return",
    "survival": "steps survived in tests",
    "training_return": "training return",
    "training_survival": "steps survived in training",
}
"""What a run can be scored by. More is better in each, so survival suits tasks like balancing."""
MEASURES = {
    "final": "final score",
    "average": "score over all checkpoints",
    "steps_to_threshold": "steps to the threshold",
}
COLUMNS = (
    "steps",
    "episodes",
    "return",
    "length",
    "discounted_return",
    "training_return",
    "training_length",
)
"""What is recorded at each checkpoint."""

_MOST_CHECKPOINTS = 1_000


@dataclass(frozen=True)
class Protocol:
    """A study sets these for all its environments, and each environment may set its own."""

    steps: int | None = None
    episodes: int | None = None
    checkpoints: int | Sequence[int] = 10
    spacing: str = "even"
    test_episodes: int = 10
    test_steps: int | None = None
    metric: str = "return"
    threshold: float | None = None
    stop_at_threshold: bool = False
    failure_score: float | None = None
    rank_by: str = "final"
    score_range: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.episodes is None):
            raise SettingError("Give either steps or episodes, to say how long a run trains.")
        one_of("spacing", self.spacing, ("even", "log"))
        one_of("metric", self.metric, METRICS)
        one_of("rank_by", self.rank_by, MEASURES)
        least = 0 if self.metric.startswith("training") else 1
        whole("test_episodes", self.test_episodes, least=least, most=10**6)
        if self.test_steps is not None:
            whole("test_steps", self.test_steps)
        for name in ("threshold", "failure_score"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name))
        if not isinstance(self.stop_at_threshold, bool):
            raise SettingError(
                f"stop_at_threshold is true or false, not {self.stop_at_threshold!r}."
            )
        if self.threshold is None and (self.stop_at_threshold or self.rank_by.startswith("steps")):
            raise SettingError("Stopping at a threshold, or ranking by it, needs a threshold.")
        if (ends := self.score_range) is not None:
            if not (isinstance(ends, list | tuple) and len(ends) == 2):
                raise SettingError(f"score_range is [poor score, good score], not {ends!r:.60}.")
            low = number("score_range's poor score", ends[0])
            number("score_range's good score", ends[1], above=low)
        _ = self.marks

    @property
    def unit(self) -> str:
        return "episodes" if self.steps is None else "steps"

    @property
    def column(self) -> str:
        """The one of ``COLUMNS`` that holds the metric."""
        return self.metric.replace("survival", "length")

    @cached_property
    def marks(self) -> tuple[int, ...]:
        """The steps or episodes at which a run is scored, from none to the whole budget.

        >>> Protocol(steps=1000, checkpoints=4).marks
        (0, 250, 500, 750, 1000)
        >>> Protocol(steps=1000, checkpoints=3, spacing="log").marks
        (0, 10, 100, 1000)
        """
        budget = whole(self.unit, getattr(self, self.unit), most=10**15)
        if isinstance(self.checkpoints, list | tuple | range):
            whole("the number of checkpoints", len(self.checkpoints), most=_MOST_CHECKPOINTS)
            listed = (whole("a checkpoint", m, least=0, most=budget) for m in self.checkpoints)
            return tuple(sorted({0, *listed, budget}))
        count = whole("checkpoints", self.checkpoints, most=_MOST_CHECKPOINTS)
        shares = np.arange(1, count + 1) / count
        marks = budget * shares if self.spacing == "even" else budget**shares
        return tuple(sorted({0, *map(round, marks.tolist()), budget}))

    @property
    def procedure(self) -> tuple[Any, ...]:
        """All that changes what a run records. The rest only changes how the record is read."""
        stop = (self.metric, self.threshold) if self.stop_at_threshold else None
        return self.unit, self.marks, self.test_episodes, self.test_steps, stop

    def as_data(self) -> dict[str, Any]:
        return dict(describe(dataclasses.asdict(self)), checkpoints=self.marks)


PROTOCOL_KEYS = tuple(field.name for field in dataclasses.fields(Protocol))


def protocol_from(shared: Mapping[str, Any], own: Mapping[str, Any]) -> Protocol:
    """An environment's ``own`` budget replaces the study's, in whichever unit."""
    if own.keys() & {"steps", "episodes"}:
        shared = {key: value for key, value in shared.items() if key not in ("steps", "episodes")}
    return Protocol(**{**shared, **own})
