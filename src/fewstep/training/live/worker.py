"""The process that keeps a copy of a live run, refits it, and saves it."""

import io
import os
import pickle
import queue
import sys
import threading
import time
import warnings
from contextlib import ExitStack, suppress
from typing import Any

from fewstep.core.files import locked
from fewstep.training.live.messages import framed, taken_from
from fewstep.training.live.saving import Autosave
from fewstep.training.loop.compiled import begin_episode, take_step
from fewstep.training.loop.session import Session
from fewstep.training.loop.trainee import RETURN
from fewstep.training.saving.snapshot import arrays_of

_CHUNK, _NICENESS, _POLL = 2**16, 5, 0.02


class Mirror:
    def __init__(self, session: Session, answers: int) -> None:
        self._session, self._answers = session, answers
        self._begin, self._take = session.entry(begin_episode), session.entry(take_step)

    def begin(self, state: Any) -> None:
        self._begin.call(self._session.trainee, self._session.agent_rng, state)

    def step(self, step: Any, note: Any, surplus: float) -> None:
        session = self._session
        learner: Any = session.trainee.learner
        if note is not None:
            learner.note = note
        if not learner.has_room():
            session.install(session.trainee._replace(learner=learner.with_room()))
        session.trainee.tally.sums[RETURN] += surplus
        self._take.call(session.trainee, session.agent_rng, *step)
        session.service(learner=False)

    def report(self, refit: bool) -> None:
        if refit:
            self.refit()
        self.answer("report", dict(arrays_of(self._session.trainee.learner)))

    def refit(self) -> None:
        session: Any = self._session
        if session.trainee.learner.is_due(session.steps):
            session.service()
            self.answer("policy", session.trainee.learner.handover(session.steps))

    def answer(self, *message: Any) -> None:
        with suppress(OSError):  # The loop has been killed, and its steps are still to be saved.
            unsent = memoryview(framed(message))
            while unsent:
                unsent = unsent[os.write(self._answers, unsent) :]


class Keeper:
    """From the loop's end until the last save it locks the file, so that the next loop waits.

    That takes a thread, since the loop may be killed in the middle of a refit.
    """

    def __init__(self, autosave: Autosave, ended: threading.Event) -> None:
        self._autosave, self._may_save, self._held = autosave, threading.Lock(), ExitStack()
        self._watcher = threading.Thread(target=self._hold, args=[ended], daemon=True)
        self._watcher.start()

    def _hold(self, ended: threading.Event) -> None:
        ended.wait()
        self._may_save.acquire()  # A save would put an unlocked file in this one's place.
        with suppress(OSError):
            self._held.enter_context(locked(self._autosave.path))

    def now_and_then(self) -> None:
        if self._may_save.acquire(blocking=False):
            self._autosave.now_and_then()
            self._may_save.release()

    def finish(self) -> None:
        self._watcher.join()
        with self._held:
            self._autosave.now()


def _listen(messages: queue.SimpleQueue[Any], ended: threading.Event) -> None:
    """It polls, because a write that wakes a reader on another processor makes the loop wait."""
    received, pipe = bytearray(), io.FileIO(sys.stdin.fileno(), closefd=False)
    os.set_blocking(pipe.fileno(), False)
    while (chunk := pipe.read(_CHUNK)) != b"":
        if chunk is None:
            time.sleep(_POLL)
            continue
        received += chunk
        for message in taken_from(received):
            messages.put(message)
    ended.set()
    messages.put(None)


def main() -> None:
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a reward prints is no message.
    if sys.platform == "linux":  # Otherwise it could wake in the loop's place.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.nice(_NICENESS)
    messages, ended = queue.SimpleQueue[Any](), threading.Event()
    threading.Thread(target=_listen, args=[messages, ended], daemon=True).start()
    session, autosave = pickle.loads(messages.get())
    mirror, keeper = Mirror(session, answers), autosave and Keeper(autosave, ended)
    warnings.showwarning = lambda message, *_, **__: mirror.answer("warning", str(message))
    while (message := messages.get()) is not None:
        getattr(mirror, message[0])(*message[1:])
        if keeper is not None:
            keeper.now_and_then()
        # Every step that has come in is learned from first, so that no backlog builds up.
        if message[0] == "step" and messages.empty():
            mirror.refit()
    if keeper is not None:
        keeper.finish()


if __name__ == "__main__":
    main()
