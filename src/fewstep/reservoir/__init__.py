"""Reservoir studies: from an inflow record and a dam or a network to a tested release rule.

>>> from fewstep.reservoir import Dam, Study, synthetic_record
>>> dam = Dam(capacity=400, demand=55)
>>> study = Study(inflow=synthetic_record(), unit="Mm3", dam=dam, test_from="1996-01")
>>> study.dam.capacity.to("Mm3")
array([400.])

``study.run()`` gives the :class:`Results`, and their ``write(folder)`` the report and the rule.
"""

lazy from fewstep.reservoir.dam import Dam, FloodCurve, Levels, Objective, Outlets, Turbines
lazy from fewstep.reservoir.example import synthetic_record, synthetic_sites, write_example
lazy from fewstep.reservoir.network.layout import Demand, Junction, Link, Reservoir, Supply
lazy from fewstep.reservoir.operating.dam_rule import Advice, OperatingRule
lazy from fewstep.reservoir.operating.network_rule import NetworkAdvice, NetworkRule
lazy from fewstep.reservoir.operating.outlook.looking import Outlook
lazy from fewstep.reservoir.records import Record, read_inflow, read_storage
lazy from fewstep.reservoir.results import Results
lazy from fewstep.reservoir.study import Study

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
    "Outlook",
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
