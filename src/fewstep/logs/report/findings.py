"""What a fit keeps for its report, so that later training does not change the report."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.logs.estimate import Evidence
from fewstep.training.export.contents import contents_of
from fewstep.training.export.runtime import Policy
from fewstep.training.loop.session import Session

_POINTS, _STATES, MOST_PANELS = 60, 500, 6


class Findings(NamedTuple):
    evidence: Evidence
    is_table: bool
    slices: list[tuple[Floats, Floats]]
    """For each of the first readings, its values and the policy's actions, with the others held at
    their medians. A table has one slice, over the numbers of the logged states."""


def findings_of(session: Session, evidence: Evidence) -> Findings:
    policy = Policy(*contents_of(session))
    is_table, history = policy.about["features"] == "table", policy.history
    readings, slices = evidence.logged_steps[:, : -len(policy.about["action_levels"])], []
    for at, own in enumerate(readings.T[:MOST_PANELS]):
        values = (
            np.unique(own)[:_STATES] if is_table else np.linspace(own.min(), own.max(), _POINTS)
        )
        points = np.tile(np.median(readings, axis=0), (len(values), 1))
        points[:, at] = values
        points = np.hstack([points, history.first(points)]) if history else points
        states = values.astype(int) if is_table else points
        slices.append((values, np.array([policy.choose(it, None) for it in states])))
    return Findings(evidence, is_table, slices)
