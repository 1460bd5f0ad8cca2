"""What a file cannot hold of a run: the user's functions, and the work beside the loop."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from fewstep.agents import Agent, Auto
from fewstep.core.errors import FewstepError, SettingError
from fewstep.core.files import PathLike, as_path
from fewstep.core.guarded import GuardedController
from fewstep.core.learner import NO_ACTION, HandsOver
from fewstep.core.settings import number
from fewstep.training.bridge.asked import Control, Reward
from fewstep.training.bridge.spaces import Spaces
from fewstep.training.bridge.world import World
from fewstep.training.live.status import Status, status_of
from fewstep.training.live.stepper import LiveStepper
from fewstep.training.loop.session import Session
from fewstep.training.loop.stepper import Stepper
lazy from fewstep.training.export.contents import contents_of
lazy from fewstep.training.export.runtime import Policy
lazy from fewstep.training.live.background import Background
lazy from fewstep.training.live.saving import Autosave
lazy from fewstep.training.saving.runs import Saved, load_run, save_run


class Live:
    def __init__(
        self,
        session: Session,
        world: World,
        seed: int,
        baseline: Control | None,
        reward: Reward | None,
    ) -> None:
        self._session, self._world, self._seed = session, world, seed
        self._baseline, self._reward = baseline, reward
        self.stepper = (
            LiveStepper(session, baseline, reward) if session.is_live else Stepper(session)
        )
        self._autosave: Autosave | None = None
        self._background: Background | None = None
        self._frozen: tuple[object, int, Any] = None, 0, None

    def keep(self, deadline: float | None, path: PathLike | None) -> None:
        """Keep to a deadline, and keep a file up to date."""
        if deadline is None and path is None:
            return
        session = self._session
        if deadline is not None:
            number("deadline", deadline, above=0)
            if not isinstance(self._world.env, Spaces):
                raise SettingError("A deadline is for a loop of your own. See fs.online.")
            if not isinstance(session.trainee.learner, HandsOver) or session.opposition:
                raise SettingError(
                    "A deadline needs auto or lspi on continuous readings, without opposition."
                )
        if not isinstance(self.stepper, LiveStepper):
            self.stepper = LiveStepper(session, None, None)
        if path is not None:
            run = as_path(path).absolute(), session, self._world, self._seed
            save_run(*run)  # If that cannot be done, it is better to know before the first step.
            self._autosave = Autosave(*run)
        if deadline is None:
            self.stepper.autosave = self._autosave
        else:
            self._background, self._autosave = Background(session, self._autosave), None
            self.stepper.background, self.stepper.incidents.deadline = self._background, deadline

    def require_functions(self, *names: str) -> None:
        asked = self._session.asked
        wanted = {"baseline": asked.baseline != "none", "reward": asked.reward}
        for name in names or wanted:
            if wanted[name] and vars(self)[f"_{name}"] is None:
                raise SettingError(
                    f"This run needs the {name} that you wrote, which a file cannot hold. Use "
                    f"fs.load(path, {name}=...), or --{name} MODULE:NAME."
                )

    def controller(self, baseline: Control | None) -> GuardedController:
        """It runs the code of an export, on the policy as it is now."""
        self._session.check_sound()
        if baseline is None:
            self.require_functions("baseline")
        elif self._session.asked.baseline == "none":
            raise SettingError("This run was trained without a baseline, so it takes none.")
        trainee, steps, policy = self._frozen
        if trainee is not self._session.trainee or steps != self._session.steps:
            about, arrays = contents_of(self._session)
            policy = Policy(about, {key: np.array(it) for key, it in arrays.items()})
            self._frozen = self._session.trainee, self._session.steps, policy
        return GuardedController(policy, self._spare_baseline() if baseline is None else baseline)

    def _spare_baseline(self) -> Control | None:
        """One that can be reset and driven without a bump to the episode that is under way."""
        session = self._session
        if session.asked.baseline in ("none", "stateless"):
            return self._baseline
        if session.action == NO_ACTION and not session.disturbed:
            return self._baseline
        try:
            return copy.deepcopy(self._baseline)
        except Exception as error:
            if isinstance(self._world.env, Spaces):
                raise SettingError(
                    f"The baseline is in service, and cannot be copied ({error}). Give another "
                    "instance, as in run.controller(PID()) or fs.load(path, baseline=PID())."
                ) from None
        session.abandon_episode()
        return self._baseline

    def action(self, observation: Any, mask: Any) -> Any:
        if self._session.supervision and self._session.supervision.has_state:
            raise SettingError(
                "This policy remembers earlier steps, through its history, its max_move or its "
                "baseline's state. Use run.controller()."
            )
        return self.controller(None)(observation, mask)

    def saving(self, report: Callable[[], None]) -> Callable[[], None]:
        """``report``, which then also saves now and then."""
        if (autosave := self._autosave) is None:
            return report

        def both() -> None:
            report()
            autosave.now_and_then()

        return both

    def save(self) -> None:
        if self._autosave is not None:
            self._autosave.now()

    def catch_up(self, refit: bool) -> None:
        if self._background is not None:
            self._background.catch_up(refit)

    def close(self) -> None:
        self.save()
        if self._background is not None:
            self._background.close()

    def status(self) -> Status:
        if not isinstance(self.stepper, LiveStepper):
            raise AttributeError("Only a run with one of the options for a plant has a status.")
        return status_of(self._session, self.stepper.incidents)


def without_networks(agent: Agent) -> Agent:
    """To start them would recompile the step, which a deadline has no time for."""
    if not isinstance(agent, Auto):
        return agent
    if agent.networks:
        raise SettingError("A deadline cannot go with networks=True.")
    return dataclasses.replace(agent, networks=False)


def resumed(path: PathLike, world: World, fresh: Session) -> Saved:
    """The automatic save of a run that was made as the ``fresh`` one has been."""
    try:
        saved = load_run(path, world, None, fresh.agent, fresh.asked)
        before, now = saved.session.asked, fresh.asked
        if (before.baseline, before.reward) != (now.baseline, now.reward):
            raise SettingError("It had a baseline or a reward, so give that again.")
        lacks_moves = before.max_move is not None and now.max_move is None
        if lacks_moves or (before.limits and not now.limits):
            raise SettingError("It had limits or a max_move, so give those again.")
    except FewstepError as error:
        raise type(error)(
            f"Cannot go on from {path}. {error} To start afresh, name another file."
        ) from None
    return saved
