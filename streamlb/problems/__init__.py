"""Planted problems: a truth, a sampler and a score."""

from .cca import CCA as CCA
from .dataset import Dataset as Dataset
from .dataset import SubspaceLoss as SubspaceLoss
from .keys import text_keys as text_keys
from .ngca.assumptions import Assumptions as Assumptions
from .ngca.assumptions import check_assumptions as check_assumptions
from .ngca.constructions import BoundedLaw as BoundedLaw
from .ngca.constructions import MixtureLaw as MixtureLaw
from .ngca.laws import DiscreteLaw as DiscreteLaw
from .ngca.laws import NonGaussianLaw as NonGaussianLaw
from .ngca.laws import ScipyLaw as ScipyLaw
from .ngca.problem import GLM as GLM
from .ngca.problem import NGCA as NGCA
from .ngca.reductions import to_glm as to_glm
from .ngca.reductions import to_parity as to_parity
from .parity import Parity as Parity
from .prequential import Prequential as Prequential
from .problem import Problem as Problem
from .rank_one import RankOne as RankOne
from .single_index import SingleIndex as SingleIndex
from .tensor.asymmetric import AsymmetricTensorPCA as AsymmetricTensorPCA
from .tensor.symmetric import TensorPCA as TensorPCA
from .testing import Test as Test
