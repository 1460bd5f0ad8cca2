"""A run's environment. Only this opens it, lends it out for testing, and closes it.

So this is where it is settled that a policy is scored only on what it was trained on (``admit``,
``recipe``, ``testbed``), and whether the plant may have moved between two steps of training:
by the run's own test (``Testbed.disturbs``) or by another run (``claim``).
"""

import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium

from fewstep.core.errors import SettingError, TaskError
from fewstep.envs import Adapter, Environment
from fewstep.training.bridge import recipes
from fewstep.training.bridge.attributes import constants_of, digest, digests_of, settings_of
from fewstep.training.bridge.copying import CopyError, faithful_copy
from fewstep.training.bridge.origin import Narrowed, Origin, admitted
from fewstep.training.bridge.preprocessing import Preprocessing, Stage
from fewstep.training.bridge.recipes import Recipe
from fewstep.training.bridge.sources import AnyEnv, Env, EnvLike, is_simulator, make_env
from fewstep.training.bridge.spaces import Spaces

_LAST_STEPPED: dict[int, int] = {}
"""When any run last stepped an environment, or tested on one of its class, by their ``id``."""


class Testbed(NamedTuple):
    env: Env
    rewind: Callable[[], None]
    """Call it before each episode, so that the wrappers' statistics are the trained ones."""
    disturbs: bool
    """Whether stepping it may move what the run trains on."""


class World:
    """``isolated`` vouches that ``env`` shares nothing with another instance, whoever wrote it."""

    def __init__(
        self, env: EnvLike, options: Mapping[str, Any] | None = None, *, isolated: bool = False
    ) -> None:
        self.saved_recipe: Recipe | None = None
        """How a loaded run makes its environment, which it does only when it must step it."""
        self._closer: Callable[[], object] | None = None
        self._hold(make_env(env, options), made_here=isinstance(env, str), isolated=isolated)
        self.preprocessing = Preprocessing(self.env)

    def _hold(self, env: AnyEnv, made_here: bool, isolated: bool = False) -> None:
        self.env, self._made_here, self.seeded = env, made_here, False
        self.is_simulator = isolated or is_simulator(env)
        """If so, steps cost nothing, and another instance shares nothing with this one."""
        self._first: dict[str, tuple[Any, str]] = {}
        self._claimed = 0
        if isinstance(env, gymnasium.Env) and not self.is_simulator:
            if made_here:  # If nobody closes the run, this happens once it is dropped, or at exit.
                self._closer = weakref.finalize(self, env.close)
            if env.unwrapped.spec is not None:
                settings = settings_of(env.unwrapped)
                self._first = {name: (it, digest(it)) for name, it in settings.items()}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_closer": None, "_claimed": time.perf_counter_ns()}

    def close(self) -> None:
        if isinstance(self.env, gymnasium.Env):
            self._closer = self._closer or weakref.finalize(self, self.env.close)
            self._closer()  # A finalizer acts only once.

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        """For setting a run up. An environment that the user made stays theirs to close."""
        try:
            yield
        except BaseException:
            if self._made_here:
                self.close()
            raise

    def admit(self, spaces: Spaces, origin: Origin | None, stages: Mapping[str, Stage]) -> None:
        """Fit the environment to a run that has been trained already, or refuse it."""
        self.env = admitted(self.env, spaces, origin)
        self.preprocessing = Preprocessing(self.env, stages)

    def open(self, spaces: Spaces, origin: Origin | None) -> Env | Environment:
        if not isinstance(self.env, Spaces):
            return self.env
        if self.saved_recipe is None:
            raise SettingError(
                "This run has no environment to step. Give it one with --env, fs.load(path, "
                "env=...) or run.evaluate(env=...), or drive it with run.start and run.step."
            )
        env = admitted(self.saved_recipe.make(), spaces, origin)
        self._hold(env, made_here=True)
        return env  # type: ignore[no-any-return]

    def claim(self) -> bool:
        """Note that this run steps now. Return whether another may have moved the plant since."""
        if not isinstance(self.env, gymnasium.Env):
            return False
        plant = self.env.unwrapped
        shared = (plant,) if self.is_simulator else (plant, type(plant))
        moved = any(_LAST_STEPPED.get(id(it), 0) > self._claimed for it in shared)
        self._claimed = _LAST_STEPPED[id(plant)] = time.perf_counter_ns()
        return moved

    def recipe(self) -> Recipe | None:
        """How to make the environment again, and how to tell whether that gives the same one."""
        if not isinstance(self.env, gymnasium.Env):
            return self.saved_recipe
        env = self.env.env if isinstance(self.env, Narrowed) else self.env
        if (recipe := recipes.recipe_for(env)) is None:
            return None
        if is_simulator(env):
            edits = recipes.simulator_edits(env, recipe)
            return replace(recipe, expected=constants_of(env.unwrapped) | edits)
        # A user's is never opened just to compare. What changed in place is taken for its state.
        first = {name: known for name, (_, known) in self._first.items()}
        now, values = digests_of(env.unwrapped), vars(env.unwrapped)
        now |= {
            name: first[name] for name, (it, _) in self._first.items() if values.get(name) is it
        }
        unsure = recipes.differing(now, first) if self._made_here else now
        return replace(recipe, expected={name: now[name] for name in unsure})

    @contextmanager
    def testbed(
        self, named: EnvLike | None, spaces: Spaces, origin: Origin | None
    ) -> Iterator[Testbed]:
        """Where to score the policy: in the environment ``named``, or else as it was trained."""
        with ExitStack() as stack:
            if named is None:
                given: AnyEnv = self._spare(spaces, origin, stack)
            else:
                own = self.saved_recipe or recipes.made_from(self.env)
                given = make_env(named, recipes.options_meant(named, None, own))
            if isinstance(named, str) and isinstance(given, gymnasium.Env):
                stack.callback(given.close)
            env = admitted(given, spaces, origin)
            if isinstance(env, Spaces):
                raise TaskError("Spaces alone cannot be stepped.")
            env = Adapter(env) if isinstance(env, Environment) else env
            if isinstance(self.env, Spaces):  # The user's loop may be stepping this very one.
                disturbs = isinstance(named, gymnasium.Env) or not is_simulator(env)
            elif env.unwrapped is getattr(self.env, "unwrapped", None):
                disturbs, self.seeded = True, False
            else:
                disturbs = not (self.is_simulator or is_simulator(env))
            for plant in (env.unwrapped, type(env.unwrapped)):
                _LAST_STEPPED[id(plant)] = time.perf_counter_ns()
            yield Testbed(env, stack.enter_context(self.preprocessing.lent_to(env)), disturbs)

    def _spare(self, spaces: Spaces, origin: Origin | None, stack: ExitStack) -> Env | Environment:
        own = self.open(spaces, origin)
        if self._made_here and not self.is_simulator:
            return own
        if isinstance(own, gymnasium.Env) and is_simulator(own):
            recipe = recipes.recipe_for(own)
            if recipe and not recipes.simulator_edits(own, recipe):
                return stack.enter_context(closing(recipe.make()))
        try:
            return faithful_copy(own)  # Closing it could close what it shares with the original.
        except CopyError as error:
            if self.is_simulator:
                return own
            hint = "To score on the one in training, use run.evaluate(env=run.env)."
            raise TaskError(f"{error} {hint}") from error
