"""One refit of a loop: fit the plant, tune the controller, and decide how far to trust it."""

import math
from dataclasses import replace

import numpy as np

from fewstep.agents.loop.journal import ANOTHER, BASELINE, CHARGE, OURS, TIME, Journal
from fewstep.agents.loop.tuned import RATES, TRUSTS, UPSET_RATE, Tuned, reading_lags
from fewstep.core.arrays import Flags, Floats
from fewstep.core.guard import Guard
from fewstep.core.history import History
from fewstep.core.log import RewardFormula
from fewstep.core.reading_limits import Limits
from fewstep.models.loops.outside import outside_inputs, without_doubtful
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import BLOCKS, Record, Windows, faded
from fewstep.models.loops.replay import Control, Models, Played, replayed
from fewstep.models.loops.rewards import LearnedReward, paid_for
from fewstep.models.loops.set_points import tracked_errors
from fewstep.planning.live_tuning import LiveTuner
from fewstep.planning.regulator import Family, Regulator

_WINDOW, _SHORTEST, _MODELS, _BATCHES = 200, 10, 16, 10
_LOAD = 0.05  # of the action's range
_MARGIN, _BAND = 0.15, 0.02  # of a reading's range
_SURE, _SLIGHT = 1.5, 0.01  # standard errors, and a share of the cost
_SURPRISE, _NEGLIGIBLE = 3.0, 0.2  # in ordinary errors, and in spreads of a reading's changes
_DITHER_COST, _DITHER_UNTIL, _DITHER_SIZES = 0.025, 2000, (0.002, 0.05)
_WARINESS = (12, 12, 6, 1)  # by level of trust, what the band at a limit is multiplied by
_EVEN = 0.3
_UPSET = 3.0  # times the worst stretch so far


def plant_of(
    record: Record, reward: RewardFormula | None, limited: Flags, rng: np.random.Generator
) -> Fit | None:
    """None if no reading is seen to answer the action, or no reward to depend on anything."""
    outside = outside_inputs(record, [""] * record.readings.shape[1])
    if outside.all() or not np.ptp(record.rewards):
        return None
    if reward is None or not _gives_the_rewards(reward, record):
        # A cost of noisy readings is the noisier the larger it is, and offsets lie in the small.
        shortfalls = record.rewards.max() - record.rewards
        weights = 1 / (shortfalls / shortfalls.mean() + _EVEN) ** 1.5
        reward = LearnedReward(record, outside, weights)
    outside = without_doubtful(outside, record, reward, limited)
    return Plant(record, outside, paid_for(record, reward), rng), reward


type Fit = tuple[Plant, RewardFormula]


def _gives_the_rewards(reward: RewardFormula, record: Record) -> bool:
    """A user's function with an ``if`` in it takes only one step at a time, which is too slow."""
    steps = (it[None, None] for it in (record.earlier, record.signals, record.successors))
    try:
        errors = reward(*steps) - record.rewards
    except Exception:
        return False
    return bool(np.abs(errors).max() <= 1e-3 * np.ptp(record.rewards))


def foresees(plant: Plant, new: Flags) -> bool:
    """Whether a model of the earlier steps predicts the ``new`` ones about as well as those."""
    record = plant.record
    is_old = np.bincount(record.blocks, new, BLOCKS) == 0
    before, after = plant.kept & is_old[record.blocks], plant.kept & new
    if not (before.any() and after.any()):
        return False
    changes = (record.successors - record.readings)[:, ~plant.outside]
    errors = np.abs(changes - (plant.design @ plant.model(is_old * 1.0))[:, ~plant.outside])
    usual = np.maximum(_SURPRISE * errors[before].mean(0), _NEGLIGIBLE * np.abs(changes).mean(0))
    return bool((errors[after].mean(axis=0) <= usual).all())


class Refit:
    def __init__(
        self,
        fit: Fit,
        journal: Journal,
        guard: Guard,
        old: Tuned,
        effort: float,
        rng: np.random.Generator,
    ) -> None:
        (self._plant, self._reward), self._journal, self._old, self._rng = fit, journal, old, rng
        self._effort = effort
        record = self._record = self._plant.record
        self._models = Models.drawn(self._plant, np.ones(_MODELS), rng)
        self._unit = np.minimum(np.ptp(guard.bounds, axis=0), 2 * np.ptp(record.actions, axis=0))
        self._windows = _windows(record, np.ones(len(record), bool))
        charge = journal.rows[:, CHARGE]
        rivals = (charge == BASELINE, charge == ANOTHER, charge != OURS, charge >= 0)
        self._reference = next(
            it for it in (_windows(record, own) for own in rivals) if it.lengths.sum() >= 50
        )
        """The stretches of the controller that is to be beaten."""
        self._guard = self._laid_out(guard)

    def tuned(
        self, full: History, lags: int | str, dither: Floats, t: int, promotions: int
    ) -> Tuned:
        """``full`` is the history that the loop keeps, of which the controller may use less."""
        record, old = self._record, self._old
        used = max(old.lags, 2 + max(self._plant.delays)) if isinstance(lags, str) else lags
        history = record.history(reading_lags(lags), used, RATES if lags else ())
        places = _places(history, full)
        regulator = self._regulator(history, places)
        weights = np.zeros_like(old.weights)
        weights[places], resting = np.split(regulator.weights, [len(places)])

        saving, error, is_safe = self._compared(regulator)
        level = 0
        if is_safe and saving > (-error if old.level else _SLIGHT + _SURE * error):
            # The first refit has no earlier one whose model could be put to the test.
            since = max(old.step, t - len(record) // 3)
            is_foreseen = foresees(self._plant, self._journal.rows[:, TIME] >= since)
            level = min(old.level + promotions * is_foreseen, len(TRUSTS) - 1)
        best, worst = record.rewards.max(), faded(record.rewards, UPSET_RATE).min()
        return Tuned(
            weights,
            resting.T.copy(),
            TRUSTS[level] * self._unit,
            self._guard.known,
            self._guard.fade,
            self._guard.band * _WARINESS[level if self._guard.baseline != "none" else -1],
            self._guard.effects,
            self._dither(regulator, dither, t),
            step=t,
            level=level,
            lags=used,
            saving=saving,
            upset=float(best - _UPSET * (best - worst)),
        )

    def _laid_out(self, guard: Guard) -> Guard:
        plant, record = self._plant, self._record
        seen = np.vstack([record.readings, record.successors])
        low, high = seen.min(axis=0), seen.max(axis=0)
        least = 1e-6 * np.maximum(np.abs(low), np.abs(high)) + 1e-12
        fade = np.maximum(_MARGIN * (high - low), least)
        noise = np.median(np.abs(np.diff(self._models.errors[0], axis=0)), axis=0) * ~plant.outside
        band = np.maximum(np.maximum(_BAND * (high - low), noise), least)
        known = np.array([low - fade, high + fade])
        return guard._replace(known=known, fade=fade, band=band, effects=self._effects())

    def _effects(self) -> Floats:
        """The sign of each reading's answer to a small step of each actuator."""
        record, count = self._record, len(self._unit)
        starts, lengths = self._windows
        windows = Windows(starts, np.minimum(lengths, max(self._plant.delays) + _SHORTEST))
        answers = []
        for step in 0.02 * np.diag(self._unit):
            played = self._played(lambda _, rows, step=step: record.actions[rows] + step, windows)  # type: ignore[misc]
            rows = np.minimum(starts + np.arange(len(played.counts))[:, None], len(record) - 1)
            departures = played.successors - record.successors[rows][:, None]
            answers.append(np.median((played.counts[..., None] * departures).sum((0, 2)), axis=0))
        sizes = np.abs(effects := np.column_stack(answers).reshape(-1, count))
        is_felt = (sizes > 0.2 * sizes.max(axis=1, keepdims=True)) & ~self._plant.outside[:, None]
        return np.asarray(np.sign(effects) * is_felt)

    def _regulator(self, history: History, places: list[int]) -> Regulator:
        plant, record, old, guard = self._plant, self._record, self._old, self._guard
        intended = record.actions - self._journal.dither
        states, errors = record.states(history, intended), None
        if history.rates and not guard.whole.any():
            errors = tracked_errors(record, self._reward, plant.outside)
            errors = errors if len(errors) == len(guard.whole) else None
        regulator = Regulator(record, history, states, guard, np.zeros(0))
        matters = plant.matters.copy()
        if errors is not None:
            matters[: history.readings] |= errors[:, 1:].any(axis=0)
        family, resting = Family(regulator, matters, errors), np.array(history.resting).T
        blind = 0 * intended + intended.mean(axis=0)
        if errors is not None:
            blind = np.vstack([intended[:1], intended[:-1]])
        firsts = [np.vstack([family.nearest(it), resting]) for it in (intended, blind)]
        if old.step:
            earlier = family.nearest(old.weights[0] + states @ old.weights[places[1:]])
            firsts += [np.vstack([earlier, it]) for it in (old.resting.T, resting)]
        tuner = LiveTuner(
            plant, self._reward, self._aims(), self._windows, errors, self._effort, self._rng
        )
        # Loads that the steps never showed make it worth having some integral action.
        loads = _LOAD * (errors is not None) * np.ptp(record.actions, axis=0)
        loads = loads * self._rng.normal(size=(tuner.count, 1, len(loads)))
        directions = family.directions(bool(history.rates) and (record.ages == 0).sum() >= 5)
        tested = replace(regulator, loads=loads, shifts=tuner.shifts)
        return replace(
            regulator, weights=tuner.descended(tested, np.array(firsts), directions).weights
        )

    def _aims(self) -> Limits:
        """The tuner stays out of the guard's band, but for what the old controller safely used."""
        (low, high), band = self._guard.limits, self._guard.band
        went = self._record.successors[_rows(self._reference)]
        least, most = went.min(axis=0), went.max(axis=0)
        # The model is a guess beyond the readings seen, so it may only go halfway into the rest.
        seen = self._record.successors
        floor = np.maximum(low + band, (low + seen.min(axis=0)) / 2 - band)
        ceiling = np.minimum(high - band, (high + seen.max(axis=0)) / 2 + band)
        return Limits(
            np.where(least > low, np.minimum(least - band, floor), floor),
            np.where(most < high, np.maximum(most + band, ceiling), ceiling),
        )

    def _compared(self, regulator: Regulator) -> tuple[float, float, bool]:
        """The share of the old controller's cost that it saves, under the same disturbances and
        the same dither; the standard error of that; and whether it keeps the limits as well.
        """
        record, rows = self._record, _rows(self._reference)
        dithered = replace(regulator, dither=self._journal.dither)
        played = self._played(dithered.started(), self._reference)
        lived = played.counts[:, 0].T > 0
        gains = played.rewards.transpose(1, 2, 0)[:, lived] - record.rewards[rows]
        cost = record.rewards.max() - record.rewards[rows].mean() + 1e-300
        batches = [it.mean() for it in np.array_split(np.median(gains, axis=0), _BATCHES)]
        error = math.hypot(np.std(batches, ddof=1) / _BATCHES**0.5, gains.mean(axis=1).std(ddof=1))
        limits = Limits(*self._guard.limits)
        breaches = np.median(limits.passed(played.successors).transpose(1, 2, 0)[:, lived].sum(1))
        is_safe = bool(breaches <= limits.passed(record.successors[rows]).sum())
        return float(np.median(gains.mean(axis=1)) / cost), error / cost, is_safe

    def _dither(self, regulator: Regulator, present: Floats, t: int) -> Floats:
        """As much as costs a small share of the old controller's cost, and less as time goes on."""
        record, noise = self._record, self._journal.dither
        scaled = noise * present / np.maximum(3**0.5 * noise.std(axis=0), 1e-300)
        earned = []
        for sign in (0, 1, -1):
            control = replace(regulator, dither=sign * scaled).started()
            played = self._played(control, self._windows, slice(1))
            earned.append(np.average(played.rewards, weights=played.counts))
        usual = record.rewards.max() - record.rewards[_rows(self._reference)].mean()
        fading = min(_DITHER_UNTIL / t, 1.0)
        cost = max(earned[0] - (earned[1] + earned[2]) / 2, 1e-300)
        wanted = present * min(math.sqrt(max(_DITHER_COST * usual, 0) / cost) * fading, 2.0)
        least, most = np.outer(_DITHER_SIZES, self._unit)
        return np.asarray(np.clip(wanted, least * fading, most * fading))

    def _played(self, control: Control, windows: Windows, some: slice = slice(None)) -> Played:
        models = Models(*(it[some] for it in self._models))
        every = Windows(*(np.tile(it, (len(models.gains), 1)) for it in windows))
        return replayed(self._plant, self._reward, models, control, every)


def _windows(record: Record, wanted: Flags) -> Windows:
    """Pieces of the unbroken stretches in which most rows are ``wanted``."""
    firsts = np.flatnonzero(record.ages == 0)
    pieces = [
        piece
        for stretch in np.split(np.arange(len(record)), firsts[1:])
        for piece in _pieces(stretch, wanted)
        if len(piece) >= min(_SHORTEST, len(stretch)) and wanted[piece].mean() > 0.5
    ]
    return Windows(np.array([it[0] for it in pieces], int), np.array([*map(len, pieces)], int))


def _pieces(rows: np.ndarray, wanted: Flags) -> list[np.ndarray]:
    at = np.flatnonzero(wanted[rows])
    rows = rows[at[0] : at[-1] + 1] if len(at) else rows
    return np.array_split(rows, -(-len(rows) // _WINDOW))


def _rows(windows: Windows) -> np.ndarray:
    return np.concatenate(
        [start + np.arange(length) for start, length in zip(*windows, strict=True)]
    )


def _places(part: History, full: History) -> list[int]:
    """Where [1, y, m] of a shorter history lies in that of the ``full`` one."""

    def keys(history: History) -> list[tuple[int, float, int]]:
        kinds = list(zip(history.roots(), history.rates, strict=True))
        return [(*it, kinds[:at].count(it)) for at, it in enumerate(kinds)]

    first, every = 1 + part.readings, keys(full)
    return [*range(first), *(first + every.index(it) for it in keys(part))]
