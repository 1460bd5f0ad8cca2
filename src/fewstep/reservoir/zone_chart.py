"""Drought stages as shaded zones, in a report or under a fan chart."""

from collections.abc import Iterable

from matplotlib.axes import Axes

from fewstep.core.arrays import Ints
from fewstep.reservoir.stages import Stages

_ZONE_COLOURS = ("#fde9a9", "#f8b26b", "#e06c4f", "#b5413a")


def zones(axes: Axes, stages: Stages, months: Ints, labels: Iterable[str]) -> None:
    """Shade each stage's zone through ``months``, which lie at 0, 1 and so on."""
    for stage, text in enumerate(labels):
        colour = _ZONE_COLOURS[min(stage, len(_ZONE_COLOURS) - 1)]
        axes.stairs(stages.triggers[months, stage], fill=True, color=colour, label=text)
