"""Counting a study's runs, and showing the count on standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fewstep.experiments.trial import Record

_LOG_EVERY = 10.0  # seconds between lines, where there is no terminal to redraw


@dataclass
class Tally:
    show: Callable[["Tally"], None]
    stage: str = ""
    planned: int = 0
    computed: int = 0
    reused: int = 0
    failed: int = 0

    def begin(self, stage: str, runs: int, reused: int) -> None:
        self.stage, self.planned, self.reused = stage, self.planned + runs, self.reused + reused
        self.show(self)

    def add(self, records: Sequence[Record]) -> None:
        self.computed += len(records)
        self.failed += sum(bool(record.failure) for record in records)
        self.show(self)

    def __str__(self) -> str:
        notes = {"kept from before": self.reused, "diverged": self.failed}
        extras = "".join(f", {count:,} {note}" for note, count in notes.items() if count)
        return f"{self.computed:,} of {self.planned:,} runs{extras}"


@contextmanager
def tally_shown(shown: bool) -> Iterator[Tally]:
    if not shown:
        yield Tally(lambda tally: None)
    elif not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        due = 0.0

        def log(tally: Tally) -> None:
            nonlocal due
            if time.monotonic() >= due:
                print(f"{tally.stage}: {tally}", file=sys.stderr, flush=True)
                due = time.monotonic() + _LOG_EVERY

        yield Tally(log)
    else:
        from rich.console import Console
        from rich.progress import Progress, TextColumn

        columns = *Progress.get_default_columns(), TextColumn("{task.fields[note]}")
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Starting", total=None, note="")
            yield Tally(
                lambda t: bar.update(
                    task, description=t.stage, total=t.planned, completed=t.computed, note=str(t)
                )
            )
