"""Learning a seasonal control rule from a short record of disturbances.

Where the equation of a system is known and only its disturbances are uncertain (inflow, demand,
prices, wind), each recorded disturbance tells what every action would have done in every state.
That is opposition at its fullest, and it makes a few decades of record enough.

Notation, for the whole package: m is the season, s the controlled state, a the action, q a
disturbance, and u the running average of past disturbances. The *context* (q, u) is the last
disturbance and the average that includes it. No action changes it.
"""

from fewstep.agents.replay.backup import SeasonalProblem, back_up
from fewstep.agents.replay.learner import Replay
from fewstep.agents.replay.policy import SeasonalPolicy

__all__ = ["Replay", "SeasonalPolicy", "SeasonalProblem", "back_up"]
