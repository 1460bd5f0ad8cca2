"""Refits in another process, which is told of every step and answers with new policies.

A thread would not do, since it would hold Python's lock for milliseconds at a time. Neither pipe
ever makes the loop wait.
"""

import gc
import os
import subprocess
import sys
import time
import warnings
import weakref
from typing import Any

import cloudpickle

from fewstep.core.errors import SettingError
from fewstep.training.live.messages import framed, taken_from
from fewstep.training.live.saving import Autosave
from fewstep.training.loop.session import Session
from fewstep.training.saving.snapshot import restored

_CHUNK, _PAUSE = 2**16, 0.005


class Background:
    def __init__(self, session: Session, autosave: Autosave | None) -> None:
        try:
            copy = cloudpickle.dumps((session, autosave))
        except Exception as error:
            raise SettingError(
                f"With a deadline, reward must be a function that pickles, and it does not: {error}"
            ) from None
        self._session, self._unsent, self._received = session, bytearray(), bytearray()
        self._chunk = bytearray(_CHUNK)
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "fewstep.training.live.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(it or "." for it in sys.path)},
            process_group=0,  # Ctrl-C is for the loop, after which this process saves.
        )
        pipes: Any = self._process.stdin, self._process.stdout
        self._out, self._in = pipes
        for pipe in pipes:
            os.set_blocking(pipe.fileno(), False)
        self._finish = weakref.finalize(self, _finish, self._process, self._unsent)
        self.is_alive = True
        self._unsent += framed(copy)
        self.catch_up(refit=False)
        if not self.is_alive:
            raise SettingError("The process that refits in the background did not start.")
        gc.freeze()  # To collect among all that has been imported takes a tenth of a second.

    def begin(self, state: Any) -> None:
        self._exchange(("begin", state))

    def step(self, step: Any, note: Any, surplus: float) -> None:
        self._exchange(("step", step, note, surplus))

    def catch_up(self, refit: bool) -> None:
        """Wait for the other process, and take over all that it has learned."""
        is_done = self._exchange(("report", refit))
        while self.is_alive and not is_done:
            time.sleep(_PAUSE)
            is_done = self._exchange(None)

    def close(self) -> None:
        self.catch_up(refit=False)
        self.is_alive = False
        self._finish()
        gc.unfreeze()

    def _exchange(self, message: Any) -> bool:
        """Send and take what can be without waiting. Return whether a report has come."""
        if not self.is_alive:
            return False
        if message is not None:
            self._unsent += framed(message)
        try:  # noqa: SIM105
            del self._unsent[: self._out.write(self._unsent) or 0]
        except OSError:
            pass  # If the process has gone, reading shows it.
        if (count := self._in.readinto(self._chunk)) is None:
            return False
        self._received += self._chunk[:count]
        if not count:
            self.is_alive = False
            warnings.warn(
                "The process that refits and saves in the background has ended. The loop goes on "
                "with its last policy.",
                stacklevel=1,
            )
        return any([self._take(*it) for it in taken_from(self._received)])  # noqa: C419

    def _take(self, kind: str, content: Any) -> bool:
        session = self._session
        learner: Any = session.trainee.learner
        if kind == "warning":
            warnings.warn(content, stacklevel=1)
        elif kind == "policy":
            session.install(session.trainee._replace(learner=learner.adopt(content, session.steps)))
        else:
            session.install(session.trainee._replace(learner=restored(learner, "", content)))
        return kind == "report"


def _finish(process: Any, unsent: bytearray) -> None:
    """At the end of its input the process saves, and exits."""
    for pipe in (process.stdin, process.stdout):
        os.set_blocking(pipe.fileno(), True)
    process.communicate(bytes(unsent))
