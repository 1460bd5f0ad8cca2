"""The code of an exported policy. It is copied into that file, so it needs only NumPy."""

import base64
import functools
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewstep.core.guard import Guard, Override
from fewstep.core.guarded import GuardedController
from fewstep.core.history import Controller, History
from fewstep.training.bridge.mask_forms import allowed_by


class Policy:
    """The greedy action of a trained run."""

    def __init__(self, about: dict[str, Any], arrays: dict[str, Any]) -> None:
        self.about, self.arrays = about, arrays
        self.history = History(**about["history"]) if "history" in about else None
        self.guard = None
        if "guard" in about:
            overrides = [Override(*it) for it in about["guard"]["overrides"]]
            self.guard = Guard(**about["guard"])._replace(overrides=overrides)

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        if self.guard is not None and self.guard.baseline != "none":
            raise ValueError("This policy corrects a baseline, so use controller(baseline).")
        if self.history is not None or self.about.get("max_move"):
            raise ValueError("This policy remembers earlier steps, so use controller().")
        if self.guard is not None:
            return self.controller()(observation, mask)
        return self.action(self.readings(observation), mask)

    def readings(self, observation: Any) -> Any:
        try:
            return self.state(self.numbers(observation))
        except (TypeError, ValueError, LookupError) as error:
            raise ValueError(f"The observation {observation!r} does not fit: {error}.") from None

    def controller(self, baseline: Any = None) -> Controller | GuardedController:
        """A function to call at each step. It keeps any history that the policy uses."""
        if self.guard is not None:
            return GuardedController(self, baseline)
        if baseline is not None:
            raise ValueError("This policy was trained with no baseline, so it takes none.")
        policy = self if self.history is None else self.action
        return Controller(policy, self.history, self.about.get("observation_columns"))

    def action(self, state: Any, mask: Any) -> Any:
        return self.formed(self.choose(state, mask))

    def formed(self, numbers: Any) -> Any:
        return unflatten(self.about["action_space"], iter(numbers))

    def action_numbers(self, action: Any) -> Any:
        """In the order of the space's parts. What does not fit is left for the caller to refuse."""
        try:
            return flatten(self.about["action_space"], action)
        except (TypeError, ValueError, LookupError):  # fmt: skip
            return action

    def choose(self, state: Any, mask: Any) -> Any:
        """The action as a flat array."""
        if mask is not None and (self.about["features"] == "linear" or self.about.get("max_move")):
            raise ValueError("Action masks cannot go with baseline, limits or max_move.")
        if self.about["features"] == "linear":
            return self.arrays["weights"][0] + state @ self.arrays["weights"][1:]
        allowed = np.flatnonzero(~self.forbidden(state, mask))
        if len(allowed) == 0:
            raise ValueError("The action mask allows no action.")
        best = allowed[self.scores(state)[allowed].argmax()]
        levels = self.about["action_levels"]
        digits = np.unravel_index(best, [len(line) for line in levels])
        numbers = np.array([line[digit] for line, digit in zip(levels, digits, strict=True)])
        if self.about["features"] == "network":
            smooth = self.arrays["continuous"]
            low, high = np.array(self.about["action_bounds"])[:, smooth]
            half, means = (high - low) / 2, self.network(state)[: smooth.sum()]
            numbers[smooth] = np.clip(low + half + half * np.tanh(means), low, high)
        return numbers

    def state(self, numbers: Any) -> Any:
        """The row of the table for a discrete observation, and otherwise its numbers."""
        point = np.array(numbers, float)
        if not np.isfinite(point).all():
            raise ValueError("it is not finite")
        if self.about["features"] != "table":
            return point
        digits, counts = point - self.arrays["first"], self.arrays["counts"]
        if ((digits < 0) | (digits >= counts) | (digits % 1 != 0)).any():
            raise ValueError("it is not one of the known states")
        return np.ravel_multi_index(tuple(digits.astype(int)), tuple(counts))

    def numbers(self, observation: Any) -> list[Any]:
        """A policy that was fitted to a log also takes its readings by name."""
        space, names = self.about["observation_space"], self.about.get("observation_columns")
        if names and hasattr(observation, "keys") and "keys" not in space:
            if missing := [name for name in names if name not in observation]:
                raise ValueError(f"it lacks {missing}")
            return [observation[name] for name in names]
        return flatten(space, observation)

    def forbidden(self, state: Any, mask: Any) -> Any:
        remembered = self.arrays["forbidden"]
        if mask is None:
            if self.about["needs_mask"]:
                raise ValueError("The admissible actions depend on the state, so give a mask.")
            return remembered[state] if remembered.ndim == 2 else remembered
        levels = [len(line) for line in self.about["action_levels"]]
        try:
            return ~allowed_by(mask, self.about["action_space"], levels)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The action mask {mask!r} does not fit: {error}.") from None

    def scores(self, state: Any) -> Any:
        if self.about["features"] == "network":
            logits = self.network(state)[2 * self.arrays["continuous"].sum() :]
            return logits @ self.arrays["spread"]
        arrays, weights = self.arrays, self.arrays["weights"]
        match self.about["features"]:
            case "table":
                return weights[state]
            case "tiles":
                cells = self.scaled(state)[:, None] * arrays["tiles"] + arrays["shifts"]
                active = arrays["offsets"] + (cells.astype(int) * arrays["strides"]).sum(axis=0)
                return weights[active].sum(axis=0)
            case "fourier":
                features = np.cos(self.scaled(state) @ arrays["waves"])
            case "radial":
                gaps = self.scaled(state)[:, None] - arrays["grid"]
                bumps = functools.reduce(np.multiply.outer, np.exp(arrays["sharpness"] * gaps**2))
                features = np.append(1.0, bumps)
            case _:
                x = np.clip((state - arrays["middle"]) * arrays["stretch"], -1.0, 1.0)
                gaps = np.square(x @ arrays["metric"] - arrays["centres"]).sum(axis=1)
                features = np.concatenate([[1.0], x, 1 / (1 + arrays["sharpness"] * gaps)])
                return weigh(weigh(features, weights), arrays["spread"])
        return weigh(features, weights)

    def network(self, state: Any) -> Any:
        """The continuous dimensions' means and log deviations, and then the others' logits."""
        arrays, depth = self.arrays, 0
        x = np.clip(
            (state - arrays["origin"]) / arrays["unit"], arrays["state_low"], arrays["state_high"]
        )
        varies = arrays["state_spread"] > 0
        x = (x - arrays["state_centre"]) * (varies / (arrays["state_spread"] + ~varies))
        while True:
            x, depth = x @ arrays[f"weights_{depth}"] + arrays[f"bias_{depth}"], depth + 1
            if f"weights_{depth}" not in arrays:
                return x
            half = x * (1 / np.sqrt((x * x).mean() + 0.01)) / 2
            x = half + half * np.tanh(half)

    def scaled(self, point: Any) -> Any:
        """Each dimension on [0, 1]: stretched if it has bounds, and otherwise squashed."""
        arrays = self.arrays
        if "low" not in arrays:
            return point
        offset, stretched = point - arrays["mean"], (point - arrays["low"]) * arrays["stretch"]
        squashed = 0.5 + 0.5 * offset / np.sqrt(offset**2 + 9 * arrays["variance"] + 1e-300)
        return np.clip(np.where(arrays["stretch"] > 0, stretched, squashed), 0.0, 1.0)


def unpacked(text: str) -> dict[str, Any]:
    with np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False) as arrays:
        return dict(arrays)


def weigh(features: Any, weights: Any) -> Any:
    """features @ weights, summed in one order so that equal columns tie exactly."""
    return (features[:, None] * weights).sum(axis=0)


def flatten(space: Any, value: Any) -> list[Any]:
    if "parts" in space:
        items = [value[key] for key in space["keys"]] if "keys" in space else value
        pairs = zip(space["parts"], items, strict=True)
        return [number for part, item in pairs for number in flatten(part, item)]
    if np.size(value) != np.size(space["low"]):
        raise ValueError(f"it has {np.size(value)} numbers, not {np.size(space['low'])}")
    return list(np.ravel(value))


def unflatten(space: Any, numbers: Iterator[float]) -> Any:
    if "parts" in space:
        items = tuple(unflatten(part, numbers) for part in space["parts"])
        return dict(zip(space["keys"], items, strict=True)) if "keys" in space else items
    if space["space"] == "Discrete":
        return round(next(numbers))
    values = np.fromiter(numbers, float, np.size(space["low"])).reshape(np.shape(space["low"]))
    return (values if space["dtype"].startswith("float") else values.round()).astype(space["dtype"])
