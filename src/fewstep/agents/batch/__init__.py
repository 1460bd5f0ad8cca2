"""Control that keeps its data and refits by least squares: the ``auto`` and ``lspi`` agents.

With continuous observations, start at ``learner``, which acts and remembers, and then read one of
its refits: ``lspi``, or ``imagination`` with its ``model``, ``rehearsal`` and ``trial``. With
discrete observations both agents are ``tabular``.
"""

from fewstep.agents.batch.settings import LSPI, Auto

__all__ = ["LSPI", "Auto"]
