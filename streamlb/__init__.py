"""Memory-bounded streaming estimation: an enforced s-bit state, and N·T·s measured against the theorems."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import names as _names
from . import surroundings as _surroundings
from .model.version import __version__ as __version__

if TYPE_CHECKING:  # a type checker must not see `__getattr__`, or it would accept any misspelt name
    from . import estimators as estimators
    from . import experiments as experiments
    from . import model as model
    from . import problems as problems
    from . import studies as studies
    from . import theory as theory
    from .estimators import *  # noqa: F403
    from .estimators.mra import *  # noqa: F403
    from .experiments import *  # noqa: F403
    from .model import *  # noqa: F403
    from .presentation import plots as plots
    from .problems import *  # noqa: F403
    from .problems.mra import *  # noqa: F403
    from .scikit import as_estimator as as_estimator
else:
    _PACKAGES = {name: group.package for group in _names.GROUPS for name in group.names}
    __all__ = sorted({*_PACKAGES, *_names.MODULES, "__version__"})

    def __getattr__(name: str) -> object:
        if name in _names.MODULES:
            return _import_module(_names.MODULES[name])
        if name in _PACKAGES:
            return getattr(_import_module(_PACKAGES[name]), name)
        raise AttributeError(f"module 'streamlb' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

    globals().update({name: __getattr__(name) for group in _names.EAGER for name in group.names})

_surroundings.warn_of_hidden_protocols()
