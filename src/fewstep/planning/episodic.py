"""Undiscounted returns, for which a greedy policy is not enough: it must also finish.

A policy finishes by ending the episode, or by coming to *rest* where nothing more is earned, as in
an absorbing state. Iteration rises from the values of one that finishes.
"""

from typing import Any

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints, Places
from fewstep.core.errors import ConvergenceError
from fewstep.planning.chains import Process
from fewstep.planning.graphs import by_state, steps_to
from fewstep.planning.linear import ROUNDING
from fewstep.planning.mdp import MDP, action_values

_ENDLESS = "With gamma=1 the returns are not finite: {}. Use a gamma below 1."


class Episodic:
    gamma = 1.0

    def __init__(self, mdp: MDP, ends: Flags, start: Floats) -> None:
        self.mdp, self.horizon = mdp, 1.0
        self._moves: Any = mdp.matrix
        self._ends = ends.reshape(-1, mdp.actions)
        self._resting = self._staying_within(mdp.reward.reshape(self._ends.shape) == 0)
        self._can_rest: Flags = np.asarray(self._resting.any(axis=1))

        safe = mdp.admissible
        while True:
            self._cautious, finishes = self._finishing(safe, self._can_rest)
            if (finishes == safe.any(axis=1)).all():
                break
            safe = self._staying_within(safe & finishes[:, None])
        self.doomed: Flags = ~finishes
        """The states from which no policy is sure to finish. Their value is minus infinity."""
        if self.doomed.any():
            self._cut_off_doomed(safe, start)

    def pessimistic_values(self) -> Floats:
        return self._process(self._cautious).returns(1.0)

    def centre(self, least: float, greatest: float) -> tuple[float, float]:
        return 0.0, max(greatest, 0.0) - min(least, 0.0)

    def confirm(self, values: Floats, policy: Places) -> None:
        self._finish_among_ties(values, policy)
        self.horizon = max(float(self._process(policy).durations().max()), 1.0)

    def evaluate(self, values: Floats, policy: Places) -> Floats:
        self._finish_among_ties(values, policy)
        return self._process(policy).returns(1.0)

    def _process(self, policy: Places | Ints) -> Process:
        chosen = np.arange(len(policy)) * self.mdp.actions + policy
        return Process(self._moves[chosen], self.mdp.reward[chosen], self._ends.ravel()[chosen])

    def _finish_among_ties(self, values: Floats, policy: Places) -> None:
        q = action_values(self.mdp, 1.0, values)
        best, scale = q.max(axis=1), np.abs(values).max()
        slack = np.full(len(best), ROUNDING * scale)
        for _ in range(2):
            tied = q >= (best - slack)[:, None]
            policy[:], finishes = self._finishing(tied, self._can_rest & (best <= slack))
            if finishes.all():
                return
            slack[~finishes] = 1e-9 * scale  # Evaluation can leave more error than a backup does.
        cause = f"from state {finishes.argmin()}, rewards can be collected for ever"
        raise ConvergenceError(_ENDLESS.format(cause))

    def _finishing(self, allowed: Flags, rests: Flags) -> tuple[Ints, Flags]:
        """A policy that heads for the nearest finish, and the states from which there is one."""
        finishing = allowed & self._ends
        distance = 1 + steps_to(by_state(allowed) @ self._moves, finishing.any(axis=1) | rests)
        finishes = np.isfinite(distance)
        distance[~finishes] = len(distance) + 1

        nearest, first = np.full(allowed.size, np.inf), self._moves.indptr
        listed = first[1:] > first[:-1]
        nearest[listed] = np.minimum.reduceat(distance[self._moves.indices], first[:-1][listed])
        advances = finishing | (allowed & (nearest.reshape(allowed.shape) < distance[:, None]))
        expected = (self._moves @ distance).reshape(allowed.shape)
        heading = np.where(advances, expected, np.inf).argmin(axis=1)
        return np.where(rests, self._resting.argmax(axis=1), heading), finishes

    def _staying_within(self, allowed: Flags) -> Flags:
        """Those of the ``allowed`` pairs after which an allowed pair can always follow."""
        allowed, arrivals = allowed.copy(), self._moves.tocsc()
        lost: Any = np.flatnonzero(~allowed.any(axis=1))
        while len(lost):
            pairs = arrivals[:, lost].indices
            struck = pairs[allowed.flat[pairs]]
            allowed.flat[struck] = False
            touched = np.unique(struck // self.mdp.actions)
            lost = touched[~allowed[touched].any(axis=1)]
        return allowed

    def _cut_off_doomed(self, safe: Flags, start: Floats) -> None:
        """Forbid the pairs that risk doom, and let each doomed state end at once instead."""
        reward = self.mdp.reward.reshape(safe.shape)
        for state in np.flatnonzero(self.doomed & ((start > 0) | (reward.max(axis=1) > 0)))[:1]:
            cause = f"from state {state}, no policy is sure to end the episode"
            raise ConvergenceError(_ENDLESS.format(cause))
        kept = np.repeat(safe.ravel(), np.diff(self.mdp.first))
        self.mdp = self.mdp._replace(
            probability=self.mdp.probability[: len(kept)] * kept,
            reward=np.where(self.doomed[:, None], 0.0, np.where(safe, reward, -np.inf)).ravel(),
        )
        self._moves, self._ends = self.mdp.matrix, self._ends | self.doomed[:, None]
        self._moves.eliminate_zeros()
