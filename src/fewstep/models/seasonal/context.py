"""What the past says about the next disturbance, and the grid on which a policy tabulates it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints

WIDEST_SCORE = 2.5


def running_average(disturbances: Floats, memory: float, start: float) -> Floats:
    """Return u after each disturbance, where u <- u + (q - u) / memory.

    >>> running_average(np.array([4.0, 0.0]), memory=2, start=0)
    array([2., 1.])
    """
    averages, average = np.empty(len(disturbances)), start
    for step, disturbance in enumerate(disturbances.tolist()):
        averages[step] = average = average + (disturbance - average) / memory
    return averages


def node_scores(nodes: Floats, seasons: Ints, values: Floats) -> Floats:
    """Return where ``values`` lie among their seasons' rows of ``nodes``, as normal scores."""
    scores, found = np.linspace(-WIDEST_SCORE, WIDEST_SCORE, nodes.shape[1]), np.empty(len(values))
    for season in np.unique(seasons):
        found[seasons == season] = np.interp(values[seasons == season], nodes[season], scores)
    return found


def on_nodes(nodes: Floats, seasons: Ints, scores: Floats) -> Floats:
    """The inverse of ``node_scores``."""
    places, found = np.linspace(-WIDEST_SCORE, WIDEST_SCORE, nodes.shape[1]), np.empty(len(scores))
    for season in np.unique(seasons):
        found[seasons == season] = np.interp(scores[seasons == season], places, nodes[season])
    return found


class Contexts(NamedTuple):
    """What is known at each of several steps."""

    season: Ints
    latest: Floats
    """The step's own q if that is observed, or else the one before."""
    average: Floats
    """The u before the step."""


@dataclass(frozen=True)
class ContextGrid:
    """The contexts at which a policy is tabulated. Row m describes the end of season m."""

    levels: Floats
    """Values of q, by season."""
    averages: Floats
    """Values of u, by season."""
    usual_averages: Floats
    """The u that usually goes with each of ``levels``."""
    memory: float

    def usual_average(self, season: int, disturbance: float) -> float:
        """Return the usual u at the end of ``season``, for when only its q is known."""
        return float(np.interp(disturbance, self.levels[season], self.usual_averages[season]))

    def axes(self, season: int, observed: bool) -> tuple[Floats, Floats]:
        """Return the nodes of the average and of the latest known q, as ``season`` starts."""
        return self.averages[season - 1], self.levels[season if observed else season - 1]

    def a_season_on(self, known: Contexts) -> Contexts:
        """Return the contexts a season later that are as wet for their season, q being unseen."""
        following = (known.season + 1) % len(self.levels)
        latest, average = (
            on_nodes(nodes, known.season, node_scores(nodes, known.season - 1, values))
            for nodes, values in ((self.levels, known.latest), (self.averages, known.average))
        )
        return Contexts(following, latest, average)

    def after(self, record: Floats, first_season: int) -> float:
        """Return u at the end of a record."""
        return float(self.along(np.append(record, np.nan), first_season, False).average[-1])

    def along(self, record: Floats, first_season: int, observed: bool) -> Contexts:
        """Return what is known at each step of a record, but for its first step."""
        first = self.usual_average(first_season, record[0])
        average = np.append(first, running_average(record[1:-1], self.memory, first))
        season = (first_season + np.arange(1, len(record))) % len(self.levels)
        return Contexts(season, record[1:] if observed else record[:-1], average)
