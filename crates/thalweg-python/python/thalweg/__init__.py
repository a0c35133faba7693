"""Keep time series right when their sources revise the past.

import thalweg

db = thalweg.open("river.db")
report = db.ingest("weir-tuesday.csv", source="weir")
db.read("weir/*", as_of="2026-04-06").to_pandas()
"""

from ._database import Database, open
from ._errors import Error, GiveUp, InputError, Refused, StoreError, ThalwegWarning
from ._frames import Frame
from ._native import __version__
from ._options import FileOptions, ReadOptions
from ._records import (
    Correction,
    Depth,
    Difference,
    Event,
    Job,
    Pass,
    Report,
    Series,
    SeriesReport,
    Source,
    Step,
    Worked,
)
from ._tables import Records

__all__ = [
    "Correction",
    "Database",
    "Depth",
    "Difference",
    "Error",
    "Event",
    "FileOptions",
    "Frame",
    "GiveUp",
    "InputError",
    "Job",
    "Pass",
    "ReadOptions",
    "Records",
    "Refused",
    "Report",
    "Series",
    "SeriesReport",
    "Source",
    "Step",
    "StoreError",
    "ThalwegWarning",
    "Worked",
    "__version__",
    "open",
]
