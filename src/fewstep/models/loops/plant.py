"""Models of a loop's plant: regressions of each reading's change on the history (NARX).

The earlier actions span any dead time. The fading averages let the regression act as a Kalman
filter would, so that neither a drifting load nor a sensor's noise is taken for the action's effect,
even under feedback (the direct method of Ljung, 1999, chapter 13). Squares of the actions allow
for a curved valve, and bumps for whatever else is not linear. To cancel a drifting load is to take
differences, so the bumps may enter by their change since the step before.
"""

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.features.placed import PlacedFeatures, frame_around, place_features
from fewstep.least_squares import Ridge
from fewstep.models.explaining import explains, fitted, standard
from fewstep.models.loops.record import BLOCKS, Record

_READING_LAGS, _ACTION_LAGS, _RATES = 3, (3, 5, 8, 12, 16, 24, 32), (1 / 4, 1 / 16, 1 / 64)
_ROWS_PER_LAG, _PASSES = 60, 6
_CENTRES, _ROWS_PER_CENTRE, _OVERLAP, _REACH = 32, 30, 3.0, 1.5
_SLIGHTLY, _PLAINLY = 0.02, 0.5  # shares of the errors
_IMPLIED = 1e-3  # of a column's spread
# The sizes to expect of coefficients, with every signal in units of its spread.
_PRESENT, _PAST, _BENT, _CURVED = 1.0, 0.3, (1e-4, 0.03), np.geomspace(1e-3, 10, 9)


class Plant:
    def __init__(
        self, record: Record, outside: Flags, paid: Flags, rng: np.random.Generator
    ) -> None:
        """``paid`` marks the readings that the reward depends on."""
        self.record, self.outside, size = record, outside, len(outside)
        self._unit = record.readings.std(axis=0)[~outside]
        self.lags, self.delays = self._dead_time()
        self.history = record.history(_READING_LAGS, self.lags, _RATES)
        self.states, self.kept = record.states(self.history), record.ages >= self.lags
        inputs = np.hstack([self.states, record.actions])
        actuators = np.arange(size, record.signals.shape[1])
        roots = np.array([*range(size), *self.history.roots(), *actuators])
        self.changes = (record.successors - record.readings)[:, ~outside] / self._unit

        scaled = standard(inputs[self.kept])
        is_target = outside & paid & record.is_held
        shares = self._shares(scaled, roots, is_target)
        self.feels_a_target = bool((shares[is_target] > _SLIGHTLY).any())
        # A set point hints at what a noisy sensor hides. Taken for a cause, it would seem to move
        # the plant by itself. Left out, the answer to its steps shows what the action does.
        least = np.where(is_target, _PLAINLY, _SLIGHTLY * paid)
        acting = ~np.isin(roots, np.flatnonzero(shares <= least))
        self.causes = np.append(acting[:size], np.ones(len(actuators), bool))
        """The signals that the plant depends on."""
        self.matters = self.causes | np.pad(paid, (0, len(actuators)))
        """Those, and the ones that the reward depends on."""
        is_past = np.arange(len(roots)) >= size
        is_past[-len(actuators) :] = False
        is_average = np.pad(np.array(self.history.rates) < 1, (size, len(actuators)))
        is_action = (roots >= size) & ~is_average
        needed = acting & (is_action | ~is_past)
        repeats = _redundant(scaled, record.ages[self.kept], needed, acting)
        self._linear = np.flatnonzero(acting & ~repeats & scaled.any(axis=0))
        has_middle = ((inputs.min(axis=0) < inputs) & (inputs < inputs.max(axis=0))).any(axis=0)
        self._bent = np.flatnonzero((is_action & has_middle)[self._linear])
        self._mean, self._spread = (it(inputs[:, self._linear], axis=0) for it in (np.mean, np.std))
        self.excitation = _excitation(scaled[:, acting], len(actuators))
        """How far an action departs from what its plant's history implies, in its own spreads."""

        # An actuator's lags come first among its columns, and its present value last.
        self.felt = [np.flatnonzero(roots == at)[self.delays[at - size] - 1] for at in actuators]
        self._curved = np.append(np.flatnonzero(acting[:size]), self.felt)
        self._curved_before = self._a_step_before(self._curved)
        self._bumps = _bumps_among(inputs[:, self._curved], rng)
        self.design = self.features(self.states, record.actions)
        design, changes = _without_starts(
            self.design[self.kept], self.changes[self.kept], record.ages[self.kept]
        )
        blocks = [record.blocks[self.kept] == block for block in range(BLOCKS)]
        self._grams = np.array([design[it].T @ design[it] for it in blocks])
        self._moments = np.array([design[it].T @ changes[it] for it in blocks])
        self._totals = np.square(changes).sum(axis=0)
        sizes = np.append(_PRESENT, np.where(is_past[self._linear], _PAST, _PRESENT))
        self._priors = [self._prior(sizes, at) for at in range(len(self._unit))]

    def features(self, states: Floats, actions: Floats) -> Floats:
        inputs = np.concatenate([states, actions], axis=-1)
        linear = (inputs[..., self._linear] - self._mean) / self._spread
        bumps, before = (
            self._bumps_at(inputs[..., at]) for at in (self._curved, self._curved_before)
        )
        ones, bent = np.ones_like(linear[..., :1]), np.square(linear[..., self._bent])
        return np.concatenate([ones, linear, bent, bumps, bumps - before], axis=-1)

    def _bumps_at(self, inputs: Floats) -> Floats:
        size = len(self._curved)
        points = self._bumps.basis.frame.points(inputs, _REACH).reshape(-1, size)
        return self._bumps(points)[:, 1 + size :].reshape(*inputs.shape[:-1], -1)

    def model(self, weights: Floats, rng: np.random.Generator | None = None) -> Floats:
        """θ, by feature and reading, with these weights on the record's blocks.

        With ``rng`` the ridge pulls it toward a random point in place of zero, so that models
        differ in whatever the log leaves open (Osband, Aslanides and Cassirer, 2018).
        """
        gram, moments = (
            np.tensordot(weights, self._grams, 1),
            np.tensordot(weights, self._moments, 1),
        )
        coefficients = np.zeros((len(gram), len(self.outside)))
        for at, reading in enumerate(np.flatnonzero(~self.outside)):
            sizes, noise = self._priors[at]
            penalty = noise / sizes**2
            pull = 0 if rng is None else penalty * rng.normal(0, sizes)
            solved = np.linalg.solve(gram + np.diag(penalty), moments[:, at] + pull)
            coefficients[:, reading] = self._unit[at] * solved
        return coefficients

    def _a_step_before(self, columns: Ints) -> list[int]:
        """Where [y, m, u] holds the same a step earlier, or else those very columns."""
        history, size, count = self.history, len(self.outside), len(self.history.resting)
        memory = size + np.arange(len(history.rates))
        places = [*range(size), *(memory[-1] + 1 + np.arange(count)), *memory]  # from [y, u, m]
        entries = zip(memory, history.sources, history.rates, strict=True)
        lagged = {places[source]: at for at, source, rate in entries if rate == 1}
        return [int(lagged.get(at, at)) for at in columns]

    def _dead_time(self) -> tuple[int, list[int]]:
        """How many earlier actions count (Schwarz, 1978), and when each actuator is first felt."""
        record, count = self.record, self.record.actions.shape[1]
        tried = [
            lags
            for lags in _ACTION_LAGS
            if np.count_nonzero(record.ages >= lags)
            > max(_ROWS_PER_LAG * lags * count, len(record) / 2)
        ] or [_ACTION_LAGS[0]]
        kept = np.flatnonzero(record.ages >= tried[-1])
        others = standard(record.states(record.history(_READING_LAGS, 0, _RATES))[kept])
        earlier = [record.actions[kept - lag] for lag in range(1 + tried[-1])]
        changes = (record.successors - record.readings)[kept][:, ~self.outside]
        both = standard(np.hstack([*earlier, changes]))
        both -= fitted(others, both)
        gram, width, scores = both.T @ both, len(earlier) * count, {}
        for lags in tried:
            used = slice((1 + lags) * count)
            ridge = gram[used, used] + 1e-6 * len(kept) * np.eye(used.stop)
            effects = np.linalg.solve(ridge, gram[used, width:])
            left = gram.diagonal()[width:] - (effects * gram[used, width:]).sum(axis=0) + 1e-9
            score = len(kept) * np.log(left).sum() + np.log(len(kept)) * used.stop
            scores[score] = lags, np.abs(effects / np.sqrt(left)).max(axis=1).reshape(-1, count)
        lags, sizes = scores[min(scores)]
        return lags, (sizes >= sizes.max(axis=0) / 2).argmax(axis=0).tolist()

    def _shares(self, inputs: Floats, roots: Ints, is_target: Flags) -> Floats:
        """How much of the plant's errors each outside input explains, or 0 if that is chance."""
        shares = np.ones(len(self.outside))
        for at in sorted(np.flatnonzero(self.outside), key=lambda at: not is_target[at]):
            both = np.hstack([inputs[:, roots == at], standard(self.changes[self.kept])])
            others = ~np.isin(roots, [at, *np.flatnonzero(shares == 0)])
            both -= fitted(inputs.compress(others, axis=1), both)
            own, errors = np.hsplit(both, [np.count_nonzero(roots == at)])
            real = [it for it in errors.T if explains(own, it, 0, 0)]
            shares[at] = max((fitted(own, it) @ it / (it @ it) for it in real), default=0)
        return shares

    def _prior(self, linear: Floats, at: int) -> tuple[Floats, float]:
        """The sizes of a reading's coefficients, the curved ones' by evidence, and its noise."""
        gram, moments = self._grams.sum(axis=0), self._moments.sum(axis=0)[:, at]
        total, count = self._totals[at], self.kept.sum()
        bumps = self._bumps.scales[1 + len(self._curved) :]

        def weighed(bent: float, curved: float, differenced: float) -> tuple[float, Floats, float]:
            sizes = np.concatenate(
                [linear, [bent] * len(self._bent), curved * bumps, differenced * bumps]
            )
            noise = 1e-4
            for _ in range(2):
                ridge = gram * np.outer(sizes, sizes) / noise + np.eye(len(sizes))
                left = total - sizes * moments @ np.linalg.solve(ridge, sizes * moments) / noise
                used, noise = noise, max(left / count, 1e-9)
            return count * np.log(used) + left / used + np.linalg.slogdet(ridge)[1], sizes, noise

        least = _CURVED[0]
        tried = [
            (bent, *pair) for bent in _BENT for it in _CURVED for pair in ((it, least), (least, it))
        ]
        return min((weighed(*it) for it in tried), key=lambda it: it[0])[1:]


def _due_to_starts(columns: Floats, ages: Ints) -> tuple[Floats, int]:
    """What the unknown past of each stretch may add to them, which fades at the averages' rates,
    and the degrees of freedom that this takes.
    """
    stretches = np.split(columns, np.flatnonzero(np.diff(ages) != 1) + 1)
    bases = [
        np.linalg.qr((1 - np.array(_RATES)) ** np.arange(len(it))[:, None])[0] for it in stretches
    ]
    parts = [basis @ (basis.T @ it) for basis, it in zip(bases, stretches, strict=True)]
    return np.vstack(parts), sum(basis.shape[1] for basis in bases)


def _without_starts(design: Floats, changes: Floats, ages: Ints) -> list[Floats]:
    """A load that differs from batch to batch hides in the stretches' starts.

    Their part is taken out only as far as it exceeds chance, as random effects are (Balestra and
    Nerlove, 1966).
    """
    both, width, share = np.hstack([design, changes]), design.shape[1], 0.0
    fading, freedom = _due_to_starts(both, ages)
    for _ in range(_PASSES):
        weights = Ridge((kept := both - share * fading)[:, :width], 1e-6).fit(kept[:, width:])
        at_starts, elsewhere = (
            np.square(it[:, width:] - it[:, :width] @ weights).sum(axis=0) + 1e-12
            for it in (fading, both - fading)
        )
        ratio = (at_starts / freedom / (elsewhere / max(len(ages) - freedom, 1))).max()
        share = 1 - max(ratio, 1) ** -0.5
    return np.hsplit(both - share * fading, [width])


def _redundant(columns: Floats, ages: Ints, needed: Flags, used: Flags) -> Flags:
    """The ``used`` columns that the others imply, as with the past of a reading without noise.

    No data would settle their coefficients, and a model that draws them may be unstable.
    """
    order = np.append(np.flatnonzero(needed), np.flatnonzero(used & ~needed))
    design = np.column_stack([np.ones(len(columns)), columns[:, order]])
    design -= _due_to_starts(design, ages)[0]
    gram = design.T @ design / len(design)
    news = np.linalg.cholesky(gram + 1e-12 * np.eye(len(gram))).diagonal()[1:]
    return np.isin(np.arange(len(used)), order[news < _IMPLIED]) & ~needed


def _excitation(columns: Floats, actuators: int) -> float:
    """The least spread that one of the last columns has, given all the others."""
    gram = columns.T @ columns / len(columns)
    precisions = np.linalg.inv(gram + 1e-10 * np.eye(len(gram))).diagonal()[-actuators:]
    return float(precisions.max() ** -0.5)


def _bumps_among(inputs: Floats, rng: np.random.Generator) -> PlacedFeatures:
    frame, count = frame_around(inputs), min(_CENTRES, len(inputs) // _ROWS_PER_CENTRE)
    return place_features(
        frame, frame.points(inputs), np.eye(inputs.shape[1]), count, _OVERLAP, rng
    )
