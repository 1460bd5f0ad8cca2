"""Agents, and the parts to compose one by hand."""

from fewstep.agents.actor_critic.actors import FixedPolicy, Gibbs
from fewstep.agents.actor_critic.settings import ActorCritic
from fewstep.agents.base import Agent
from fewstep.agents.lspi import LSPI
from fewstep.agents.model_based.settings import Auto
from fewstep.agents.names import agent
from fewstep.agents.replay import Replay
from fewstep.agents.td.exploration import EpsilonGreedy, Softmax
from fewstep.agents.td.settings import TDControl
from fewstep.planning.seasonal.problem import SeasonalProblem

__all__ = [
    "LSPI",
    "ActorCritic",
    "Agent",
    "Auto",
    "EpsilonGreedy",
    "FixedPolicy",
    "Gibbs",
    "Replay",
    "SeasonalProblem",
    "Softmax",
    "TDControl",
    "agent",
]
