"""Control that keeps its data and refits by least squares: the ``auto`` and ``lspi`` agents."""

from fewstep.agents.batch.settings import LSPI, Auto

__all__ = ["LSPI", "Auto"]
