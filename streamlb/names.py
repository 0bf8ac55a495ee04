"""The names of `sl`, in groups. `import streamlb`, the API reference and `streamlb list` all read this table.

To add a name, export it from its package's `__init__.py`, where type checkers find it, and put it in a group here.
"""

from typing import NamedTuple


class Group(NamedTuple):
    """Names that belong together, all from one package."""

    title: str
    package: str
    names: tuple[str, ...]


def _groups(package: str, names_by_title: dict[str, str]) -> list[Group]:
    return [Group(title, package, tuple(names.split())) for title, names in names_by_title.items()]


_MODEL = {
    "Writing an algorithm": "MemoryBoundedAlgorithm State Array Step Coins check CheckReport",
    "Formats of the state": "Fixed BlockFloat Float Int Bits States Format Layout",
    "Runs": "Run Profile Live",
    "Samples": "Source Stream MatrixFreeStream whiten shuffled labelled",
    "Probes": """Probe PowerProbe GradientProbe TraceProbe TraceMatrixProbe MatrixProbe ModeProbe EntriesProbe
        DenseProbe LaplacianProbe IndexProbe""",
    "Requirements": "Requirement Centred White NoOutliers RandomOrder UncorrelatedViews BinaryLabels BinaryFeatures",
    "Errors and warnings": """StreamlbError InputError MemoryBudgetError StateOverflowError StateLeakError CompileError
        CheckpointError ConformanceError StreamlbWarning ConvergenceWarning RoundingWarning EngineWarning""",
}
_PROBLEMS = {
    "Writing a problem": "Problem Test RankOne",
    "Your own data": "Dataset Prequential SubspaceLoss text_keys",
    "Planted problems": "TensorPCA AsymmetricTensorPCA NGCA GLM CCA Parity SingleIndex",
    "Non-Gaussian laws": "NonGaussianLaw MixtureLaw BoundedLaw DiscreteLaw ScipyLaw check_assumptions Assumptions",
    "Reductions": "to_glm to_parity",
}
_ESTIMATORS = {
    "Tensor PCA": "PartialTrace TensorPower GradientDescent OnlineGradientDescent SmoothedSGD StoredPartialTrace",
    "Along the trade-off": "CounterDescent AlternatingCounters LaplacianPower CornerPower",
    "Tensor PCA by other methods": "Homotopy AMP Kikuchi",
    "Asymmetric Tensor PCA": "Matricization AlternatingPower StoredMeanTensor BlockScan SequentialScan",
    "NGCA and the GLM": "NGCASpectral MomentPower",
    "Single-index models": "SingleIndexSGD SmoothedSingleIndexSGD",
    "CCA": "CCASpectral CCABlockScan",
    "Parity": "GaussianElimination ParityBlockScan",
    "Principal components": "Oja PowerPCA FrequentDirections StoredCovariance",
    "Exhaustive search and guessing": "ExhaustiveTensorPCA ExhaustiveNGCA ExhaustiveCCA ExhaustiveParity RandomGuess",
    "Writing an estimator": "BlockFloatAlgorithm ProbeSum TensorIteration CandidateScan SymmetricMean",
}
_ALIGNMENT = {
    "The alignment problem": "MRA orbit_distance align shift_signal",
    "Signals to align": "random_signal hard_pair fourier_support in_signal_class",
}
_ALIGNMENT_ESTIMATORS = {
    "Alignment by likelihood": "MRALikelihood ModifiedMLE MRAQuasiNewton MRAEM",
    "Alignment by moments or templates": "MRAInvariants MRAFeatures InvariantFeatures FourierSupport AlignAndAverage",
}
_EXPERIMENTS = {
    "Experiments": "measure sweep frontier least shrink with_formats Options Cost Progress TrialError",
    "Results of experiments": "Study Sweep Frontier Least LeastCurve Shrunk Fit Exponent Bound",
    "Exact answers": "exact ExactLaw",
    "Stored trials": "Store StoreError",
}

EAGER = [
    *_groups("streamlb.model", _MODEL),
    *_groups("streamlb.problems", _PROBLEMS),
    *_groups("streamlb.problems.mra", _ALIGNMENT),
    *_groups("streamlb.estimators", _ESTIMATORS),
    *_groups("streamlb.estimators.mra", _ALIGNMENT_ESTIMATORS),
    Group("scikit-learn", "streamlb.scikit", ("as_estimator",)),
]
LAZY = _groups("streamlb.experiments", _EXPERIMENTS)
"""These are imported on first use, because pandas is slow to load."""
GROUPS = EAGER + LAZY

MODULES = {
    "theory": "streamlb.theory",
    "experiments": "streamlb.experiments",
    "plots": "streamlb.presentation.plots",
    "studies": "streamlb.studies",
}
"""The names of `sl` that are modules. They too are imported on first use."""
