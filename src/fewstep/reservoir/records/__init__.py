"""From an agency's file, or a pandas object, to one volume per month."""

from fewstep.reservoir.records.options import Options
from fewstep.reservoir.records.reading import Record, open_record, read_inflow, read_storage

__all__ = ["Options", "Record", "open_record", "read_inflow", "read_storage"]
