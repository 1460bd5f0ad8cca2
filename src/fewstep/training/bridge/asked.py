"""The options of a run on a plant, and what they come to for a pair of spaces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from fewstep.agents import Agent, Auto
from fewstep.agents.loop.learner import loop_history
from fewstep.core.errors import SettingError
from fewstep.core.history import History
from fewstep.core.limits import LOOP_SIGNALS, OBSERVATION_DIMENSIONS, refuse_past
from fewstep.core.reading_limits import GivenLimits, Limits
from fewstep.core.settings import number, one_of
from fewstep.core.supervision import Supervision
from fewstep.core.task import NO_BOUND
from fewstep.opposition import as_opposition
from fewstep.training.bridge.spaces import Space, bounds_of

type Control = Callable[[Any], Any]
type Reward = Callable[[Any, Any, Any], Any]

_USUAL_LAGS, _USUAL_RATES = 2, (1 / 8,)  # for an agent that is not tuning a linear controller


@dataclass(frozen=True)
class Asked:
    """The options as far as they are data, which a saved run holds."""

    baseline: str = "none"
    limits: GivenLimits | None = None
    max_move: float | Sequence[float | None] | None = None
    reward: bool = False

    @classmethod
    def of(cls, baseline: object, limits: Any, max_move: Any, reward: object) -> Asked:
        if isinstance(baseline, type):
            raise SettingError(f"baseline is a class. Give an instance, as {baseline.__name__}().")
        if not (baseline is None or callable(baseline)):
            raise SettingError(
                f"baseline must be a function from an observation to an action, not {baseline!r}."
            )
        if not (reward is None or callable(reward)):
            raise SettingError(
                "reward must be a function of the observation, the action and the next "
                f"observation, not {reward!r}."
            )
        kind = "stateful" if hasattr(baseline, "reset") else "stateless"
        kind = "none" if baseline is None else "tracking" if hasattr(baseline, "track") else kind
        return cls(kind, limits, max_move, reward is not None)

    def updated(self, now: Asked, is_loop: bool) -> Asked:
        """For a saved run that is given these options on loading."""
        if now.baseline != "none" and self.baseline == "none":
            raise SettingError("This run was trained without a baseline, and cannot take one now.")
        if now.reward and not self.reward:
            raise SettingError("This run was trained without reward=, and cannot take it now.")
        if now.limits and not is_loop:
            raise SettingError("This run tunes no loop's controller, so it cannot keep limits.")
        if now.max_move is not None and self.max_move is None and not is_loop:
            raise SettingError("This run was trained without max_move, and cannot take it now.")
        return Asked(
            self.baseline if now.baseline == "none" else now.baseline,
            self.limits if now.limits is None else now.limits,
            self.max_move if now.max_move is None else now.max_move,
            self.reward,
        )

    def supervision(self, agent: Agent, seen: Any) -> Supervision | None:
        """``seen`` has the two spaces. None means that the learner needs nothing around it."""
        observed = seen.observation_space
        size, (low, high, whole) = len(bounds_of(observed).low), bounds_of(seen.action_space)
        lags = agent.history if isinstance(agent, Auto) else 0
        limits = Limits.of(self.limits, size, lambda name: _position(name, observed))
        is_guarded, is_paced = (
            self.baseline != "none" or limits.given.any(),
            self.max_move is not None,
        )
        if not (is_guarded or is_paced or lags):
            return None
        if isinstance(observed, spaces.Discrete):
            raise SettingError(
                "baseline, limits, max_move and history need readings that are quantities, and "
                f"{observed} has only labels. Declare a quantity as a Box."
            )
        if as_opposition(agent.opposition) is not None:
            raise SettingError("Opposition cannot go with baseline, limits, max_move or history.")
        may_tune = isinstance(agent, Auto) and not agent.networks
        if is_guarded and not may_tune:
            raise SettingError("baseline and limits need the agent auto, without networks=True.")
        is_loop = bool(may_tune and (is_guarded or not whole.any()))
        history: History | None
        if is_loop:
            refuse_past(LOOP_SIGNALS, size + len(low), "readings and actuators in a control loop")
            history = loop_history(size, len(low), lags) if lags else None
        else:
            resting = np.column_stack([(low + high) / 2, np.zeros((len(low), size))]).tolist()
            count, rates = (_USUAL_LAGS, _USUAL_RATES) if isinstance(lags, str) else (lags, ())
            history = History.of(count, max(count, is_paced), rates, resting)
            inputs, remedy = size + len(history.rates), "Give less history."
            refuse_past(OBSERVATION_DIMENSIONS, inputs, "dimensions in a space", remedy)
        return Supervision(limits, self._moves(whole), self.baseline, history, is_loop)

    def _moves(self, whole: Any) -> Any:
        given: Any = self.max_move
        each = list(given) if isinstance(given, list | tuple | np.ndarray) else [given] * len(whole)
        if len(each) != len(whole):
            raise SettingError(
                f"max_move is one number, or one for each of {len(whole)} actuators."
            )
        moves = np.array(
            [NO_BOUND if it in (None, np.inf) else number("max_move", it, above=0) for it in each]
        )
        if (moves[whole] < 1).any():
            raise SettingError("An action in whole numbers cannot move with a max_move under 1.")
        return np.where(whole, np.floor(moves), moves)

    def to_data(self, supervision: Supervision | None) -> dict[str, Any]:
        if supervision is None:
            return {"reward": self.reward}
        moves = [it if it < NO_BOUND else None for it in supervision.max_move.tolist()]
        places: Any = range(len(supervision.limits.low))
        return vars(self) | {
            "limits": list(supervision.limits.by_name(places).items()),
            "max_move": None if self.max_move is None else moves,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Asked:
        one_of(
            "baseline", data.get("baseline", "none"), ("none", "stateless", "stateful", "tracking")
        )
        fields: Any = data | {"limits": dict(data.get("limits", ()))}
        return cls(**fields)


def _position(name: str, space: Space) -> int:
    names = _names(space, "")
    if not any(names):
        raise SettingError(
            f"limits names {name!r}, but only the readings of a Dict have names. Give its "
            f"position, from 0 to {len(names) - 1}."
        )
    return names.index(one_of("reading", name, list(filter(None, names))))


def _names(space: Space, stem: str) -> list[str]:
    """The name of each number in the flat list, such as "level" or "angles[1]"."""
    if isinstance(space, spaces.Dict):
        stems = (f"{stem}.{key}" if stem else str(key) for key in space)
        return [name for pair in zip(space.values(), stems, strict=True) for name in _names(*pair)]
    size = len(bounds_of(space).low)
    return [f"{stem}[{at}]" if stem and size > 1 else stem for at in range(size)]
