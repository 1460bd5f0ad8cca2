"""A run: an agent, what it has learned, and the environment that it learns on."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Never, Self

from fewstep.agents import Agent
from fewstep.agents.names import as_agent
from fewstep.core.arrays import Floats
from fewstep.core.buffer import Buffer
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike, as_path
from fewstep.core.guarded import GuardedController
from fewstep.core.history import Controller
from fewstep.core.interrupts import Terminated, signals_raised
from fewstep.core.learner import NO_ACTION
from fewstep.core.reading_limits import GivenLimits
from fewstep.core.rng import seeded
from fewstep.core.settings import number, whole
from fewstep.envs import Adapter, Environment
from fewstep.training.bridge.asked import Asked, Control, Reward
from fewstep.training.bridge.sources import AnyEnv, EnvLike
from fewstep.training.bridge.spaces import Spaces, check_action_bounds
from fewstep.training.bridge.tasks import bridge_to
from fewstep.training.bridge.world import World
from fewstep.training.evaluation import scoring
from fewstep.training.evaluation.policy import Policy
from fewstep.training.live.attending import Live, resumed, without_networks
from fewstep.training.live.status import Status
from fewstep.training.loop.drivers import NEVER, CompiledDriver, Driver, GymnasiumDriver
from fewstep.training.loop.session import EVALUATION_STREAM, Session
from fewstep.training.loop.stopping import Stops, train_until
from fewstep.training.loop.trainee import EPISODE_COLUMNS
from fewstep.training.misplaced import refuse_misplaced
from fewstep.training.progress import progress_bar
lazy from fewstep.training.assessment import Assessment

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from fewstep.training.saving.runs import Saved

DEFAULT_STEPS = 10_000
_BRIEF = 1_000  # Fewer compiled steps than this may take less time than setting signal handlers.
_NOTHING = nullcontext(lambda: None)


class Run:
    """An untrained run. :func:`train` makes one and trains it in one call."""

    def __init__(
        self,
        env: EnvLike | World,
        agent: Agent | str = "auto",
        *,
        seed: int = 0,
        env_options: Mapping[str, Any] | None = None,
        record: bool = False,
        baseline: Control | None = None,
        limits: GivenLimits | None = None,
        max_move: float | Sequence[float | None] | None = None,
        reward: Reward | None = None,
        deadline: float | None = None,
        autosave: PathLike | None = None,
        **misplaced: Never,
    ) -> None:
        refuse_misplaced(Run, misplaced)
        self.seed = whole("seed", seed, least=0, most=2**128)
        chosen, asked = as_agent(agent), Asked.of(baseline, limits, max_move, reward)
        self.world = env if isinstance(env, World) else World(env, env_options)
        with self.world.closed_on_error():
            check_action_bounds(self.env.action_space)
            supervision = asked.supervision(chosen, self.env)
            if deadline is not None:
                chosen = without_networks(chosen)
            bridge = bridge_to(self.env, chosen, supervision=supervision)
            session, saved = Session(bridge, chosen, self.seed, record, asked), None
            if autosave is not None and as_path(autosave).exists():
                saved = resumed(autosave, self.world, session)
                self.seed, session = saved.seed, saved.session
            self._adopt(session, saved, Live(session, self.world, self.seed, baseline, reward))
            self._live.keep(deadline, autosave)

    def _adopt(self, session: Session, saved: Saved | None, live: Live) -> None:
        self.session, self._policy, self._live = session, Policy(session), live
        self.stopped_by: str | None = None
        """Why training last ended: steps, episodes, callback, convergence, interrupt or error."""
        self._driver: Driver | None = None
        self._tester: scoring.CompiledTester | None = None
        self._saved = saved

    @classmethod
    def from_saved(cls, saved: Saved, live: Live) -> Self:
        run = cls.__new__(cls)
        run.seed, run.world = saved.seed, saved.world
        run._adopt(saved.session, saved, live)
        return run

    def restart(self, seed: int) -> None:
        """Become the untrained run of another seed, on a compiled environment.

        This is far quicker than making a new run, which matters to studies of many short ones.
        """
        if not isinstance(self.env, Environment):
            raise SettingError("Only a run on a compiled environment can restart.")
        self.seed, self.stopped_by = whole("seed", seed, least=0, most=2**128), None
        self.session.start_afresh(self.seed, isinstance(self.session.trainee.recorder, Buffer))
        if self.session.is_live:
            self._driver, self.world.seeded = None, False

    def __repr__(self) -> str:
        counts = f"{self.steps:,} steps, {self.session.episode_count:,} episodes"
        return f"<Run of {self.agent.name}: {counts}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the environment. The policy, and saving, still work afterwards."""
        self._live.close()
        self.world.close()

    def catch_up(self) -> None:
        """With a deadline: wait until every refit that is due has been made and taken over."""
        self._live.catch_up(refit=True)

    @property
    def status(self) -> Status:
        """On a plant: how far the correction is trusted, and how limits and deadline were kept."""
        return self._live.status()

    @property
    def env(self) -> AnyEnv:
        return self.world.env

    @property
    def agent(self) -> Agent:
        """The agent's settings, with the defaults that depend on the spaces filled in."""
        return self.session.agent

    @property
    def steps(self) -> int:
        """The real steps learned from so far."""
        return self.session.steps

    @property
    def episodes(self) -> pd.DataFrame:
        """Each finished episode's return and length, whether it terminated, and steps so far."""
        import pandas as pd

        table = pd.DataFrame(self.session.episodes(), columns=list(EPISODE_COLUMNS))
        table = table.astype({"length": "int64", "terminated": "bool", "steps": "int64"})
        return table.rename_axis("episode")

    @property
    def log(self) -> pd.DataFrame:
        """Each step taken with ``record=True``, as a row that :func:`fit` can read."""
        from fewstep.training.loop.logbook import log_of

        return log_of(self.session)

    @property
    def assessment(self) -> Assessment:
        """What its log said of the policy as it was fitted, before any further training."""
        origin = self.session.origin
        if origin is None or origin.assessment is None:
            raise AttributeError("This run has no assessment. Only fit makes one.")
        return Assessment.from_dict(origin.assessment)

    @property
    def parameters(self) -> tuple[Floats, ...]:
        """Copies of the learned weights: for an actor-critic, the critic's and then the actor's."""
        self.session.check_sound()
        return tuple(array.copy() for array in self.session.trainee.learner.parameters())

    def policy(self, observation: Any, mask: Any = None) -> Any:
        """The greedy action. Without a ``mask``, it respects the masks seen in training."""
        if self.session.supervision is not None:
            return self._live.action(observation, mask)
        return self._policy.action(observation, mask)

    def controller(self, baseline: Control | None = None) -> Controller | GuardedController:
        """The greedy policy as a function to call at each step, which keeps any history it uses.

        It corrects the run's own baseline, or a copy of that while an episode is under way, unless
        it is given another instance.
        """
        if self.session.supervision is not None or baseline is not None:
            return self._live.controller(baseline)
        origin = self.session.origin
        if origin is None:
            return Controller(self._policy.action, None)
        return Controller(self._policy.action, origin.history, origin.observation)

    def value(self, observation: Any, mask: Any = None) -> float:
        """The estimated discounted return from ``observation``."""
        if self.session.supervision is not None:
            raise SettingError("A run with baseline, limits, max_move or history gives no values.")
        return self._policy.value(observation, mask)

    def train(
        self,
        steps: int | None = None,
        episodes: int | None = None,
        *,
        callback: Callable[[Run], object] | None = None,
        every: int | None = None,
        tolerance: float | None = None,
        window: int = 1_000,
        progress: bool | None = None,
    ) -> Self:
        """Go on training, even from the middle of an episode, until the first of these:

        this many more ``steps`` or ``episodes``; ``callback(run)``, which is called after each
        episode or once in ``every`` steps, returning something true; or no parameter changing by
        ``tolerance`` over a ``window`` of steps. With none of them, it takes 10,000 steps.
        An error or a signal that ends it sooner carries this run as ``error.run``. By default,
        ``progress`` shows in a terminal or a notebook once training has lasted a few seconds.
        """
        if steps is None and episodes is None and callback is None and tolerance is None:
            steps = DEFAULT_STEPS
        if not (callback is None or callable(callback)):
            raise SettingError(f"callback must be a function of the run, not {callback!r}.")
        stops = Stops(
            NEVER if steps is None else whole("steps", steps, least=0),
            NEVER if episodes is None else whole("episodes", episodes, least=0),
            None if callback is None else lambda: self._call_back(callback),
            None if every is None else whole("every", every),
            None if tolerance is None else number("tolerance", tolerance, above=0),
            whole("window", window),
        )
        self.session.check_sound()
        driver = self._driver = self._driver or self._new_driver()
        if not (compiled := type(driver) is CompiledDriver):
            self._take_over()
        brief = compiled and stops.steps <= _BRIEF and callback is None
        silent = progress is False or (brief and not progress)
        shown = _NOTHING if silent else progress_bar(self.session, stops, asked=bool(progress))
        try:
            with _NOTHING if brief else signals_raised(), shown as report:
                self.stopped_by = train_until(
                    self.session, driver, stops, self._live.saving(report)
                )
        except BaseException as error:
            asked = isinstance(error, KeyboardInterrupt | Terminated)
            self.stopped_by = "interrupt" if asked else "error"
            object.__setattr__(error, "__dict__", _WithRun(vars(error), run=self))
            raise
        finally:
            self._live.save()
        return self

    def start(self, observation: Any, mask: Any = None, *, applied: Any = None) -> Any:
        """In a loop of your own: begin an episode, and return the action to take.

        ``applied`` is where the actuators stand, which matters to ``max_move`` and a history.
        """
        if not isinstance(self.env, Spaces):
            raise SettingError("This run steps its own environment. For your loop, see fs.online.")
        if self._saved is not None:
            self._saved.require_complete()
        self._live.require_functions()
        return self._live.stepper.start(observation, mask, applied)

    def step(
        self,
        observation: Any,
        reward: float | None = None,
        terminated: bool = False,
        truncated: bool = False,
        *,
        mask: Any = None,
        applied: Any = None,
        disturbance: Any = None,
    ) -> Any:
        """In a loop of your own: learn from what the last action led to.

        Return the next action, or None if the episode is over. If something else was done in
        place of the last action, say what was ``applied``. A run that knows its ``reward``
        needs none.
        """
        return self._live.stepper.step(
            observation, reward, terminated, truncated, mask, applied, disturbance
        )

    def evaluate(
        self,
        episodes: int = 100,
        *,
        seed: int | None = None,
        max_steps: int | None = None,
        env: EnvLike | None = None,
    ) -> scoring.Evaluation:
        """Score the greedy policy on fresh episodes, without learning from them.

        ``env`` is by default the run's own, or a copy of it. Unless that is a known simulator,
        it may move the same plant, so training then goes on with a new episode. If it has no time
        limit, episodes are cut off after ``max_steps``, which is 10,000 by default.
        """
        self.session.check_sound()
        count = whole("episodes", episodes, most=10**8)
        rng = seeded(self.seed if seed is None else whole("seed", seed, least=0), EVALUATION_STREAM)
        limit = None if max_steps is None else whole("max_steps", max_steps)
        self.catch_up()
        if (
            env is None
            and not self.session.supervision
            and isinstance(own := self.world.env, Environment)
        ):
            self._tester = self._tester or scoring.CompiledTester(self.session, own)
            return self._tester.evaluate(count, limit, rng)
        with self.world.testbed(env, self.session.spaces, self.session.origin) as testbed:
            policy = self.controller() if self.session.supervision else self._policy.action
            if testbed.disturbs:
                self.session.abandon_episode()
            gamma = self.agent.gamma
            return scoring.evaluate_gymnasium(policy, testbed, count, limit, gamma, rng)

    def plot(
        self,
        dimensions: Sequence[int] | None = None,
        ranges: Sequence[Sequence[float]] | None = None,
    ) -> Figure:
        """The learning curve, and the value and the greedy action over the states.

        The maps span two ``dimensions`` of the observation, the first two by default, each over
        its bounds or over its (low, high) in ``ranges``. The others are held at their middle.
        """
        from fewstep.training.evaluation.plotting import plot_run

        return plot_run(self.session, self.env, dimensions, ranges)

    def save(self, path: PathLike) -> None:
        """Write the whole run to one file, atomically."""
        from fewstep.training.saving.runs import save_run

        self.session.check_sound()
        self._live.catch_up(refit=False)
        if self._saved is not None and self._saved.missing:
            self._saved.copy_to(path)
        else:
            save_run(path, self.session, self.world, self.seed)

    def export(self, path: PathLike, *, wrapped: bool = False) -> None:
        """Write the policy as one file: a ``.py`` module that needs only NumPy, or C99 as ``.c``.

        It holds no wrappers. ``wrapped`` says that you will apply them yourself, as trained.
        """
        from fewstep.training.export.writing import export_policy

        self.catch_up()
        export_policy(self.session, self.world.preprocessing.stages(), path, wrapped)

    def report(self, path: PathLike) -> None:
        """Only the run that ``fit`` returns has a report."""
        raise SettingError(
            "A report is drawn from the log, which only the run that fit returns has at hand. Fit "
            "again with --report, or call report on the result of fs.fit."
        )

    def _call_back(self, callback: Callable[[Run], object]) -> object:
        answer = callback(self)
        self._take_over()
        return answer

    def _take_over(self) -> None:
        """Other code has had its turn, in which another run may have stepped the same plant."""
        if self.world.claim():
            self.session.abandon_episode()

    def _new_driver(self) -> Driver:
        if self._saved is not None:
            self._saved.require_complete()
        self._live.require_functions()
        env = self.world.open(self.session.spaces, self.session.origin)
        if isinstance(env, Environment):
            if not self.session.is_live:
                return CompiledDriver(self.session, env)
            env = Adapter(env)
        if self._saved is not None and self.steps > 0:
            message = "A Gymnasium environment's state is not saved, so this starts a new episode."
            warnings.warn(message, stacklevel=3)
        self.session.action = NO_ACTION
        return GymnasiumDriver(self.session, self._live.stepper, self.world, env)


class _WithRun(dict[str, Any]):
    """An error's attributes. The run stays behind when the error is sent to another process."""

    def __reduce__(self) -> Any:
        return dict, ({name: value for name, value in self.items() if name != "run"},)
