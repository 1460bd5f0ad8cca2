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
    from fewstep.opposition import Equation, Opposition, Symmetry
    from fewstep.training.api import load, online, train
    from fewstep.training.evaluation import Evaluation
    from fewstep.training.run import Run
    from fewstep.training.spaces import Spaces

__version__ = "0.1.0"

_SUBPACKAGES = ("agents", "critics", "envs", "features", "reservoir", "schedules")
_HOMES = {
    "Equation": "opposition",
    "Evaluation": "training.evaluation",
    "Opposition": "opposition",
    "Run": "training.run",
    "Spaces": "training.spaces",
    "Symmetry": "opposition",
    "agent": "agents",
    "interpreted": "core.jit",
    "jitable": "core.jit",
    "load": "training.api",
    "online": "training.api",
    "part": "core.jit",
    "train": "training.api",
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
    "Run",
    "SettingError",
    "Spaces",
    "Symmetry",
    "TaskError",
    "agent",
    "agents",
    "critics",
    "envs",
    "features",
    "interpreted",
    "jitable",
    "load",
    "online",
    "part",
    "schedules",
    "train",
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
