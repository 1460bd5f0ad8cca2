"""The progress of training or of a study, on standard error."""

import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from fewstep.core.jit import on_compile
from fewstep.training.loop.drivers import NEVER
from fewstep.training.loop.session import Session
from fewstep.training.loop.stopping import Stops

Show = Callable[[str, float | None, str], None]


def compiling_announced() -> AbstractContextManager[None]:
    """Say so, once, if anything has to be compiled."""
    note = "Compiling for this agent and task; later runs start at once."
    return on_compile(functools.cache(lambda: print(note, file=sys.stderr)))


@contextmanager
def progress_shown(log_every: float | None = None) -> Iterator[Show]:
    """Yield the function that shows a stage's name, the share of it that is done, and a note.

    With no terminal to redraw, it prints a line every ``log_every`` seconds, or else nothing.
    """
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        due = 0.0

        def log(stage: str, share: float | None, note: str) -> None:
            nonlocal due
            if log_every and time.monotonic() >= due:
                print(f"{stage}: {note}", file=sys.stderr, flush=True)
                due = time.monotonic() + log_every

        with compiling_announced():
            yield log
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = *Progress.get_default_columns(), TextColumn("{task.fields[note]}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None, note="")

        def draw(stage: str, share: float | None, note: str) -> None:
            total = None if share is None else 1.0
            bar.update(task, description=stage, total=total, completed=share, note=note)

        with on_compile(lambda: bar.update(task, description="Compiling", refresh=True)):
            yield draw


@contextmanager
def progress_bar(session: Session, stops: Stops) -> Iterator[Callable[[], None]]:
    """Yield the function that brings a training run's bar up to date."""
    first_step, first_episode = session.steps, session.episode_count
    budgeted = min(stops.steps, stops.episodes) < NEVER

    def update() -> None:
        steps, episodes = session.steps - first_step, session.episode_count - first_episode
        note = f"{session.steps:,} steps"
        if len(recent := session.episodes(last=20)):
            note += f", recent return {recent[:, 0].mean():,.4g}"
        share = max(steps / stops.steps, episodes / stops.episodes)
        show("Training", share if budgeted else None, note)

    with progress_shown() as show:
        yield update
