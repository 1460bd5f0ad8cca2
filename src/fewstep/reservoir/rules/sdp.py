"""Stochastic dynamic programming on a fitted inflow model, as hydrologists practise it.

It follows Stedinger, Sule and Loucks (1984).
The model is a periodic autoregression in normal scores, with normal errors, on last month's inflow
and the recent mean. To make the contest fair, the SDP has the learned rule's information, grids,
cross-validated forecast and backward recursion. Only the source of its probabilities differs.
"""

import math
from dataclasses import replace

from fewstep.agents.replay import Replay
from fewstep.reservoir.rules.base import Tabulated, Training


def fit_sdp(training: Training) -> Tabulated:
    return training.solve(replace(training.tuned, prior=math.inf, spread=Replay.spread))
