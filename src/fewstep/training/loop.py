"""The compiled loops, and the single steps that Python calls when it drives the loop itself."""

from fewstep.core.admissible import Admissible, OneMask, restrict
from fewstep.core.arrays import Flags, Floats, State
from fewstep.core.choice import greedy
from fewstep.core.errors import TaskError
from fewstep.core.jit import brief_kernel, hot_kernel, jitable, kernel
from fewstep.core.learner import NO_ACTION, Learner
from fewstep.core.rng import Rng
from fewstep.core.task import Dynamics, Transition
from fewstep.training.trainee import EPISODE_START, FINISHED, STEPS, Trainee

_NEGLIGIBLE = 1e-30  # Far smaller discounts are subnormal, and slow on some processors.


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
        t += 1
    return state, action


@brief_kernel
def begin_episode(trainee: Trainee, rng: Rng, state: State) -> int:
    return trainee.begin(state, trainee.tally.counts[STEPS], rng)


@brief_kernel
def take_step(
    trainee: Trainee,
    rng: Rng,
    state: State,
    action: int,
    reward: float,
    successor: State,
    terminated: bool,
    truncated: bool,
) -> tuple[int, bool]:
    """Return the next action, and whether the trainee is ready for another step."""
    t = int(trainee.tally.counts[STEPS])
    step = Transition(state, action, reward, successor, terminated, truncated)
    return trainee.step(step, 0.0, t, rng), trainee.ready(t + 1)


@jitable
def _greedy(learner: Learner, admissible: Admissible, state: State, scores: Floats) -> int:
    learner.score(state, scores)
    restrict(scores, admissible, state)
    best = greedy(scores, admissible.actions, state)
    if not admissible.allows(state, best):
        raise TaskError("No action is admissible.")
    return best


@brief_kernel
def greedy_action(learner: Learner, state: State, forbidden: Flags, scores: Floats) -> int:
    return _greedy(learner, OneMask(learner.admissible.actions, forbidden), state, scores)


@brief_kernel
def state_value(learner: Learner, state: State, forbidden: Flags) -> float:
    return learner.value(state, OneMask(learner.admissible.actions, forbidden))


@kernel
def play_steps(
    dynamics: Dynamics,
    max_steps: int,
    gamma: float,
    learner: Learner,
    scores: Floats,
    world: Rng,
    state: State,
    episode: int,
    steps: int,
    results: Floats,
) -> tuple[State, int]:
    """Follow the greedy policy for some ``steps``.

    An episode's row has its return, its length, its discounted return and the discount so far.
    """
    for _ in range(steps):
        if episode == len(results):
            break
        if results[episode, 1] == 0:
            state, results[episode, 3] = dynamics.start(world), 1.0
        action = _greedy(learner, learner.admissible, state, scores)
        disturbance = dynamics.disturbance(state, world)
        state, reward, terminated = dynamics.outcome(state, action, disturbance)
        results[episode, 0] += reward
        results[episode, 1] += 1
        if results[episode, 3] > _NEGLIGIBLE:
            results[episode, 2] += results[episode, 3] * reward
            results[episode, 3] *= gamma
        if terminated or results[episode, 1] >= max_steps:
            episode += 1
    return state, episode
