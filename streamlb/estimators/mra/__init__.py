"""Estimators for multi-reference alignment (Bandeira, Rigollet and Weed)."""

from .average import AlignAndAverage
from .em import MRAEM
from .invariants import InvariantFeatures, MRAFeatures, MRAInvariants
from .likelihood import ModifiedMLE, MRALikelihood
from .quasi_newton import MRAQuasiNewton
from .support import FourierSupport

__all__ = [
    "MRAEM",
    "AlignAndAverage",
    "FourierSupport",
    "InvariantFeatures",
    "MRAFeatures",
    "MRAInvariants",
    "MRALikelihood",
    "MRAQuasiNewton",
    "ModifiedMLE",
]
