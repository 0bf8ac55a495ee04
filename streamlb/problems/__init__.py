"""Planted problems: a truth, a sampler and a score."""

from .problem import Problem
from .tensor_pca import TensorPCA

__all__ = ["Problem", "TensorPCA"]
