"""Saving a run as it goes, so that a loop which is killed can go on."""

import time
import warnings
from pathlib import Path

from fewstep.core.errors import FewstepError
from fewstep.training.bridge.world import World
from fewstep.training.loop.session import Session
from fewstep.training.saving.runs import save_run

_SECONDS, _STEPS, _PATIENCE = 2.0, 500, 20  # Saving takes at most a twentieth of the time.


class Autosave:
    def __init__(self, path: Path, session: Session, world: World, seed: int) -> None:
        self.path, self._run, self._session = path, (path, session, world, seed), session
        self._steps, self._at, self._took = session.steps, time.monotonic(), 0.0

    def now_and_then(self) -> None:
        waited, steps = time.monotonic() - self._at, self._session.steps - self._steps
        if steps and waited >= _PATIENCE * self._took and (waited >= _SECONDS or steps >= _STEPS):
            self.now()

    def now(self) -> None:
        """A full disk is no reason to stop controlling a plant."""
        started = time.monotonic()
        try:
            self._session.check_sound()
            save_run(*self._run)
        except (FewstepError, OSError) as error:
            warnings.warn(f"The automatic save failed. {error}", stacklevel=1)
        self._steps, self._at = self._session.steps, time.monotonic()
        self._took = self._at - started
