"""The wrappers that a run was trained behind. What they have learned is part of its policy."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
from gymnasium import wrappers
lazy from gymnasium.utils.env_checker import data_equivalence

from fewstep.core.errors import TaskError
from fewstep.envs.making import layers
from fewstep.training.bridge.sources import AnyEnv, is_library_code
from fewstep.training.bridge.spaces import keys_of
from fewstep.training.bridge.statistics import Numbers, numbers_in, put_back

Wrapper = gymnasium.Wrapper[Any, Any, Any, Any]

_SIGNALS: dict[str, Any] = {
    "observation": (gymnasium.ObservationWrapper, wrappers.FrameStackObservation),
    "action": gymnasium.ActionWrapper,
    "reward": (gymnasium.RewardWrapper, wrappers.NormalizeReward),
}
_FORGETFUL = (  # A reset clears all that these hold.
    wrappers.DelayObservation,
    wrappers.FrameStackObservation,
    wrappers.StickyAction,
    wrappers.TimeAwareObservation,
)
_GYMNASIUMS_STATISTICS = ("obs_rms.", "return_rms.")


@dataclass
class Stage:
    """What is known of one wrapper."""

    alters: list[str]
    """Which of the observation, the action and the reward it changes."""
    keys: list[str]
    """The order of the keys in a Dict that it turns into something else."""
    statistics: Numbers = field(default_factory=dict)

    @property
    def shapes_the_policy(self) -> bool:
        return bool({"observation", "action"} & set(self.alters))


class Preprocessing:
    """Follows the wrappers of ``env``. ``saved`` is what a file says of those used before."""

    def __init__(self, env: AnyEnv, saved: Mapping[str, Stage] | None = None) -> None:
        self._wrappers = _named_wrappers(env)
        self._first = {name: _numbers(it) for name, it in self._wrappers.items()}
        self._stages = {name: _stage_of(it) for name, it in self._wrappers.items()}
        if saved and isinstance(env, gymnasium.Env):
            for name, wrapper in _matched(saved, env).items():
                put_back(wrapper, saved[name].statistics)
                self._stages[name] = saved[name]
        elif saved:
            self._stages = dict(saved)

    def stages(self) -> dict[str, Stage]:
        """The wrappers that change a signal, each with its statistics as they now stand."""
        stages = {name: stage for name, stage in self._stages.items() if stage.alters}
        for name in stages.keys() & self._wrappers.keys():
            first, known = self._first[name], stages[name].statistics
            learned = {
                path: text
                for path, text in _numbers(self._wrappers[name]).items()
                if text != first.get(path)
                or path in known
                or path.startswith(_GYMNASIUMS_STATISTICS)
            }
            stages[name] = replace(stages[name], statistics=learned)
        return stages

    def changing_actions(self) -> list[Wrapper]:
        return [it for name, it in self._wrappers.items() if "action" in self._stages[name].alters]

    @contextmanager
    def lent_to(self, env: gymnasium.Env[Any, Any]) -> Iterator[Callable[[], None]]:
        """Give ``env`` the trained statistics for a while. Yield what sets them back to those.

        Gymnasium's wrappers are told to stop learning. Nothing says which of another wrapper's
        numbers must move within an episode, so those are set back before each episode instead.
        """
        stages = self.stages()
        matched = _matched(stages, env)

        def rewind() -> None:
            for name, wrapper in matched.items():
                put_back(wrapper, stages[name].statistics)
                if hasattr(wrapper, "update_running_mean"):
                    wrapper.update_running_mean = False

        with ExitStack() as stack:
            for wrapper in matched.values():
                stack.callback(put_back, wrapper, _numbers(wrapper))
            yield rewind

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Learn from the steps in this block which signals a user's plain wrapper changes."""
        with ExitStack() as stack:
            for name, wrapper in self._wrappers.items():
                if not (is_library_code(wrapper) or self._stages[name].shapes_the_policy):
                    _watch(wrapper, self._stages[name].alters, stack)
            yield


def _named_wrappers(env: AnyEnv) -> dict[str, Any]:
    """From the inside out. A second wrapper of one class is "Name 2"."""
    named, uses = {}, Counter[str]()
    for wrapper in reversed(layers(env) if isinstance(env, gymnasium.Env) else []):
        if not is_library_code(wrapper) or _declared(wrapper):
            uses[name := type(wrapper).__name__] += 1
            named[name if uses[name] == 1 else f"{name} {uses[name]}"] = wrapper
    return named


def _declared(wrapper: Any) -> list[str]:
    return [signal for signal, kinds in _SIGNALS.items() if isinstance(wrapper, kinds)]


def _stage_of(wrapper: Wrapper) -> Stage:
    keys: list[str] = []
    for space in ("observation_space", "action_space"):
        if not keys_of(getattr(wrapper, space)):
            keys += keys_of(getattr(wrapper.env, space))
    return Stage(_declared(wrapper), keys)


def _numbers(wrapper: Wrapper) -> Numbers:
    return {} if type(wrapper) in _FORGETFUL else dict(numbers_in(wrapper))


def _matched(stages: Mapping[str, Stage], env: AnyEnv) -> dict[str, Any]:
    """The wrappers of ``env`` that stand for ``stages``."""
    present = _named_wrappers(env)
    for name, stage in stages.items():
        if name in present and (keys := _stage_of(present[name]).keys) != stage.keys:
            raise TaskError(
                f"In training, {name} met the keys {stage.keys}, but here it meets {keys}. Give "
                "the Dict space its keys in the same order."
            )
        if name not in present and stage.shapes_the_policy:
            message = f"This run was trained behind {name}, which this environment lacks."
            warnings.warn(message, stacklevel=1)
    return {name: present[name] for name in stages if name in present}


def _watch(wrapper: Wrapper, alters: list[str], stack: ExitStack) -> None:

    inner_step, outer_step = wrapper.env.step, wrapper.step
    passed: list[Any] = []

    def inner(action: Any) -> Any:
        result = inner_step(action)
        passed[:] = action, *result[:2]
        return result

    def outer(action: Any) -> Any:
        result = outer_step(action)
        signals = ("action", "observation", "reward")
        for signal, one, other in zip(signals, passed, (action, *result[:2]), strict=False):
            if not (one is other or signal in alters or data_equivalence(one, other, exact=True)):
                alters.append(signal)
        passed.clear()
        return result

    for layer, step in ((wrapper.env, inner), (wrapper, outer)):
        own = vars(layer)
        if "step" in own:
            stack.callback(own.update, step=own["step"])
        else:
            stack.callback(own.pop, "step")
        own["step"] = step
