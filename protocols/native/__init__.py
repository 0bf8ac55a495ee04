"""Protocols that are written for the blackboard, to set beside the relay."""

from .averaging import QuantizedAverage, SignVote
from .hide_and_seek import HideAndSeek
from .power import DistributedPowerPCA, DistributedTensorPower
from .sparse_search import SparseSearch
from .write_data import WriteData

__all__ = [
    "DistributedPowerPCA",
    "DistributedTensorPower",
    "HideAndSeek",
    "QuantizedAverage",
    "SignVote",
    "SparseSearch",
    "WriteData",
]
