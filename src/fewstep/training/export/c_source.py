"""A policy as one C99 file, with test vectors whose answers come from ``runtime``."""

import re
from typing import Any

import jinja2
import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.guard import Guard
from fewstep.core.guarded import GuardedController
from fewstep.core.history import Controller
from fewstep.core.task import NO_BOUND
from fewstep.training.bridge.spaces import bounds_of, from_described
from fewstep.training.export.runtime import Policy, unflatten

_VECTORS, _WIDTH = 64, 96
_LONGEST_NAME = 500  # characters; C99 promises only 4,095 bytes in a string
_TOLERANCE = 1e-9  # of an action's size, since libraries round tanh differently


def c_source(policy: Policy, stem: str) -> str:
    """Every name in the file starts with ``stem``, so that several policies can be linked."""
    about, arrays = policy.about, policy.arrays
    name = re.sub(r"[^A-Za-z0-9]+", "_", stem).strip("_").lower()
    name = name if name[:1].isalpha() else f"policy_{name}".rstrip("_")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fewstep.training.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals |= {"array": _array, "np": np}
    templates.filters["quoted"] = _string
    observations, baselines, actions = _test_vectors(policy)
    return templates.get_template("policy.c.jinja").render(
        name=name,
        NAME=name.upper(),
        about=about,
        a=arrays,
        kind=about["features"],
        history=policy.history,
        guard=policy.guard,
        corrects=policy.guard is not None and policy.guard.baseline != "none",
        maskless=about["features"] == "linear" or about.get("max_move"),
        actuators=actions.shape[1],
        baselines=baselines,
        readings=observations.shape[1],
        counts=[len(line) for line in about["action_levels"]],
        layers=[arrays[key] for key in arrays if key.startswith("weights_")],
        biases=[arrays[key] for key in arrays if key.startswith("bias_")],
        limit_ends=policy.guard.limits if policy.guard else _limit_ends(about),
        observations=observations,
        actions=actions,
        tolerances=_TOLERANCE * np.abs(actions).max(axis=0),
    )


def _limit_ends(about: dict[str, Any]) -> Floats:
    pairs = [about["limits"].get(it, (None, None)) for it in about.get("observation_columns", ())]
    ends = np.array(pairs, float).reshape(-1, 2)
    return np.where(np.isnan(ends), [-np.inf, np.inf], ends).T


def _test_vectors(policy: Policy) -> tuple[Floats, Floats, Floats]:
    """Observations in turn, a little past the known range too, a baseline's actions if the policy
    corrects one, and the controller's.
    """
    about, rng = policy.about, np.random.default_rng(0)
    low, high, _ = bounds_of(from_described(about["observation_space"]))
    if about["features"] == "table":
        counts, forbidden = policy.arrays["counts"], policy.arrays["forbidden"]
        can_act = np.broadcast_to(~forbidden.all(axis=-1), counts.prod())
        rows = rng.permutation(np.flatnonzero(can_act))[:_VECTORS]
        observations = low + np.column_stack(np.unravel_index(rows, counts))
    else:
        ends = np.array(about.get("seen_range", (low, high)))
        low, high = np.where(np.abs(ends) < NO_BOUND, ends, [[-3.0], [3.0]])
        # The steps are small at first, or else a controller with history would only saturate.
        reach = np.linspace(0.05, 1.1, _VECTORS)[:, None] * (high - low) / 2
        observations = (low + high) / 2 + reach * rng.uniform(-1, 1, reach.shape)
    if policy.guard is not None:
        return _guarded(policy, policy.guard, observations, rng)
    mask = np.ones(policy.arrays["forbidden"].shape[-1], bool) if about["needs_mask"] else None
    control = Controller(
        lambda point, mask: policy.choose(policy.state(point), mask), policy.history
    )
    return observations, np.zeros(0), np.array([control(it, mask) for it in observations])


def _guarded(
    policy: Policy, guard: Guard, points: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    baselines = rng.uniform(guard.bounds[0], guard.bounds[1], (len(points), len(guard.whole)))
    formed = [policy.formed(it) for it in baselines]
    coming, rows = iter(formed), []
    control = GuardedController(
        policy, None if guard.baseline == "none" else lambda _: next(coming)
    )
    for point, baseline in zip(points, formed, strict=True):
        control(observation := unflatten(policy.about["observation_space"], iter(point)))
        rows.append((policy.readings(observation), policy.action_numbers(baseline), control.exact))
    observations, baselines, actions = (np.array(it, float) for it in zip(*rows, strict=True))
    return observations, baselines, actions


def _array(name: str, values: Any) -> str:
    """The definition of a flat constant array, in the smallest type that holds it exactly."""
    flat = np.ravel(values)
    if flat.dtype.kind == "f":
        kind, suffix = ("float", "f") if flat.dtype == np.float32 else ("double", "")
        items = [f"{it!s}{suffix}" for it in np.nan_to_num(flat)]
    else:
        most = int(flat.max(initial=0))
        kind = f"unsigned {'char' if most < 2**8 else 'short' if most < 2**16 else 'long'}"
        items = [str(it) for it in flat.astype(np.int64).tolist()]
    items = items or ["0"]  # C has no empty arrays.
    width = max(1, _WIDTH // (2 + max(map(len, items))))
    rows = ",\n    ".join(", ".join(items[at : at + width]) for at in range(0, len(items), width))
    return f"static const {kind} {name}[{len(items)}] = {{\n    {rows}\n}};"


def _string(text: str) -> str:
    r"""A string literal that no text can end, and that holds no comment, trigraph or line break.

    >>> print(_string('a"*/ é??/'))
    "a\042\052/ \303\251\077\077/"
    """
    encoded = text[:_LONGEST_NAME].encode(errors="replace")
    escaped = re.sub(rb'[^ -~]|["*?\\]', lambda found: b"\\%03o" % found[0][0], encoded)
    return f'"{escaped.decode()}"'
