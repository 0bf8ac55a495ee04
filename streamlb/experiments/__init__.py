"""Trials, thresholds and fitted exponents."""

import importlib
from typing import Any

from ..results import Bound, Exponent, Fit
from .api import frontier, measure, sweep
from .design.reformatted import with_formats
from .law import ExactLaw, exact
from .memory import least
from .options import Options
from .results import Frontier, Least, LeastCurve, Shrunk, Study, Sweep
from .running.cost import Cost
from .running.progress import Progress
from .running.trial import TrialError
from .shrinking import shrink
from .storage.store import Store, StoreError

__all__ = [
    "Bound",
    "Cost",
    "ExactLaw",
    "Exponent",
    "Fit",
    "Frontier",
    "Least",
    "LeastCurve",
    "Options",
    "Progress",
    "Shrunk",
    "Store",
    "StoreError",
    "Study",
    "Sweep",
    "TrialError",
    "exact",
    "frontier",
    "least",
    "measure",
    "plots",
    "shrink",
    "sweep",
    "with_formats",
]


def __getattr__(name: str) -> Any:
    """`plots`, which is imported on first use because matplotlib is slow to load."""
    if name == "plots":
        return importlib.import_module(".plots", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
