"""Asking a run for its values and actions over a plane of states, to draw them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.settings import number, whole
from fewstep.core.task import Countable
from fewstep.envs import Grid, InvertedPendulum, MountainCar, Reservoir
from fewstep.envs.grid import MOVES
from fewstep.envs.grid_map import OPEN, START, WALL
from fewstep.reports.run_figures import StateMap, run_figure
from fewstep.training.bridge.sources import AnyEnv
from fewstep.training.bridge.tasks import compiled_in
from fewstep.training.evaluation.policy import Policy
from fewstep.training.loop.session import Session

Ranges = Sequence[Sequence[float]]

_MOST_CELLS, _SAMPLES, _ON_A_LINE = 100, 61, 2_000
_UNBOUNDED, _USUAL_REACH = 1e6, 2.0
_NEAR_UPRIGHT = np.array([np.pi / 4, 2.0])  # Its bounds are mostly states that no pole reaches.
_NAMES: dict[type, tuple[Sequence[str], Sequence[str]]] = {
    Grid: (("row", "column"), ("up", "right", "down", "left")),
    InvertedPendulum: (("angle", "angular velocity"), ("−50 N", "0 N", "+50 N")),
    MountainCar: (("position", "velocity"), ("left", "coast", "right")),
    Reservoir: (("season", "storage"), ()),
}


def plot_run(
    session: Session, env: AnyEnv, dimensions: Sequence[int] | None, ranges: Ranges | None
) -> Figure:
    episodes = session.episodes()
    states = None if session.supervision else state_map(session, env, dimensions, ranges)
    return run_figure((episodes[:, 3], episodes[:, 0]), states)


def state_map(
    session: Session,
    given: AnyEnv,
    dimensions: Sequence[int] | None = None,
    ranges: Ranges | None = None,
) -> StateMap:
    policy, env = Policy(session), compiled_in(given)
    space, codec = session.task.observations, session.observations
    countable = isinstance(space, Countable)
    if isinstance(space, Countable):
        low, high = np.zeros(len(space.shape)), np.array(space.shape) - 1.0
        middle = high // 2
    else:
        low, high = _finite(space.low, space.high)
        if isinstance(env, InvertedPendulum):
            low, high = -_NEAR_UPRIGHT, _NEAR_UPRIGHT
        middle = (low + high) / 2
    across = _chosen(dimensions, len(low), is_grid=isinstance(env, Grid))
    spans = _spans(ranges, [(low[d], high[d]) for d in across], countable)
    lines = [_line(first, last, countable, len(across)) for first, last in spans]

    points = np.tile(middle, (len(lines[-1]) if across[1:] else 1, len(lines[0]), 1))
    points[..., across] = np.stack(np.meshgrid(*lines), axis=-1).reshape(*points.shape[:2], -1)
    values, actions = np.full((2, *points.shape[:2]), np.nan)
    levels = session.task.action_space.levels
    for place in np.ndindex(values.shape):
        state: Any = tuple(points[place])
        if isinstance(space, Countable):
            state = int(np.ravel_multi_index(tuple(map(int, state)), space.shape))
        if not isinstance(env, Grid) or env.cells.flat[state] in (OPEN, START):
            observation = codec.decode(state)
            values[place] = policy.value(observation)
            actions[place] = levels.nearest(session.actions.encode(policy.action(observation)))

    names, action_names = _NAMES.get(type(env), ((), ()))
    names = names or [f"observation[{d}]" if len(low) > 1 else "state" for d in range(len(low))]
    held = [f"{names[d]} = {middle[d]:g}" for d in range(len(low)) if d not in across]
    notes = [f"With {', '.join(held[:4])}{', ...' if held[4:] else ''}."] if held else []
    if not isinstance(space, Countable) and ranges is None:
        guessed = [names[d] for d in across if max(space.high[d], -space.low[d]) >= _UNBOUNDED]
        notes += [f"The span of {name} is a guess, since it has no bounds." for name in guessed]
    upright = isinstance(env, Grid) and across == [1, 0] and values.shape == env.shape
    return StateMap(
        lines[0],
        lines[1] if across[1:] else None,
        names[across[0]],
        names[across[-1]],
        values,
        actions,
        action_names or [_spelled(point) for point in session.task.action_space.grid.points],
        MOVES if upright else None,
        " ".join(notes),
        _letters(env) if upright and isinstance(env, Grid) else (),
    )


def _letters(grid: Grid) -> list[tuple[int, int, str]]:
    places = np.argwhere((grid.cells != OPEN) & (grid.cells != WALL)).tolist()
    return [(row, column, chr(grid.cells[row, column])) for row, column in places]


def _finite(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A side with no bound is cut off a little way from zero, or from the other side."""
    below, above = low > -_UNBOUNDED, high < _UNBOUNDED
    first = np.where(below, low, np.where(above, np.minimum(high, 0), 0) - _USUAL_REACH)
    return first, np.where(above, high, np.maximum(first, 0) + _USUAL_REACH)


def _chosen(dimensions: Sequence[int] | None, count: int, is_grid: bool) -> list[int]:
    if dimensions is None:
        return [1, 0] if is_grid else [0, 1][:count]
    chosen = [whole("a dimension", d, least=0, most=count - 1) for d in np.ravel(dimensions)]
    if not 1 <= len(set(chosen)) == len(chosen) <= 2:
        raise SettingError(f"dimensions must be one or two different numbers, not {dimensions!r}.")
    return chosen


def _spans(ranges: Any, bounds: list[tuple[float, float]], countable: bool) -> list[Any]:
    if ranges is None:
        return bounds
    if np.shape(np.array(ranges, object)) != (len(bounds), 2):
        raise SettingError(f"ranges needs a (low, high) for each of the {len(bounds)} dimensions.")
    spans = []
    for (first, last), (least, most) in zip(ranges, bounds, strict=True):
        within = {"least": least, "most": most} if countable else {}
        first = number("a range's low end", first, **within)
        spans.append((first, number("a range's high end", last, above=first, **within)))
    return spans


def _line(first: float, last: float, countable: bool, dimensions: int) -> Any:
    if not countable:
        return np.linspace(first, last, _SAMPLES)
    most = _MOST_CELLS if dimensions == 2 else _ON_A_LINE
    return np.arange(int(first), int(last) + 1, int(last - first) // most + 1)


def _spelled(point: Floats) -> str:
    return ", ".join(f"{amount:.3g}" for amount in point)
