"""The process that keeps a copy of a live run, refits it, and saves it."""

import os
import pickle
import queue
import sys
import threading
import warnings
from contextlib import suppress
from typing import Any

from fewstep.training.live.messages import framed, taken_from
from fewstep.training.loop.compiled import begin_episode, take_step
from fewstep.training.loop.session import Session
from fewstep.training.loop.trainee import RETURN
from fewstep.training.saving.snapshot import arrays_of

_CHUNK, _NICENESS = 2**16, 5


class Mirror:
    def __init__(self, session: Session, answers: Any) -> None:
        self._session, self._answers = session, answers
        self._begin, self._take = session.entry(begin_episode), session.entry(take_step)

    def begin(self, state: Any) -> None:
        self._begin.call(self._session.trainee, self._session.agent_rng, state)

    def step(self, step: Any, note: Any, reported: float | None) -> None:
        session, (state, action, reward, *rest) = self._session, step
        learner: Any = session.trainee.learner
        if note is not None:
            learner.note = note
        if not learner.has_room():
            session.install(session.trainee._replace(learner=learner.with_room()))
        session.trainee.tally.sums[RETURN] += 0.0 if reported is None else reported - float(reward)
        self._take.call(session.trainee, session.agent_rng, state, action, float(reward), *rest)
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
            self._answers.write(framed(message))
            self._answers.flush()


def _listen(messages: queue.SimpleQueue[Any]) -> None:
    received = bytearray()
    while chunk := os.read(sys.stdin.fileno(), _CHUNK):
        received += chunk
        for message in taken_from(received):
            messages.put(message)
    messages.put(None)


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a reward prints is no message.
    if sys.platform == "linux":  # Otherwise each message could wake it in the loop's place.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.nice(_NICENESS)
    messages = queue.SimpleQueue[Any]()
    threading.Thread(target=_listen, args=[messages], daemon=True).start()
    session, autosave = pickle.loads(messages.get())
    mirror = Mirror(session, answers)
    warnings.showwarning = lambda message, *_, **__: mirror.answer("warning", str(message))
    while (message := messages.get()) is not None:
        getattr(mirror, message[0])(*message[1:])
        if autosave is not None:
            autosave.now_and_then()
        # Every step that has come in is learned from first, so that no backlog builds up.
        if message[0] == "step" and messages.empty():
            mirror.refit()
    if autosave is not None:
        autosave.now()


if __name__ == "__main__":
    main()
