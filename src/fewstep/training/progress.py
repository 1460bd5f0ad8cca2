"""The progress of training or of a study, on standard error."""

import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress, TextColumn

from fewstep.core.interrupts import on_main_thread
from fewstep.core.jit import on_compile
from fewstep.training.loop.drivers import NEVER
from fewstep.training.loop.session import Session
from fewstep.training.loop.stopping import Stops

Show = Callable[[str, float | None, str], None]
_UNASKED_AFTER, _LOG_EVERY = 3.0, 30.0  # seconds


def compiling_announced() -> AbstractContextManager[None]:
    """Say so, once, if anything has to be compiled."""
    note = "Compiling for this agent and task; later runs start at once."
    return on_compile(functools.cache(lambda: print(note, file=sys.stderr)))


@contextmanager
def progress_shown(log_every: float, log_after: float = 0.0) -> Iterator[Show]:
    """Yield the function that shows a stage's name, the share of it that is done, and a note.

    With no terminal to redraw, it prints a line after ``log_after`` seconds, and then every
    ``log_every``.
    """
    if not _can_redraw():
        due = time.monotonic() + log_after

        def log(stage: str, share: float | None, note: str) -> None:
            nonlocal due
            if time.monotonic() >= due:
                print(f"{stage}: {note}", file=sys.stderr, flush=True)
                due = time.monotonic() + log_every

        with compiling_announced():
            yield log
        return

    columns = *Progress.get_default_columns(), TextColumn("{task.fields[note]}")
    console, above_bar = (
        Console(stderr=True),
        sys.stdout.isatty(),
    )  # A pipe keeps its prints.
    with Progress(*columns, console=console, transient=True, redirect_stdout=above_bar) as bar:
        task = bar.add_task("Starting", total=None, note="")

        def draw(stage: str, share: float | None, note: str) -> None:
            total = None if share is None else 1.0
            bar.update(task, description=stage, total=total, completed=share, note=note)

        with on_compile(lambda: bar.update(task, description="Compiling", refresh=True)):
            yield draw


@contextmanager
def progress_bar(session: Session, stops: Stops, asked: bool) -> Iterator[Callable[[], None]]:
    """Yield what brings a run's bar up to date. Unless ``asked``, only long training gets one."""
    first_step, first_episode = session.steps, session.episode_count
    budgeted = min(stops.steps, stops.episodes) < NEVER
    due = time.monotonic() + _UNASKED_AFTER
    show: Show | None

    def update() -> None:
        nonlocal show
        if show is None:
            if time.monotonic() < due or not (on_main_thread() and _can_redraw()):
                return
            show = stack.enter_context(progress_shown(_LOG_EVERY))
        steps, episodes = session.steps - first_step, session.episode_count - first_episode
        note = f"{session.steps:,} steps"
        if len(recent := session.episodes(last=20)):
            note += f", recent return {recent[:, 0].mean():,.4g}"
        share = max(steps / stops.steps, episodes / stops.episodes)
        show("Training", share if budgeted else None, note)

    with ExitStack() as stack:
        show = stack.enter_context(progress_shown(_LOG_EVERY, _LOG_EVERY)) if asked else None
        yield update


def _can_redraw() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
