"""One refit of a loop: tune the controller in the fitted plant, and decide how far to trust it."""

import math
from dataclasses import replace

import numpy as np

from fewstep.agents.loop.journal import ANOTHER, BASELINE, CHARGE, OURS, TIME, Journal
from fewstep.agents.loop.modelling import Fit, foresees
from fewstep.agents.loop.tuned import RATES, TRUSTS, UPSET_RATE, Tuned, reading_lags
from fewstep.core.arrays import Flags, Floats
from fewstep.core.guard import Guard
from fewstep.core.history import History
from fewstep.core.reading_limits import Limits
from fewstep.models.loops.record import Record, Windows, faded
from fewstep.models.loops.replay import Control, Models, Played, replayed
from fewstep.models.loops.set_points import tracked_errors
from fewstep.planning.live_tuning import LiveTuner
from fewstep.planning.overriding import Forecaster
from fewstep.planning.regulator import Family, Regulator

_WINDOW, _SHORTEST, _MODELS, _BATCHES = 200, 10, 16, 10
_LOAD = 0.05  # of the action's range
_MARGIN, _BAND = 0.15, 0.02  # of a reading's range
_SURE, _SLIGHT = 1.5, 0.01  # standard errors, and a share of the cost
_DITHER_COST, _DITHER_UNTIL, _DITHER_SIZES = 0.025, 2000, (0.002, 0.05)
_WARINESS = (12, 12, 6, 1)  # by level of trust, what the band at a limit is multiplied by
_UPSET = 3.0  # times the worst stretch so far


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
        self._fit, self._effort = fit, effort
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
        self._guard, self._limits = guard, Limits(*np.array(guard.limits))
        seen = np.vstack([record.readings, record.successors])
        low, high = seen.min(axis=0), seen.max(axis=0)
        least = 1e-6 * np.maximum(np.abs(low), np.abs(high)) + 1e-12
        self._fade = np.maximum(_MARGIN * (high - low), least)
        self._known = np.array([low - self._fade, high + self._fade])
        noise = np.median(np.abs(np.diff(self._models.errors[0], axis=0)), axis=0)
        self._band = np.max([_BAND * (high - low), noise * ~self._plant.outside, least], axis=0)

    def tuned(
        self, full: History, lags: int | str, dither: Floats, t: int, promotions: int
    ) -> Tuned:
        """``full`` is the history that the loop keeps, of which the controller may use less."""
        record, old = self._record, self._old
        used = max(old.lags, 2 + max(self._plant.delays)) if isinstance(lags, str) else lags
        history = record.history(reading_lags(lags), used, RATES if lags else ())
        places = _places(history, full)
        states = record.states(history, record.actions - self._journal.dither)
        blank = Regulator(record, history, states, self._guard, np.zeros(0))
        forecaster = Forecaster(*self._fit, self._models, blank, self._unit, self._band, self._rng)
        ahead, margins = forecaster()
        guard = self._guard._replace(
            overrides=self._guard.overriding(ahead.tolist(), margins.tolist())
        )
        regulator = self._regulator(replace(blank, guard=guard), places)
        weights, wide = np.zeros_like(old.weights).T, np.zeros_like(old.forecasts)
        weights[places], resting = np.split(regulator.weights, [len(places)])
        wide[:, [*places, *range(-len(self._unit), 0)]] = ahead

        saving, error, is_safe = self._compared(regulator)
        level = 0
        if is_safe and saving > (-error if old.level else _SLIGHT + _SURE * error):
            # The first refit has no earlier one whose model could be put to the test.
            since = max(old.step, t - len(record) // 3)
            is_foreseen = foresees(self._plant, self._journal.rows[:, TIME] >= since)
            level = min(old.level + promotions * is_foreseen, len(TRUSTS) - 1)
        best, worst = record.rewards.max(), faded(record.rewards, UPSET_RATE).min()
        wariness = _WARINESS[level if guard.baseline != "none" else -1]
        return Tuned(
            weights=weights.T.tolist(),
            resting=resting.T.tolist(),
            trust=(TRUSTS[level] * self._unit).tolist(),
            known=self._known.tolist(),
            fade=self._fade.tolist(),
            band=(wariness * self._band).tolist(),
            forecasts=wide.tolist(),
            margins=margins.tolist(),
            dither=self._dither(regulator, dither, t).tolist(),
            step=t,
            level=level,
            lags=used,
            saving=saving,
            upset=float(best - _UPSET * (best - worst)),
        )

    def _regulator(self, regulator: Regulator, places: list[int]) -> Regulator:
        plant, record, old = self._plant, self._record, self._old
        history, whole, errors = regulator.history, regulator.guard.whole, None
        intended = record.actions - self._journal.dither
        if history.rates and not any(whole):
            errors = tracked_errors(record, self._reward, plant.outside)
            errors = errors if len(errors) == len(whole) else None
        matters = plant.matters.copy()
        if errors is not None:
            matters[: history.readings] |= errors[:, 1:].any(axis=0)
        family, resting = Family(regulator, matters, errors), np.array(history.resting).T
        blind = 0 * intended + intended.mean(axis=0)
        if errors is not None:
            blind = np.vstack([intended[:1], intended[:-1]])
        firsts = [np.vstack([family.nearest(it), resting]) for it in (intended, blind)]
        if old.step:
            weights = np.transpose(old.weights)[places]
            earlier = family.nearest(weights[0] + regulator.states @ weights[1:])
            firsts += [np.vstack([earlier, it]) for it in (np.transpose(old.resting), resting)]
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
        """The tuner stays out of the guard's band, but for what the old controller used."""
        (low, high), band = self._limits, self._band
        went = self._record.successors[_rows(self._reference)]
        least, most = went.min(axis=0), went.max(axis=0)
        # The model is a guess beyond the readings seen, so it may only go halfway into the rest.
        seen = self._record.successors
        floor = np.maximum(low + band, (low + seen.min(axis=0)) / 2 - band)
        ceiling = np.minimum(high - band, (high + seen.max(axis=0)) / 2 + band)
        return Limits(
            np.minimum(np.maximum(least, low) - band, floor),
            np.maximum(np.minimum(most, high) + band, ceiling),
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
        limits = self._limits
        is_past = limits.passed(record.successors[rows])
        gains[:, is_past] = 0  # What was earned past a limit is nothing to match.
        cost = record.rewards.max() - record.rewards[rows].mean() + 1e-300
        batches = [it.mean() for it in np.array_split(np.median(gains, axis=0), _BATCHES)]
        error = math.hypot(np.std(batches, ddof=1) / _BATCHES**0.5, gains.mean(axis=1).std(ddof=1))
        breaches = np.median(limits.passed(played.successors).transpose(1, 2, 0)[:, lived].sum(1))
        is_safe = bool(breaches <= is_past.sum())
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
