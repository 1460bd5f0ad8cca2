"""Telling a run that has no memory when its observation is not the whole state."""

import warnings
from typing import Protocol, runtime_checkable

import numpy as np

from fewstep.core.buffer import IMAGINED, STEP, Buffer
from fewstep.core.log import Log
lazy from fewstep.models.markov import hidden_readings

CHECKED_FROM = 1500
_MOST_READINGS = 8  # With more, a misfit of the test's own regression passes for hidden state.


@runtime_checkable
class KeepsSteps(Protocol):
    def log(self) -> Log:
        """The real steps that the learner holds."""


def warn_of_hidden_state(learner: object) -> None:
    if not isinstance(learner, KeepsSteps):
        return
    log = learner.log()
    if log.observations.shape[1] <= _MOST_READINGS and (hidden := hidden_readings(log)):
        warnings.warn(
            f"Earlier steps help to predict {' and '.join(hidden)}, so the observation seems to "
            "hide some state, such as dead time, a lag or an unmeasured load. A policy with a "
            'memory may do better: fs.agent("auto", history="auto"), or --set history=auto.',
            stacklevel=1,
        )


def log_of(buffer: Buffer) -> Log:
    steps, labels, _ = buffer.filled()
    is_real = (labels[:, IMAGINED] == 0) & ~steps.terminated
    steps, opens = steps.take(is_real), np.diff(labels[is_real, STEP], prepend=-2) != 1
    actions = steps.actions.reshape(len(opens), -1).astype(float) if len(opens) else steps.states
    return Log.of_steps(steps.states, actions, steps.rewards, steps.successors, opens)
