"""What an exported policy needs of a run: the name of a formula, and its arrays."""

from typing import Any

import numpy as np

from fewstep.agents.loop.learner import LoopLearner
from fewstep.core.admissible import Ruled
from fewstep.core.formula import Formula, formula_of
from fewstep.core.supervision import Supervision
from fewstep.core.task import Countable
from fewstep.training.bridge.origin import Origin
from fewstep.training.bridge.spaces import describe
from fewstep.training.evaluation.policy import action_ranks
from fewstep.training.loop.session import Session


def contents_of(session: Session) -> tuple[dict[str, Any], Formula]:
    """The policy's description as plain data, and its arrays."""
    discrete = isinstance(session.task.observations, Countable)
    arrays = _table(session) if discrete else formula_of(session.trainee.learner)
    features = arrays.pop("features")
    description = {
        "agent": session.agent.name,
        "features": features,
        "observation_space": describe(session.observations.space),
        "action_space": describe(session.actions.space),
        "action_levels": [line.tolist() for line in session.task.action_space.lines],
        "needs_mask": isinstance(session.masks.admissible, Ruled) and not discrete,
    }
    if features == "placed":
        reach = 1 / np.where(arrays["stretch"] > 0, arrays["stretch"], np.inf)
        description["seen_range"] = [(arrays["middle"] + side * reach).tolist() for side in (-1, 1)]
    if features == "network":
        space, ends = session.task.action_space, (arrays["state_low"], arrays["state_high"])
        description["action_bounds"] = [space.low.tolist(), space.high.tolist()]
        description["seen_range"] = [
            (arrays["origin"] + arrays["unit"] * end).tolist() for end in ends
        ]
    if session.supervision is not None:
        description |= _supervised(session, session.supervision, description)
    if session.origin is not None:
        if session.origin.seen and not session.steps:
            description["seen_range"] = session.origin.seen
        description |= _from_the_log(session.origin, description)
    return description, {"forbidden": session.masks.remembered} | arrays


def _supervised(
    session: Session, rules: Supervision, description: dict[str, Any]
) -> dict[str, Any]:
    learner: object = session.trainee.learner
    guard, history = rules.guard(session.task.action_space), rules.history
    about = session.asked.to_data(rules)
    about = {
        "limits": {str(at): ends for at, ends in about["limits"]},
        "max_move": about["max_move"],
    }
    if isinstance(learner, LoopLearner):
        guard, history = learner.guard, history and learner.history
        about["seen_range"] = guard.known
        about["action_bounds"], about["action_levels"] = guard.bounds, []
    elif "seen_range" in description:
        about["seen_range"] = [ends[: len(guard.band)] for ends in description["seen_range"]]
    if history is not None:
        about["history"] = history._asdict()
    return about | {"guard": guard._asdict()}


def _from_the_log(origin: Origin, description: dict[str, Any]) -> dict[str, Any]:
    about: dict[str, Any] = {
        "observation_columns": origin.observation,
        "action_columns": origin.action,
        "limits": origin.limits,
    }
    if origin.history is not None:  # Whoever calls the controller gives only the readings.
        about["history"] = origin.history._asdict()
        about["observation_space"] = describe(origin.readings)
        about["seen_range"] = [
            ends[: len(origin.observation)] for ends in description["seen_range"]
        ]
    return about


def _table(session: Session) -> Formula:
    """Only the order of a state's actions matters, and ranks take far less room than scores."""
    low, high, _ = session.observations.bounds
    ranks = action_ranks(session).astype(np.min_scalar_type(session.task.actions))
    arrays: Formula = {"weights": ranks, "first": low, "counts": (high - low + 1).astype(np.int64)}
    if isinstance(session.masks.admissible, Ruled):
        arrays["forbidden"] = np.array(
            [session.masks.forbidden(it, None) for it in range(len(ranks))]
        )
    return arrays | {"features": "table"}
