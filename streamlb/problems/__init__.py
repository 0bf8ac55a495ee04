"""Planted problems: a truth, a sampler and a score."""

from .assumptions import Assumptions, check_assumptions
from .asymmetric import AsymmetricTensorPCA
from .cca import CCA
from .constructions import BoundedLaw, MixtureLaw
from .laws import DiscreteLaw, NonGaussianLaw, ScipyLaw
from .ngca import GLM, NGCA
from .parity import Parity
from .problem import Problem
from .rank_one import RankOne
from .reductions import to_glm, to_parity
from .tensor_pca import TensorPCA

__all__ = [
    "CCA",
    "GLM",
    "NGCA",
    "Assumptions",
    "AsymmetricTensorPCA",
    "BoundedLaw",
    "DiscreteLaw",
    "MixtureLaw",
    "NonGaussianLaw",
    "Parity",
    "Problem",
    "RankOne",
    "ScipyLaw",
    "TensorPCA",
    "check_assumptions",
    "to_glm",
    "to_parity",
]
