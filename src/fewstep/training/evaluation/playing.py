"""The greedy policy in compiled code: one action, one value, or whole test episodes."""

import math

from fewstep.core.admissible import Admissible, OneMask, restrict
from fewstep.core.arrays import Action, Flags, Floats, State
from fewstep.core.choice import greedy
from fewstep.core.errors import TaskError
from fewstep.core.jit import brief_kernel, from_row, jitable, kernel, lane_kernel
from fewstep.core.learner import Learner
from fewstep.core.rng import Rng
from fewstep.core.task import Dynamics
from fewstep.core.vectors import fill
from fewstep.training.loop.compiled import keep

RETURN, LENGTH, DISCOUNTED, DISCOUNT = range(4)
"""The columns of a test episode's row."""

_LEAD_IN, _LAP = 128, 12  # A lap finds circles of 1, 2, 3, 4, 6 and 12 steps.
FIRST_SLICE = _LEAD_IN + _LAP
_NEGLIGIBLE = 1e-30  # Far smaller discounts are subnormal, and slow on some processors.


@jitable
def _greedy(learner: Learner, admissible: Admissible, state: State, scores: Floats) -> Action:
    learner.score(state, scores)
    restrict(scores, admissible, state)
    best = greedy(scores, admissible.actions, state)
    if not admissible.allows(state, best):
        raise TaskError("No action is admissible.")
    return learner.action_at(state, best)


@brief_kernel
def greedy_action(learner: Learner, state: State, forbidden: Flags, scores: Floats) -> Action:
    return _greedy(learner, OneMask(learner.admissible.actions, forbidden), state, scores)


@brief_kernel
def state_value(learner: Learner, state: State, forbidden: Flags) -> float:
    return learner.value(state, OneMask(learner.admissible.actions, forbidden))


@kernel
@jitable
def play_steps(
    dynamics: Dynamics,
    max_steps: int,
    gamma: float,
    learner: Learner,
    scores: Floats,
    world: Rng,
    first_draw: int,
    results: Floats,
    state: State,
    episode: int,
    steps: int,
) -> tuple[State, int]:
    """Follow the greedy policy for some ``steps``. Return the state and the episode under way.

    While ``world`` is still at its ``first_draw``, nothing has been left to chance: a policy that
    circles goes on circling, and every episode is the same. Both are skipped.
    """
    lap_start, before = state, (0.0, 0.0)
    for _ in range(steps):
        row = results[episode]
        if row[LENGTH] == 0:
            state, row[DISCOUNT] = dynamics.start(world), 1.0
        action = _greedy(learner, learner.admissible, state, scores)
        state, reward, ended = dynamics.outcome(state, action, dynamics.disturbance(state, world))
        row[RETURN] += reward
        row[LENGTH] += 1
        if row[DISCOUNT] > _NEGLIGIBLE:
            row[DISCOUNTED] += row[DISCOUNT] * reward
            row[DISCOUNT] *= gamma

        certain = world.draws() == first_draw
        if ended or row[LENGTH] >= max_steps:
            if certain:
                _repeat_first(results)
            episode = len(results) if certain else episode + 1
            if episode == len(results):
                break
        elif row[LENGTH] == _LEAD_IN:
            lap_start, before = state, (row[RETURN], row[DISCOUNTED])
        elif row[LENGTH] == _LEAD_IN + _LAP and certain and state == lap_start:
            _add_laps(row, before, max_steps, gamma)
    return state, episode


@lane_kernel
def play_lanes(
    lanes: int,
    dynamics: Dynamics,
    max_steps: int,
    gamma: float,
    learner: Learner,
    scores: Floats,
    world: Rng,
    first_draw: int,
    results: Floats,
    example: State,
    place: Floats,
    first_world: Rng,
    means: Floats,
    steps: int,
    begins: bool,
) -> bool:
    """The same for several runs, with the ``means`` of the first columns of their results.

    ``place`` keeps each one's state and episode, until a new test ``begins``.
    """
    state, episode = from_row(example, place), 0 if begins else int(place[-1])
    if begins:
        for k in range(len(world.words)):
            world.words[k] = first_world.words[k]
        for k in range(len(results)):
            fill(results[k], results.shape[1], 0.0)
    if episode < len(results):
        fixed = dynamics, max_steps, gamma, learner, scores, world, first_draw, results
        state, episode = play_steps(*fixed, state, episode, steps)
    keep(place, state, episode)
    for column in range(len(means)):
        means[column] = mean_of(results[:, column])
    return True


@jitable
def mean_of(numbers: Floats | list[float]) -> float:
    """With what each addition rounds away put back (Knuth's two-sum), so ten tenths make one."""
    total = lost = 0.0
    for k in range(len(numbers)):
        before, total = total, total + numbers[k]
        added = total - before
        lost += (before - (total - added)) + (numbers[k] - added)
    return (total + lost) / len(numbers)


@jitable
def _repeat_first(results: Floats) -> None:
    for episode in range(1, len(results)):
        for column in range(results.shape[1]):
            results[episode, column] = results[0, column]


@jitable
def _add_laps(row: Floats, before: tuple[float, float], max_steps: int, gamma: float) -> None:
    """Repeat the lap that led from ``before`` to ``row``, as often as leaves the episode going."""
    laps, fading = float((max_steps - 1 - int(row[LENGTH])) // _LAP), math.pow(gamma, _LAP)
    faded_laps = laps if fading == 1 else fading * (1 - math.pow(fading, laps)) / (1 - fading)
    row[RETURN] += laps * (row[RETURN] - before[0])
    row[LENGTH] += laps * _LAP
    row[DISCOUNTED] += faded_laps * (row[DISCOUNTED] - before[1])
    row[DISCOUNT] *= math.pow(fading, laps)
