"""Reservoir studies: from an inflow record and a dam or a network to a tested release rule.

>>> from fewstep.reservoir import Dam, Study, synthetic_record
>>> dam = Dam(capacity=400, demand=55)
>>> study = Study(inflow=synthetic_record(), unit="Mm3", dam=dam, test_from="1996-01")
>>> study.dam.capacity.to("Mm3")
array([400.])

``study.run()`` gives the :class:`Results`, and their ``write(folder)`` the report and the rule.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewstep.reservoir.dam import Dam, FloodCurve, Levels, Objective, Outlets, Turbines
    from fewstep.reservoir.example import synthetic_record, synthetic_sites, write_example
    from fewstep.reservoir.network.layout import Demand, Junction, Link, Reservoir, Supply
    from fewstep.reservoir.network.operating_rule import NetworkAdvice, NetworkRule
    from fewstep.reservoir.operating_rule import Advice, OperatingRule
    from fewstep.reservoir.records import Record, read_inflow, read_storage
    from fewstep.reservoir.results import Results
    from fewstep.reservoir.study import Study

__all__ = [
    "Advice",
    "Dam",
    "Demand",
    "FloodCurve",
    "Junction",
    "Levels",
    "Link",
    "NetworkAdvice",
    "NetworkRule",
    "Objective",
    "OperatingRule",
    "Outlets",
    "Record",
    "Reservoir",
    "Results",
    "Study",
    "Supply",
    "Turbines",
    "read_inflow",
    "read_storage",
    "synthetic_record",
    "synthetic_sites",
    "write_example",
]

# From light to heavy: reading a record should not wait for the compiler to load.
_MODULES = (
    "records",
    "dam",
    "example",
    "study",
    "network.layout",
    "operating_rule",
    "results",
    "network.operating_rule",
)


def __getattr__(name: str) -> object:
    for module in _MODULES if name in __all__ else ():
        if hasattr(found := import_module(f"{__name__}.{module}"), name):
            return getattr(found, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
