"""The functions that start a run."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Never

from fewstep.agents import Agent
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.reading_limits import GivenLimits
from fewstep.training.bridge.asked import Asked, Control, Reward
from fewstep.training.bridge.sources import EnvLike
from fewstep.training.bridge.spaces import Space, Spaces
from fewstep.training.live.attending import Live
from fewstep.training.misplaced import refuse_misplaced
from fewstep.training.run import Run
from fewstep.training.saving.runs import load_run


def train(
    env: EnvLike,
    agent: Agent | str = "auto",
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    env_options: Mapping[str, Any] | None = None,
    record: bool = False,
    callback: Callable[[Run], object] | None = None,
    every: int | None = None,
    tolerance: float | None = None,
    window: int = 1_000,
    progress: bool | None = None,
    baseline: Control | None = None,
    limits: GivenLimits | None = None,
    max_move: float | Sequence[float | None] | None = None,
    reward: Reward | None = None,
    autosave: PathLike | None = None,
    **misplaced: Never,
) -> Run:
    """Train ``agent`` on ``env``. :meth:`Run.train` says when it stops.

    ``env`` is an id, a ``gymnasium.Env`` or an ``fs.envs`` object. ``record`` keeps every
    transition. On Ctrl-C this warns and returns the run as far as it got. Any other error that
    ends the training carries the run as ``error.run``.

    On a plant, the run starts as your ``baseline`` controller and learns a correction to it.
    ``limits`` gives (low, high) for readings, ``max_move`` bounds an action's change in one step,
    and ``reward(observation, action, next_observation)`` is learned from in place of the plant's.
    ``autosave`` names a file that is written as the run goes, and is gone on from if it exists.
    """
    refuse_misplaced(train, misplaced)
    run = Run(
        env,
        agent,
        seed=seed,
        env_options=env_options,
        record=record,
        baseline=baseline,
        limits=limits,
        max_move=max_move,
        reward=reward,
        autosave=autosave,
    )
    try:
        run.train(
            steps,
            episodes,
            callback=callback,
            every=every,
            tolerance=tolerance,
            window=window,
            progress=progress,
        )
    except KeyboardInterrupt:
        warnings.warn(f"Interrupted after {run.steps:,} steps.", stacklevel=2)
    return run


def online(
    observation_space: Space,
    action_space: Space,
    agent: Agent | str = "auto",
    *,
    seed: int = 0,
    record: bool = False,
    baseline: Control | None = None,
    limits: GivenLimits | None = None,
    max_move: float | Sequence[float | None] | None = None,
    reward: Reward | None = None,
    deadline: float | None = None,
    autosave: PathLike | None = None,
    **misplaced: Never,
) -> Run:
    """A run that your own loop drives, with :meth:`Run.start` and :meth:`Run.step`.

    With a ``deadline`` for a step, in seconds, another process refits and saves. The other
    options are as in :func:`train`.
    """
    refuse_misplaced(online, misplaced)
    return Run(
        Spaces(observation_space, action_space),
        agent,
        seed=seed,
        record=record,
        baseline=baseline,
        limits=limits,
        max_move=max_move,
        reward=reward,
        deadline=deadline,
        autosave=autosave,
    )


def load(
    path: PathLike,
    *,
    env: EnvLike | None = None,
    env_options: Mapping[str, Any] | None = None,
    agent: Agent | None = None,
    baseline: Control | None = None,
    limits: GivenLimits | None = None,
    max_move: float | Sequence[float | None] | None = None,
    reward: Reward | None = None,
    **misplaced: Never,
) -> Run:
    """Open a saved run. Nothing that the file names is imported or run.

    Give ``env`` to go on in another environment with the same spaces, or in one that you wrote.
    With the run's own id, its options are kept, apart from those in ``env_options``.
    Give ``agent`` if it had parts or functions that you wrote, and likewise its ``baseline`` and
    ``reward``. ``limits`` and ``max_move`` are kept, unless you give others.
    """
    refuse_misplaced(load, misplaced)
    if env_options and env is None:
        raise SettingError("To change some of a run's env_options, also give its id as env.")
    saved = load_run(path, env, env_options, agent, Asked.of(baseline, limits, max_move, reward))
    return Run.from_saved(saved, Live(saved.session, saved.world, saved.seed, baseline, reward))
