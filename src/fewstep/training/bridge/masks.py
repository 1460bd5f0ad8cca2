"""Action masks: taking them from an environment, and remembering them for the policy."""

import functools
import math
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import StickyAction

from fewstep.core import limits
from fewstep.core.admissible import Admissible, AnyAction, MaskTable, OneMask
from fewstep.core.arrays import Flags, State
from fewstep.core.errors import TaskError
from fewstep.core.jit import fixed_if_small
from fewstep.core.task import Continuous, Countable
from fewstep.envs.base import Environment
from fewstep.envs.making import layers
from fewstep.training.bridge.codecs import ActionCodec
from fewstep.training.bridge.mask_forms import allowed_by
from fewstep.training.bridge.sources import Env, is_library_code
from fewstep.training.bridge.spaces import describe


def mask_method(env: Env, remapping: Collection[Env] = ()) -> Callable[[], Any] | None:
    """The outermost ``action_masks()`` of ``env``, which sb3-contrib's environments have.

    ``remapping`` has any wrappers that were seen to change actions without declaring it.
    """
    outer = None
    for layer in (*layers(env), env.unwrapped):
        if hasattr(layer, "action_masks"):
            if outer is not None:
                raise TaskError(
                    f"{outer} changes the actions, so the action_masks() inside it is about other "
                    f"ones. Give {outer} an action_masks() for its own actions."
                )
            return lambda: own() if callable(own := layer.action_masks) else own
        if _remaps(layer) or (any(layer is it for it in remapping) and not is_library_code(layer)):
            outer = type(layer).__name__
    return None


def mask_in(info: Mapping[str, Any], method: Callable[[], Any] | None) -> Any:
    return info.get("action_mask") if method is None or "action_mask" in info else method()


def warn_if_remapped(env: Env) -> None:
    """For a mask in ``info``, which an ``ActionWrapper`` passes on as it is."""
    for layer in layers(env):
        if _remaps(layer) and type(layer).step is gymnasium.ActionWrapper.step:
            warnings.warn(
                f'{type(layer).__name__} changes the actions but not info["action_mask"]. If it '
                "renumbers them, forbidden ones will be taken: make its step and reset renumber "
                "the mask too.",
                stacklevel=1,
            )
        if not is_library_code(layer) and type(layer).step.__module__ != "gymnasium.core":
            return  # The mask may be this wrapper's own.


def _remaps(layer: Env) -> bool:
    return isinstance(layer, gymnasium.ActionWrapper) and type(layer) is not StickyAction


class Masks:
    """A compiled ``environment`` declares its masks. Any other shows them as it goes."""

    def __init__(
        self,
        observations: Countable | Continuous,
        codec: ActionCodec,
        environment: Environment | None,
    ) -> None:
        self._space, self._levels = codec.space, list(codec.actions.shape)
        actions = math.prod(codec.actions.shape)
        self._actions, self._discrete = actions, isinstance(observations, Countable)
        self._rule = None if environment is None else environment.rule
        self._digests: dict[int, bytes] = {}
        self.in_use = False
        self.remembered: Flags = np.zeros(actions, bool)
        """What is forbidden in each discrete state, or else what has never been allowed."""
        self.admissible: Admissible

        count, declared = fixed_if_small(actions), getattr(environment, "forbidden", None)
        if declared is not None:
            for state in np.flatnonzero(declared.all(axis=1))[:1]:
                raise TaskError(f"State {state} has no admissible action.")
            self.remembered, self.admissible = declared, MaskTable(count, declared)
        elif environment is not None:
            self.admissible = self._rule or AnyAction(count)
        elif self._discrete:
            pairs = observations.size * actions
            limits.refuse_past(limits.TABLE_ENTRIES, pairs, "pairs of a state and an action")
            self.remembered = np.zeros((observations.size, actions), bool)
            self.admissible = MaskTable(count, self.remembered)
        else:
            self._latest = np.zeros(actions, bool)
            self.admissible = OneMask(count, self._latest)

    def note(self, state: State, mask: Any) -> None:
        """Bind the next choice, and the bootstrap from ``state``, to ``mask``."""
        if not self._discrete:
            self._latest[:] = False if mask is None else self.parse(mask)
            self.remembered = self._latest & (self.remembered | (not self.in_use))
            self.in_use = True
        elif mask is not None:
            # A state's mask seldom changes, and comparing bytes is far quicker than parsing.
            digest = mask.tobytes() if type(mask) is np.ndarray else None
            if digest is None or self._digests.get(state) != digest:
                self.remembered[state] = self.parse(mask)
                self._digests[state] = digest or b""

    def forbidden(self, state: State, mask: Any) -> Flags:
        """What a policy may not do in ``state``: by ``mask`` if given, or else from memory."""
        if mask is not None:
            return self.parse(mask)
        if self.remembered.ndim == 2:
            return self.remembered[state]
        if self._rule is not None:
            return self.parse([self._rule.allows(state, a) for a in range(self._actions)])
        return self.remembered

    @functools.cached_property
    def _described(self) -> dict[str, Any]:
        return describe(self._space)

    def parse(self, mask: Any) -> Flags:
        try:
            forbidden: Flags = ~allowed_by(mask, self._described, self._levels)
        except (TypeError, ValueError) as error:
            raise TaskError(f"The action mask {mask!r} does not fit: {error}.") from None
        if forbidden.all():
            raise TaskError("The action mask is empty: it allows no action.")
        return forbidden

    def restore(self, remembered: Flags, in_use: bool) -> None:
        """Take back a saved memory, unless the environment declares its masks."""
        if self.remembered.ndim == 2 or not self._discrete:
            self.remembered |= remembered
        self.in_use = in_use
