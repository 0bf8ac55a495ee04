"""Estimators, each an ordinary subclass of `MemoryBoundedAlgorithm`."""

from .iteration import TensorIteration
from .oja import Oja
from .partial_trace import PartialTrace
from .power_pca import PowerPCA
from .precision import BlockFloatAlgorithm
from .tensor_power import TensorPower

__all__ = ["BlockFloatAlgorithm", "Oja", "PartialTrace", "PowerPCA", "TensorIteration", "TensorPower"]
