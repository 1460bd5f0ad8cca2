"""A progress bar on standard error."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from fewstep.core.jit import on_compile
from fewstep.training.loop.drivers import NEVER
from fewstep.training.loop.session import Session
from fewstep.training.loop.stopping import Stops


def compiling_announced() -> AbstractContextManager[None]:
    """Say so, once, if anything has to be compiled."""
    note = "Compiling for this agent and task; later runs start at once."
    return on_compile(functools.cache(lambda: print(note, file=sys.stderr)))


@contextmanager
def progress_bar(session: Session, stops: Stops) -> Iterator[Callable[[], None]]:
    """Yield the function that brings the bar up to date."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        with compiling_announced():
            yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = *Progress.get_default_columns(), TextColumn("{task.fields[note]}")
    first_step, first_episode = session.steps, session.episode_count
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        budgeted = min(stops.steps, stops.episodes) < NEVER
        task = bar.add_task("Training", total=1.0 if budgeted else None, note="")

        def update() -> None:
            steps, episodes = session.steps - first_step, session.episode_count - first_episode
            note = f"{session.steps:,} steps"
            if len(recent := session.episodes(last=20)):
                note += f", recent return {recent[:, 0].mean():,.4g}"
            done = max(steps / stops.steps, episodes / stops.episodes)
            bar.update(task, completed=done, description="Training", note=note)

        with on_compile(lambda: bar.update(task, description="Compiling", refresh=True)):
            yield update
