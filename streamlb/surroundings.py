"""A file of the user's that hides our package `protocols`."""

import importlib.util
import sys
import warnings
from pathlib import Path

from .model._leaks.origins import PROTOCOLS
from .model.errors import StreamlbWarning


def file_hiding_protocols() -> str | None:
    """The file that `import protocols` would load in place of our package, if there is one."""
    loaded = sys.modules.get("protocols")
    found = getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec("protocols")
    if found is None or found.origin is None or Path(found.origin).resolve().parent == PROTOCOLS:
        return None
    return found.origin


def warn_of_hidden_protocols() -> None:
    """Name a clash which would otherwise show only as a missing attribute."""
    if file := file_hiding_protocols():
        message = f"{file} hides streamlb's package `protocols`; rename it to use blackboard protocols"
        warnings.warn(StreamlbWarning(message), stacklevel=2)
