"""Everything about a run that changes as it trains."""

from typing import Any, NoReturn

import numpy as np

from fewstep.agents.base import Agent, Staged
from fewstep.agents.batch.hidden import CHECKED_FROM, warn_of_hidden_state
from fewstep.agents.levels import layers_of
from fewstep.agents.loop.learner import LoopLearner
from fewstep.agents.model_based.settings import Auto
from fewstep.core.arrays import Action, Floats, State
from fewstep.core.buffer import empty_buffer
from fewstep.core.callback import CallbackError
from fewstep.core.errors import ContradictionError, DivergenceError, FewstepError, TaskError
from fewstep.core.interrupts import interrupts_deferred
from fewstep.core.jit import Entry, Kernel
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import seeded
from fewstep.opposition import Opposer, Unopposed, as_opposition
from fewstep.training.bridge.asked import Asked
from fewstep.training.bridge.origin import Origin
from fewstep.training.bridge.spaces import Spaces
from fewstep.training.bridge.tasks import Bridge
from fewstep.training.loop.trainee import (
    EPISODE_COLUMNS,
    FINISHED,
    STEPS,
    Trainee,
    Unrecorded,
    new_tally,
)

WORLD_STREAM, AGENT_STREAM, EVALUATION_STREAM = range(3)


class Session:
    def __init__(self, bridge: Bridge, agent: Agent, seed: int, record: bool, asked: Asked) -> None:
        self.task, self.observations, self.actions, self.masks, self.supervision = bridge
        self.asked = asked
        self.agent = agent.settled(self.task)
        self.opposition = as_opposition(self.agent.opposition)
        if self.opposition is not None:
            self.opposition = self.opposition.settled(self.task, agent.learns_state_values)
        self._entries: list[Entry[..., Any]] = []
        self._kinds: list[type] = []
        self.start_afresh(seed, record)

    def entry[**P, R](self, kernel: Kernel[P, R]) -> Entry[P, R]:
        """A way into a kernel that takes the learner, which stays valid if that is replaced."""
        self._entries.append(entry := Entry(kernel))
        return entry

    def install(self, trainee: Trainee) -> None:
        self.trainee = trainee
        if (kinds := [*map(type, layers_of(trainee.learner))]) != self._kinds:
            self._kinds = kinds
            for entry in self._entries:
                entry.forget()

    def start_afresh(self, seed: int, record: bool) -> None:
        opposer: Opposer = Unopposed()
        if self.opposition is not None:
            opposer = self.opposition.build(self.task, self.agent.learns_state_values)
        self.install(Trainee(self._new_learner(), opposer, Unrecorded(), new_tally()))
        if record:
            self.keep_record()
        self.world_rng, self.agent_rng = seeded(seed, WORLD_STREAM), seeded(seed, AGENT_STREAM)
        self.state: State = self.task.observations.example
        self.action: Action = NO_ACTION
        """The action chosen for ``state``, or ``NO_ACTION`` between episodes."""
        self._abandoned, self.disturbed = 0, False
        """How many episodes an evaluation has cut short, and whether the latest is one."""
        self.failure: FewstepError | None = None
        """Why nothing that was learned can be trusted any more, if so."""
        self.origin: Origin | None = None
        """The log that the run began with, if any."""
        self._episodes: list[Floats] = []
        self._collected = 0
        self._may_lack_memory = isinstance(self.agent, Auto) and not self.agent.history

    def _new_learner(self) -> Any:
        if self.supervision and self.supervision.is_loop and isinstance(self.agent, Auto):
            return LoopLearner(self.task, self.supervision, self.agent.history, self.agent.effort)
        return self.agent.build(self.task)

    @property
    def is_live(self) -> bool:
        """Whether each step needs more than the learner, and so goes through Python."""
        return self.supervision is not None or self.asked.reward

    @property
    def steps(self) -> int:
        return self.trainee.tally.counts.item(STEPS)

    @property
    def episode_count(self) -> int:
        return self._collected + self.trainee.tally.counts.item(FINISHED)

    @property
    def episodes_over(self) -> int:
        """Those that finished, and those that an evaluation cut short."""
        return self._collected + self.trainee.tally.counts.item(FINISHED) + self._abandoned

    def episodes(self, last: int | None = None) -> Floats:
        """A row of ``EPISODE_COLUMNS`` for each finished episode, or for the ``last`` few."""
        self.collect()
        if last is not None and self._episodes and len(self._episodes[-1]) >= last:
            return self._episodes[-1][-last:].copy()
        tail = slice(last and -last, None)
        pieces = [piece[tail] for piece in self._episodes[tail]]
        return np.concatenate([np.zeros((0, len(EPISODE_COLUMNS))), *pieces])[tail]

    def add_episodes(self, rows: Floats) -> None:
        self._episodes.append(rows)
        self._collected += len(rows)

    def abandon_episode(self) -> None:
        """Something else is about to move the plant, so no step may start from ``state``."""
        if self.action != NO_ACTION:
            self.action, self._abandoned, self.disturbed = NO_ACTION, self._abandoned + 1, True

    def begin_with(self, origin: Origin) -> None:
        self.origin, self.observations.names = origin, list(origin.observation)
        if origin.history is not None:
            self._may_lack_memory = False
            self.observations.hint = " This policy remembers earlier steps: use run.controller()."

    def keep_record(self) -> None:
        """Record from here on. This changes the trainee's type, so it must precede any step."""
        if isinstance(self.trainee.recorder, Unrecorded):
            recorder = empty_buffer(self.task, masks=False)
            self.trainee = self.trainee._replace(recorder=recorder)

    def collect(self) -> None:
        """Move finished episodes out of the compiled loop's small buffer."""
        counts, _, episodes = self.trainee.tally
        if finished := counts.item(FINISHED):
            self.add_episodes(episodes[:finished].copy())
            counts[FINISHED] = 0

    def service(self, learner: bool = True) -> None:
        """Do for each part whatever it has paused the loop for."""
        with interrupts_deferred():
            self.collect()
        try:
            for name in ("learner", "opposer", "recorder")[not learner :]:
                paused: Any = getattr(self.trainee, name)
                if not paused.ready(self.steps):
                    going = paused.serviced(self.steps)
                    if name == "learner" and isinstance(self.agent, Staged):
                        going = self.agent.successor(self.task, going, self.steps)
                    self.install(self.trainee._replace(**{name: going}))
                    if name == "learner" and self.steps >= CHECKED_FROM and self._may_lack_memory:
                        self._may_lack_memory = False
                        warn_of_hidden_state(going)
        except Exception as error:
            self.explain(error)

    @property
    def spaces(self) -> Spaces:
        return Spaces(self.observations.space, self.actions.space)

    def check_sound(self) -> None:
        if self.failure is not None:
            raise type(self.failure)(*self.failure.args)

    def explain(self, error: BaseException) -> NoReturn:
        """Raise a fault from compiled code again, with the step that it happened at."""
        self.action, step = NO_ACTION, f"{self.steps + 1:,}"
        if isinstance(error, CallbackError):
            error = self.task.link.failure
        if isinstance(error, DivergenceError):
            message = f"{self.agent.name} diverged at step {step}. {self.agent.remedy}"
            self.failure = DivergenceError(message)
            raise DivergenceError(message) from None
        if isinstance(error, ContradictionError):
            self.failure = ContradictionError(message := f"At step {step}: {error}")
            raise ContradictionError(message) from None
        if isinstance(error, TaskError):
            raise TaskError(f"At step {step}: {error}") from None
        raise error
