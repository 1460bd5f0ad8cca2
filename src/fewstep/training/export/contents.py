"""What an exported policy needs of a run: the name of a formula, and its arrays."""

from typing import Any

import numpy as np

from fewstep.agents.batch.learner import BatchLearner
from fewstep.core.admissible import Ruled
from fewstep.core.errors import SettingError
from fewstep.core.task import Countable
from fewstep.features import Fourier, RadialBasis, Tiles
from fewstep.training.bridge.spaces import describe
from fewstep.training.evaluation.policy import action_ranks
from fewstep.training.loop.session import Session

Arrays = dict[str, Any]

USER_CODE = (
    "With continuous observations, only the built-in agents and feature maps can be exported: a "
    "part that you wrote is code."
)


def contents_of(session: Session) -> tuple[dict[str, Any], Arrays]:
    """The policy's description as plain data, and its arrays."""
    discrete = isinstance(session.task.observations, Countable)
    try:
        features, arrays = _table(session) if discrete else _formula(session)
    except AttributeError as error:
        raise SettingError(USER_CODE) from error
    description = {
        "agent": session.agent.name,
        "features": features,
        "observation_space": describe(session.observations.space),
        "action_space": describe(session.actions.space),
        "action_levels": [line.tolist() for line in session.actions.levels],
        "needs_mask": isinstance(session.masks.admissible, Ruled) and not discrete,
    }
    if features == "placed":
        reach = 1 / np.where(arrays["stretch"] > 0, arrays["stretch"], np.inf)
        description["seen_range"] = [(arrays["middle"] + side * reach).tolist() for side in (-1, 1)]
    if session.origin is not None:
        description["observation_columns"] = session.origin.observation
        description["action_columns"] = session.origin.action
    return description, {"forbidden": session.masks.remembered} | arrays


def _table(session: Session) -> tuple[str, Arrays]:
    """Only the order of a state's actions matters, and ranks take far less room than scores."""
    low, high, _ = session.observations.bounds
    ranks = action_ranks(session).astype(np.min_scalar_type(session.task.actions))
    arrays: Arrays = {"weights": ranks, "first": low, "counts": (high - low + 1).astype(np.int64)}
    if isinstance(session.masks.admissible, Ruled):
        arrays["forbidden"] = [session.masks.forbidden(state, None) for state in range(len(ranks))]
    return "table", arrays


def _formula(session: Session) -> tuple[str, Arrays]:
    learner: Any = session.trainee.learner
    if isinstance(learner, BatchLearner):
        basis, weights = learner.champion.basis, learner.champion.weights[:, 1:]
        arrays = _fields(basis, "metric", "centres", "sharpness")
        arrays |= _fields(basis.frame, "middle", "stretch")
        return "placed", arrays | {"weights": weights, "spread": learner.spread}

    encoder, shape = learner.features, (learner.features.size, session.task.actions)
    weights = learner.actor.theta if hasattr(learner, "actor") else learner.weights
    # An actor keeps its weights action by action. A fixed policy has none, and scores all alike.
    order = "F" if hasattr(learner, "actor") else "C"
    arrays = {"weights": weights.reshape(shape, order=order) if weights.size else np.zeros(shape)}
    if hasattr(encoder.scaler, "adopted"):
        arrays |= _fields(encoder.scaler, "low", "stretch")
        arrays["mean"], arrays["variance"] = encoder.scaler.adopted
    match getattr(session.agent, "features", None):
        case Tiles():
            arrays["offsets"] = np.arange(encoder.active) * encoder.per_tiling
            return "tiles", arrays | _fields(encoder, "tiles", "shifts", "strides")
        case Fourier():
            return "fourier", arrays | _fields(encoder.basis, "waves")
        case RadialBasis():
            return "radial", arrays | _fields(encoder.basis, "grid", "sharpness")
    raise SettingError(USER_CODE)


def _fields(part: Any, *names: str) -> Arrays:
    return {name: getattr(part, name) for name in names}
