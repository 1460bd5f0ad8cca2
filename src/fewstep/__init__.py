"""Reinforcement learning when real steps are scarce.

Names are imported on first use, so that ``import fewstep`` and ``fewstep --help`` are quick.
"""

from fewstep.core.errors import (
    ContradictionError,
    ConvergenceError,
    DataError,
    DivergenceError,
    FewstepError,
    LimitError,
    SettingError,
    TaskError,
)
from fewstep.core.registry import register as _register
lazy from fewstep import agents, critics, envs, features, reservoir, schedules
lazy from fewstep.agents import agent
lazy from fewstep.core.jit import interpreted, jitable, part
lazy from fewstep.experiments.comparing import compare
lazy from fewstep.experiments.reproductions.reproducing import reproduce
lazy from fewstep.experiments.tuning import tune
lazy from fewstep.logs.fitting import fit
lazy from fewstep.opposition import Equation, Opposition, Symmetry
lazy from fewstep.planning.evaluation import average_reward, policy_value
lazy from fewstep.planning.results import PolicyValue, Solution
lazy from fewstep.planning.solving import solve
lazy from fewstep.training.api import load, online, train
lazy from fewstep.training.bridge.spaces import Spaces
lazy from fewstep.training.evaluation.scoring import Evaluation
lazy from fewstep.training.run import Run

__version__ = "0.1.0"

__all__ = [
    "ContradictionError",
    "ConvergenceError",
    "DataError",
    "DivergenceError",
    "Equation",
    "Evaluation",
    "FewstepError",
    "LimitError",
    "Opposition",
    "PolicyValue",
    "Run",
    "SettingError",
    "Solution",
    "Spaces",
    "Symmetry",
    "TaskError",
    "agent",
    "agents",
    "average_reward",
    "compare",
    "critics",
    "envs",
    "features",
    "fit",
    "interpreted",
    "jitable",
    "load",
    "online",
    "part",
    "policy_value",
    "reproduce",
    "reservoir",
    "schedules",
    "solve",
    "train",
    "tune",
]


def __dir__() -> list[str]:
    return __all__


_register()
