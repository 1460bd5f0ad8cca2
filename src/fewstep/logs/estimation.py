"""Choosing among the policies that a log suggests, and estimating the return of the one chosen.

A policy looks better in a model of the rows that it was fitted to than it really is. So each kind
is first fitted without a third of the episodes, and played in a model of each part. The difference
is its optimism. It is then fitted to the whole log, and the estimate is

    its return in a model of the whole log - that optimism.

Models of random halves of the episodes give the standard error, as in a delete-half jackknife.

The logged behaviour is played in the same models. That tests the model, which must reproduce the
logged return, also on the third that it was not fitted to. And it gives the policy a rival that
shares the model's faults.
"""

import math

import numpy as np
from scipy import special

from fewstep.core.arrays import Flags, Floats
from fewstep.core.log import Log, thinned
from fewstep.core.model import Model
from fewstep.core.reading_limits import Limits
from fewstep.core.task import Countable
from fewstep.logs.back_test import BackTest
from fewstep.logs.counted import Counting
from fewstep.logs.estimate import SHOWN, Estimate, Evidence, Stretch
from fewstep.logs.modelled import Modelling
from fewstep.logs.returns import LoggedReturn, extremes, logged_return_in
from fewstep.logs.scoring import Behaviour, Candidate, OfflineMethod, Score, Scorer, Split
from fewstep.logs.spaces import transitions_in
from fewstep.models.rollout import rollout
from fewstep.training.run import Run

_FEWEST_ROWS, _FEWEST_BLOCKS = 90, 3
_RESTART, _STARTS, _WATCHED = 100, 4096, 32
_RARELY = 1.25  # A sound model then fails the held-out back-test once in a hundred logs.
_EXTREME = 0.01  # the share of rewards that are too extreme to expect at every step


class Estimator:
    def __init__(self, run: Run, log: Log, logged: LoggedReturn, limits: Limits) -> None:
        session, seed = run.session, run.seed
        self._log, self._steps = log, transitions_in(log, session)
        self._rng, self._space = np.random.default_rng(seed), session.task.action_space
        self._opening = log.opening if logged.episodic else np.ones(len(log), bool)
        self._starts = thinned(np.flatnonzero(self._opening & log.usable), _STARTS)
        if not len(self._starts):
            self._starts = np.flatnonzero(log.usable)[:_STARTS]
        self._logged, self._possible = logged, extremes(log, logged.horizon, 0)
        self._limits = limits
        self._sizes = np.bincount(log.blocks, log.usable)
        self._whole = self._split(log.usable)
        self._method: OfflineMethod = (
            Counting(session, self._whole, self._rng)
            if isinstance(session.task.observations, Countable)
            else Modelling(run, self._whole.steps, limits, self._rng)
        )
        least, most = extremes(log, logged.horizon, _EXTREME)
        budget = self._method.particles, self._method.checks, self._rng
        self._scorer = Scorer(logged.horizon, least, logged.logged_return, most, *budget)

    def estimate(self) -> Estimate:
        """Give the run the most trustworthy policy."""
        method, whole = self._method, self._whole
        if np.count_nonzero(self._sizes) < _FEWEST_BLOCKS or len(whole.blocks) < _FEWEST_ROWS:
            untested = method.candidates(whole)[-1]
            method.adopt(untested, whole)
            return Estimate(untested.copies, method.varied)

        parts = [self._some(1 / 3) for _ in range(method.splits)]
        tests = np.array([self._test(held) for held in parts])
        seen, unseen = tests.mean(axis=0)
        candidates = method.candidates(whole)
        behaviour = method.behaviour(self._log, self._steps, whole)
        model = method.model(whole, whole)
        scores: Floats = np.array(self._scores(candidates, model, whole, behaviour))
        # From here on, each figure is an array with an entry for each candidate.
        usual = Score(*scores[-1])
        score, seen, unseen = (Score(*table.T) for table in (scores[:-1], seen, unseen))
        halves, usual_halves = self._halves(candidates, behaviour, usual.modelled)
        margins = np.maximum(self._margin(halves - score.likely), _optimism_margin(tests))
        optimism = Score(*np.maximum(np.subtract(seen, unseen), 0))  # A lucky test earns nothing.
        value = score.likely - np.maximum(optimism.modelled, optimism.likely)
        low = np.minimum(score.worst - np.maximum(optimism.modelled, optimism.worst), value)
        high = score.best + np.maximum(unseen.best - seen.best, 0)

        # Value and its lower bound count alike, and a bolder policy must win by more than noise.
        uncovered = score.likely - score.worst
        # The worst case of a single split hangs on which rare event it happened to hold out.
        bound = low if method.splits > 1 else value - uncovered
        merits = np.clip([value, bound - margins], *self._possible).mean(axis=0)
        if method.paired:  # An erratic policy shows itself by losing in some of the models.
            returns = np.vstack([halves, score.likely, unseen.likely])
            merits[(returns < np.maximum.accumulate(returns, axis=1)).any(axis=0)] = -np.inf
        best = int(np.argmax(merits >= merits.max() - score.error[merits.argmax()]))
        best = best if method.varied else 0
        method.adopt(candidates[best], whole)
        value, low, high, margin = value[best], low[best], high[best], float(margins[best])

        test = self._compared(self._logged.logged_return, self._logged.logged_error, usual)
        # The share of the behaviour's shortfall that is left is steadier than their difference.
        left = test.shortfall(score.likely[best]) / test.shortfall(usual.modelled)
        spread = self._margin(test.shortfall(halves[:, best]) / test.shortfall(usual_halves) - left)
        chance = max(spread * test.shortfall(usual.modelled), _optimism_margin(tests)[best])
        chance = chance if method.paired else math.hypot(chance, 2 * self._logged.logged_error)
        chance = math.hypot(chance, 2 * usual.error + 1e-6 * abs(value))
        below = math.hypot(chance, uncovered[best] / 2) + max(-test.miss, 0)
        above = math.hypot(chance, high - value) + max(test.miss, 0)
        gains = np.clip([value, value - below, value + above], *self._possible) - usual.modelled

        margin = math.hypot(margin, test.miss * min(float(left), 1))
        value, low, high = np.clip([value, low - margin, high + margin], *self._possible).tolist()
        unseen_events = self._allowance(candidates[best], value)
        held_out = self._back_test(parts[0], behaviour)
        stretches = [held_out.stretch("Held-out third"), test.stretch("Whole log")]
        evidence, breaches = self._watched(candidates[best], model, stretches)
        return Estimate(
            imitates=candidates[best].copies,
            varied=method.varied,
            value=value,
            low=min(low, value - unseen_events),
            high=max(high, min(value + unseen_events, self._possible[1])),
            gain=float(gains[0]),
            gain_low=float(gains[1]),
            gain_high=float(gains[2]),
            coverage=float(min(score.covered[best], unseen.covered[best])),
            held_out=int(self._log.usable[parts[0]].sum()),
            modelled_return=float(usual.modelled),
            reproduced=test.passes and held_out.passes,
            breaches=breaches,
            evidence=evidence,
        )

    def _watched(
        self, policy: Candidate, model: Model, stretches: list[Stretch]
    ) -> tuple[Evidence, float]:
        """Some of the policy's steps in the model, and the share that end past a limit."""
        starts = self._rng.choice(self._whole.starts, _WATCHED)
        steps = list(rollout(model, policy.act, starts, self._logged.horizon, self._rng))
        lived = np.concatenate([it.survival for it in steps]) > 0.5
        states, actions, successors = (
            np.concatenate([getattr(it, field) for it in steps])[lived]
            for field in ("states", "actions", "successors")
        )
        shown = thinned(np.arange(len(states)), SHOWN)
        logged = self._steps.take(thinned(np.arange(len(self._log)), SHOWN))
        evidence = Evidence(
            stretches,
            np.hstack([logged.states, self._space.numbers(logged.actions)]),
            np.hstack([states[shown], self._space.numbers(actions[shown])]),
            np.broadcast_to(policy.covers(states[shown], actions[shown]), len(shown)),
        )
        passed = self._limits.passed(successors) if self._limits.given.any() else False
        return evidence, float(np.mean(passed))

    def _compared(self, logged: float, error: float, played: Score) -> BackTest:
        chance = 2 * math.hypot(error, played.error)
        return BackTest(logged, float(played.modelled), chance, self._possible)

    def _back_test(self, held: Flags, behaviour: Behaviour) -> BackTest:
        """The behaviour from the ``held`` rows' starts, in a model of the other rows."""
        model = self._method.model(self._split(~held), self._whole)
        played = behaviour(self._scorer, model, self._split(held))
        own = logged_return_in(self._log, self._logged, held)
        # Both the held rows and the model's are samples, and smaller ones than the whole log.
        error = self._logged.logged_error / math.sqrt(held.mean() * (1 - held.mean()))
        return self._compared(own, _RARELY * error, played)

    def _allowance(self, candidate: Candidate, value: float) -> float:
        """For a trip that the log never shows. After n steps without one, its chance at each step
        may still be 3 / n (Hanley and Lippman-Hand, 1983). It is taken to forfeit a whole return.
        """
        steps, logged = self._whole.steps, self._logged
        some = steps.take(thinned(np.arange(len(steps.rewards)), _STARTS))
        alike = (
            1.0 if self._space.is_vector else np.mean(candidate.act(some.states) == some.actions)
        )
        length = self._log.episodes[1].mean() if logged.episodic else logged.horizon
        chance = 3 * min(length, logged.horizon) / max(alike * len(steps.rewards), 1)
        return float(min(chance, 1) * max(abs(value), np.ptp(steps.rewards)))

    def _scores(
        self, candidates: list[Candidate], model: Model, split: Split, *rivals: Behaviour
    ) -> list[Score]:
        """The scores of the candidates and then the ``rivals``, all under the same disturbances."""
        scores, draws = [], self._rng.bit_generator.state
        for candidate in candidates:
            self._rng.bit_generator.state = draws
            scores.append(self._scorer(candidate, model, split.starts))
        for rival in rivals:
            self._rng.bit_generator.state = draws
            scores.append(rival(self._scorer, model, split))
        return scores

    def _test(self, held: Flags) -> list[list[Score]]:
        """Fit without the ``held`` rows, and score each candidate on the others and on those."""
        first, rest = self._split(~held), self._split(held)
        candidates = self._method.candidates(first)
        return [self._scores(candidates, self._method.model(it, first), it) for it in (first, rest)]

    def _halves(
        self, candidates: list[Candidate], behaviour: Behaviour, usual: float
    ) -> tuple[Floats, Floats]:
        """The returns of the candidates, and of the behaviour, in models of half the log."""
        rivals = [behaviour] if self._method.paired else []
        halves = (self._split(self._some(1 / 2)) for _ in range(self._method.halves))
        scores = [
            self._scores(candidates, self._method.model(half, self._whole), half, *rivals)
            for half in halves
        ]
        returns = np.array([[score.likely for score in row] for row in scores])
        return returns[:, : len(candidates)], returns[:, -1] if rivals else np.array(usual)

    def _margin(self, misses: Floats) -> Floats:
        """Half the width of a 95% interval, from how far the halves' figures miss the whole's."""
        freedom = min(len(misses), int(np.count_nonzero(self._sizes)) - 1)
        return np.asarray(special.stdtrit(freedom, 0.975) * np.sqrt(np.square(misses).mean(axis=0)))

    def _some(self, share: float) -> Flags:
        """Whole blocks, at random, that hold about this share of the log."""
        blocks = self._rng.permutation(np.flatnonzero(self._sizes))
        sizes = np.cumsum(self._sizes[blocks])
        count = min(1 + np.abs(sizes - share * sizes[-1]).argmin(), len(blocks) - 1)
        return np.isin(self._log.blocks, blocks[:count])

    def _split(self, chosen: Flags) -> Split:
        kept = np.flatnonzero(chosen & self._log.usable)
        steps, opening = self._steps.take(kept), self._opening[kept]
        # A learner's rollouts begin at the row after each end, so mark an end before each start.
        steps.truncated[:-1] = opening[1:] if self._logged.episodic else kept[1:] % _RESTART == 0
        entries = self._starts[chosen[self._starts]]
        entries = entries if len(entries) else self._starts
        return Split(steps, self._log.blocks[kept], self._steps.states[entries], entries)


def _optimism_margin(tests: Floats) -> Floats:
    """Twice the standard error of the optimism, allowing for the overlap between splits."""
    seen, unseen = tests[..., Score._fields.index("likely")].transpose(1, 2, 0)
    spread = (seen - unseen).var(axis=1, ddof=int(len(tests) > 1))
    return np.asarray(2 * np.sqrt(spread * (1 / len(tests) + 1 / 2)))
