"""The functions that start a run."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from fewstep.agents import Agent
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.training.bridge.sources import EnvLike
from fewstep.training.bridge.spaces import Space, Spaces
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
) -> Run:
    """Train ``agent`` on ``env``. :meth:`Run.train` says when it stops.

    ``env`` is an id, a ``gymnasium.Env`` or an ``fs.envs`` object. ``record`` keeps every
    transition. On Ctrl-C this warns and returns the run as far as it got. Any other error that
    ends the training carries the run as ``error.run``.
    """
    run = Run(env, agent, seed=seed, env_options=env_options, record=record)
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
) -> Run:
    """A run that your own loop drives, with :meth:`Run.start` and :meth:`Run.step`."""
    return Run(Spaces(observation_space, action_space), agent, seed=seed, record=record)


def load(
    path: PathLike,
    *,
    env: EnvLike | None = None,
    env_options: Mapping[str, Any] | None = None,
    agent: Agent | None = None,
) -> Run:
    """Open a saved run. Nothing that the file names is imported or run.

    Give ``env`` to go on in another environment with the same spaces, or in one that you wrote.
    With the run's own id, its options are kept, apart from those in ``env_options``.
    Give ``agent`` if it had parts or functions that you wrote.
    """
    if env_options and env is None:
        raise SettingError("To change some of a run's env_options, also give its id as env.")
    return Run.from_saved(load_run(path, env, env_options, agent))
