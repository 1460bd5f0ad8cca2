"""Following a policy through a model, from many states at once (Dyna: Sutton, 1991)."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats, Reals
from fewstep.core.model import Model

_OVER = 0.002  # A rollout stops once no more than this share of its particles is left.


class Step(NamedTuple):
    """One step of every particle, with a row for each."""

    states: Reals
    actions: Reals
    disturbances: Any
    rewards: Reals
    successors: Reals
    termination: Reals
    survival: Reals  # the chance that the particle's episode had lasted until this step


def rollout(
    model: Model,
    policy: Callable[[Reals], Reals],
    states: Reals,
    steps: int,
    rng: np.random.Generator,
    restart: Callable[[Reals, Flags], Reals] | None = None,
) -> Iterator[Step]:
    """Up to ``steps`` steps of one particle from each of ``states``.

    A particle goes on through a termination with less ``survival``, which is more exact than
    drawing its fate. With ``restart`` its fate is drawn, and ``restart(successors, terminated)``
    gives the states to go on from.
    """
    survival = np.ones(len(states), np.float32)
    for _ in range(steps):
        actions, disturbances = policy(states), model.disturbance(states, rng)
        successors, rewards, termination = model.outcome(states, actions, disturbances)
        if restart is None:
            after = survival * (1 - termination)
        else:
            after, termination = survival, rng.random(len(states)) < termination
            successors = restart(successors, termination)
        yield Step(states, actions, disturbances, rewards, successors, termination, survival)
        states, survival = successors, after
        if survival.sum() < _OVER * len(survival):
            return


def returns(steps: Iterable[Step], gamma: float = 1.0) -> Floats:
    """Each particle's discounted return."""
    earned = (gamma**t * (step.survival * step.rewards) for t, step in enumerate(steps))
    return np.asarray(sum(earned, np.zeros(1)))
