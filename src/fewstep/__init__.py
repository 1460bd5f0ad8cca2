"""Reinforcement learning when real steps are scarce.

Names are imported on first use, so that ``import fewstep`` and ``fewstep --help`` are quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from fewstep import agents, critics, envs, features, schedules
    from fewstep.agents import agent
    from fewstep.core.jit import interpreted, jitable, part
    from fewstep.experiments.comparing import compare
    from fewstep.experiments.reproductions.reproducing import reproduce
    from fewstep.experiments.tuning import tune
    from fewstep.logs.fitting import fit
    from fewstep.opposition import Equation, Opposition, Symmetry
    from fewstep.planning.evaluation import average_reward, policy_value
    from fewstep.planning.results import PolicyValue, Solution
    from fewstep.planning.solving import solve
    from fewstep.training.api import load, online, train
    from fewstep.training.bridge.spaces import Spaces
    from fewstep.training.evaluation.scoring import Evaluation
    from fewstep.training.run import Run

__version__ = "0.1.0"

_SUBPACKAGES = ("agents", "critics", "envs", "features", "reservoir", "schedules")
_HOMES = {
    "Equation": "opposition",
    "Evaluation": "training.evaluation.scoring",
    "Opposition": "opposition",
    "PolicyValue": "planning.results",
    "Run": "training.run",
    "Solution": "planning.results",
    "Spaces": "training.bridge.spaces",
    "Symmetry": "opposition",
    "agent": "agents",
    "average_reward": "planning.evaluation",
    "compare": "experiments.comparing",
    "fit": "logs.fitting",
    "interpreted": "core.jit",
    "jitable": "core.jit",
    "load": "training.api",
    "online": "training.api",
    "part": "core.jit",
    "policy_value": "planning.evaluation",
    "reproduce": "experiments.reproductions.reproducing",
    "solve": "planning.solving",
    "train": "training.api",
    "tune": "experiments.tuning",
}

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
    "schedules",
    "solve",
    "train",
    "tune",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return importlib.import_module(f"fewstep.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'fewstep' has no attribute {name!r}")
        found = globals()[name] = getattr(importlib.import_module(f"fewstep.{_HOMES[name]}"), name)
        return found


def __dir__() -> list[str]:
    return __all__


_register()
