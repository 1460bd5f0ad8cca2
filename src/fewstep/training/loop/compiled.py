"""The compiled training loop, and its single steps for when Python drives the loop itself."""

from fewstep.core.arrays import Action, Floats, State
from fewstep.core.jit import (
    as_point,
    brief_kernel,
    from_row,
    hot_kernel,
    jitable,
    lane_kernel,
    reconverge,
)
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import Rng
from fewstep.core.task import Dynamics, Transition
from fewstep.training.loop.trainee import EPISODE_START, FINISHED, STEPS, Trainee


@hot_kernel
def train_steps(
    dynamics: Dynamics,
    max_steps: int,
    trainee: Trainee,
    world: Rng,
    rng: Rng,
    state: State,
    action: int,
    until_step: int,
    episodes: int,
) -> tuple[State, int]:
    """Train up to a step or through some episodes. Return the state and the pending action."""
    counts = trainee.tally.counts
    t = int(counts[STEPS])
    while t < until_step and counts[FINISHED] < episodes and trainee.ready(t):
        state, action = _step(dynamics, max_steps, trainee, world, rng, state, action, t)
        t += 1
    return state, action


@lane_kernel
def train_lanes(
    lanes: int,
    dynamics: Dynamics,
    max_steps: int,
    trainee: Trainee,
    world: Rng,
    rng: Rng,
    example: State,
    place: Floats,
    first_step: int,
    until_step: int,
) -> bool:
    """Train runs in step with each other. ``place`` keeps each one's state and pending action."""
    state, action = from_row(example, place), int(place[-1])
    for t in range(first_step, until_step):
        if not trainee.ready(t):
            raise NotImplementedError  # Python can see only to a run that is alone.
        state, action = _step(dynamics, max_steps, trainee, world, rng, state, action, t)
        reconverge()
    keep(place, state, action)
    return True


@jitable
def keep(place: Floats, state: State, count: int) -> None:
    """Write a state, and one whole number last."""
    for k, number in enumerate(as_point(state)):
        place[k] = number
    place[-1] = count


@jitable
def _step(
    dynamics: Dynamics,
    max_steps: int,
    trainee: Trainee,
    world: Rng,
    rng: Rng,
    state: State,
    action: int,
    t: int,
) -> tuple[State, int]:
    if action == NO_ACTION:
        state = dynamics.start(world)
        action = trainee.begin(state, t, rng)
    disturbance = dynamics.disturbance(state, world)
    successor, reward, terminated = dynamics.outcome(state, action, disturbance)
    truncated = t + 1 - trainee.tally.counts[EPISODE_START] >= max_steps
    step = Transition(state, action, reward, successor, terminated, truncated)
    action = trainee.step(step, disturbance, t, rng)
    return successor, NO_ACTION if terminated or truncated else action


@brief_kernel
def begin_episode(trainee: Trainee, rng: Rng, state: State) -> Action:
    return trainee.begin(state, trainee.tally.counts[STEPS], rng)


@brief_kernel
def take_step(
    trainee: Trainee,
    rng: Rng,
    state: State,
    action: Action,
    reward: float,
    successor: State,
    terminated: bool,
    truncated: bool,
) -> tuple[Action, bool]:
    """Return the next action, and whether the trainee is ready for another step."""
    t = int(trainee.tally.counts[STEPS])
    step = Transition(state, action, reward, successor, terminated, truncated)
    return trainee.step(step, 0.0, t, rng), trainee.ready(t + 1)
