"""The compiled training loop, and its single steps for when Python drives the loop itself."""

from fewstep.core.arrays import Action, State
from fewstep.core.jit import brief_kernel, hot_kernel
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
        if action == NO_ACTION:
            state = dynamics.start(world)
            action = trainee.begin(state, t, rng)
        disturbance = dynamics.disturbance(state, world)
        successor, reward, terminated = dynamics.outcome(state, action, disturbance)
        truncated = t + 1 - counts[EPISODE_START] >= max_steps
        step = Transition(state, action, reward, successor, terminated, truncated)
        state, action = successor, trainee.step(step, disturbance, t, rng)
        action, t = NO_ACTION if terminated or truncated else action, t + 1
    return state, action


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
