"""Trials, thresholds and fitted exponents."""

import importlib
from typing import Any

from .api import frontier, measure, sweep
from .bounds import Bound
from .cost import Cost
from .errors import StoreError, TrialError
from .fit import Exponent, Fit
from .options import Options
from .progress import Progress
from .results import Frontier, Study, Sweep
from .store import Store

__all__ = [
    "Bound",
    "Cost",
    "Exponent",
    "Fit",
    "Frontier",
    "Options",
    "Progress",
    "Store",
    "StoreError",
    "Study",
    "Sweep",
    "TrialError",
    "frontier",
    "measure",
    "plots",
    "sweep",
]


def __getattr__(name: str) -> Any:
    """`plots`, which is imported on first use because matplotlib is slow to load."""
    if name == "plots":
        return importlib.import_module(".plots", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
