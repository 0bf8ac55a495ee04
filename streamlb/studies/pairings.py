"""Each estimator with a problem that suits it, the sizes to measure it at, and the exponents that it should show."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import streamlb as sl

from .arguments import Sizes, chosen_sizes
from .jobs import Job

_MOST_SUMMED = 2**43
"""The greatest N whose sums keep enough of their 52 bits for the summed engine."""


@dataclass(frozen=True)
class Pairing:
    """One line of a study.

    Attributes:
        sizes: the dimensions by default. `larger` are added in a full study.
        eta: the predicted exponent of d in N, up to logarithms.
        mu: the same for the state's entries; infinite if they grow exponentially.
        precision: looser than usual where success turns on the random start, and so rises slowly with N.
        passes_per_log: if given, T is this many times ln d, rounded up. A power iteration needs T of that order.
        summed: whether its passes are summed.
    """

    label: str
    problem: Any
    algorithm: Any
    sizes: tuple[int, ...]
    larger: tuple[int, ...]
    eta: float
    mu: float
    precision: float = 0.2
    passes_per_log: float | None = None
    summed: bool = False

    def job(self, d: Sizes, full: bool) -> Job:
        """The experiment that measures it."""
        sizes = chosen_sizes(d, full, self.sizes, self.larger)
        arguments = {"problem": self.problem, "algorithm": self.algorithm, "d": sizes, "precision": self.precision}
        arguments["logarithms"] = ["word_length"]  # the built-in estimators' words grow as ln N, or not at all
        if self.passes_per_log:
            arguments["logarithms"] = ["T", "word_length"]
            arguments["algorithm"] = functools.partial(_with_passes, self.algorithm, self.passes_per_log)
        if self.summed:
            arguments |= {"engine": "summed", "max_n": _MOST_SUMMED}
        return Job(self.label, sl.measure, arguments)

    def with_summed(self, sizes: Sequence[int], larger: Sequence[int], **changes: Any) -> list["Pairing"]:
        """This line, and its twin with summed passes at those of these sizes whose thresholds should be in reach."""

        def in_reach(sizes: Sequence[int]) -> tuple[int, ...]:
            return tuple(d for d in sizes if 2 * d**self.eta <= _MOST_SUMMED * self.problem.snr**2)

        twin = dataclasses.replace(self, sizes=in_reach(sizes), larger=in_reach(larger), summed=True, **changes)
        return [self, twin] if twin.sizes else [self]


def _with_passes(algorithm: Any, per_log: float, d: int) -> Any:
    return dataclasses.replace(algorithm, passes=max(1, math.ceil(per_log * math.log(d))))


def selected(lines: Sequence[Pairing], d: Sizes, options: Mapping[str, Any]) -> Sequence[Pairing]:
    """The lines to measure. A user who chooses the sizes or the samples gets summed passes only by asking for them."""
    if options.get("engine") == "summed":
        return [line for line in lines if line.summed] or lines
    if d is not None or options.get("engine") or options.get("matrix_free") is False:
        return [line for line in lines if not line.summed]
    return lines


def _for_order(k: int, usual: int, pairings: Iterable[Pairing]) -> list[Pairing]:
    """At an order above the usual one, shrink the sizes so that d^k, and with it the cost, stays about the same."""

    def shrunk(sizes: Sequence[int]) -> tuple[int, ...]:
        return tuple(sorted({max(2, round(d ** min(1, usual / k))) for d in sizes}))

    fitted = [dataclasses.replace(p, sizes=shrunk(p.sizes), larger=shrunk(p.larger)) for p in pairings]
    return [dataclasses.replace(p, larger=tuple(d for d in p.larger if d not in p.sizes)) for p in fitted]


def partial_trace(k: int = 4, snr: float = 1.0) -> list[Pairing]:
    """The estimator that attains Theorem 1."""
    problem = sl.TensorPCA(d=8, k=k, snr=snr)
    line = Pairing("partial trace", problem, sl.PartialTrace(), (8, 16, 32, 64), (128,), (k + 1) // 2, 1)
    return _for_order(k + k % 2, 4, line.with_summed((64, 256, 1024, 4096), (16384,), passes_per_log=3, precision=0.1))


def symmetric() -> list[Pairing]:
    """Tensor PCA. Most of the methods that take many passes are measured at k = 3, where they need fewer samples."""
    third, fourth = sl.TensorPCA(d=8, k=3), sl.TensorPCA(d=8, k=4)
    stored = Pairing("stored partial trace", fourth, sl.StoredPartialTrace(), (8, 16, 32), (64,), 2, 2)
    power = Pairing("tensor power", third, sl.TensorPower(), (16, 32, 64, 128), (256,), 2, 1)
    descent = Pairing("gradient descent", third, sl.GradientDescent(), (8, 16, 32), (64,), 2, 1, 0.4)
    amp = Pairing("message passing", third, sl.AMP(), (16, 32, 64), (128,), 2, 1, 0.3)
    homotopy = Pairing("homotopy", third, sl.Homotopy(), (16, 32, 64), (128,), 1.5, 1)
    laplacian = Pairing("Laplacian power", fourth, sl.LaplacianPower(), (16, 32, 64), (128,), 2, 1)
    return [
        *partial_trace(),
        *laplacian.with_summed((64, 256, 1024, 4096), (16384,), passes_per_log=3, precision=0.1),
        *stored.with_summed((32, 64, 128), (256,), precision=0.1),
        *power.with_summed((128, 1024, 8192), (65536,)),
        *descent.with_summed((32, 256, 2048), (16384,)),
        *amp.with_summed((64, 512, 4096), (32768,)),
        *homotopy.with_summed((64, 512, 4096), (32768,)),
        Pairing("Kikuchi, level 2", fourth, sl.Kikuchi(level=2, boost=0), (6, 8, 12), (16,), 2, 2),
        Pairing("online descent", fourth, sl.OnlineGradientDescent(sign=1), (8, 16, 32), (64,), 3, 1, 0.3),
        Pairing("smoothed descent", fourth, sl.SmoothedSGD(sign=1), (16, 32, 64, 128), (256,), 2, 1),
        Pairing("counter descent", fourth, sl.CounterDescent(), (16, 32, 64, 128), (256,), 2, 1),
        Pairing("exhaustive", third, sl.ExhaustiveTensorPCA(), (6, 8, 10, 12), (14,), 1, math.inf),
    ]


def asymmetric_iterations(k: int = 4, snr: float = 1.0) -> list[Pairing]:
    """The two ways to pay for asymmetry: in memory, and in samples."""
    problem, half, sizes = sl.AsymmetricTensorPCA(d=4, k=k, snr=snr), (k + 1) // 2, (4, 8, 16)
    matrix = Pairing("matricization", problem, sl.Matricization(passes=16), sizes, (32,), half, half, 0.1)
    power = Pairing("alternating power", problem, sl.AlternatingPower(passes=4 * k), sizes, (32,), k - 1, 1, 0.4)
    lines = [
        *matrix.with_summed((16, 32, 64, 128), (256,), passes_per_log=6),
        *power.with_summed((16, 64, 256, 1024), (4096,)),
    ]
    return _for_order(k, 4, lines)


def asymmetric() -> list[Pairing]:
    """Asymmetric Tensor PCA, from the most memory to the least."""
    dense, sparse = (sl.AsymmetricTensorPCA(d=4, k=4, prior=prior) for prior in ("cube", "sparse"))
    return [
        Pairing("stored mean tensor", dense, sl.StoredMeanTensor(), (4, 6, 8, 12), (16,), 2, 4),
        *asymmetric_iterations(),
        Pairing("alternating counters", dense, sl.AlternatingCounters(), (8, 16, 32), (48,), 3, 1, 0.3),
        Pairing("corner of side 4", dense, sl.CornerPower(corner=4), (8, 12, 16), (32,), 4, 1, summed=True),
        Pairing("block scan, 1-sparse", sparse, sl.BlockScan(block=16, passes=16), (5, 7, 10), (14,), 4, 0),
        Pairing("sequential scan, 1-sparse", sparse, sl.SequentialScan(snr=1, slots=8), (4, 6, 8, 12), (16,), 4, 0),
    ]


def ngca(k: int = 4, snr: float | None = None) -> list[Pairing]:
    """NGCA with its default law."""
    problem = sl.NGCA(d=8, k=k, snr=snr)  # type: ignore[arg-type]
    spectral = [
        Pairing(label, problem, sl.NGCASpectral(k=k, passes=30, sign=sign), (8, 16, 32), (64, 128), k / 2, 1)
        for label, sign in ((("spectral", None), ("spectral, known sign", -1)) if k % 2 == 0 else ())
    ]
    power = Pairing("moment power", problem, sl.MomentPower(k=k), (4, 8, 16), (32,), k - 1, 1, 0.3)
    search = Pairing("exhaustive", problem, sl.ExhaustiveNGCA(law=problem.law), (6, 8, 10, 12), (14,), 1, math.inf)
    return [*_for_order(k, 4, [*spectral, power]), search]


def glm() -> list[Pairing]:
    """The binary GLM."""
    power = sl.MomentPower(k=3, labelled=True, passes=10)
    return [Pairing("moment power", sl.GLM(d=4, k=3), power, (4, 6, 8), (16,), 2, 1, 0.4)]


def single_index() -> list[Pairing]:
    """The single-index model with the third Hermite polynomial as its link."""
    problem = sl.SingleIndex(d=8, k=3)
    return [
        Pairing("online descent", problem, sl.SingleIndexSGD(k=3), (16, 32, 64), (128,), 2, 1, 0.3),
        Pairing("smoothed descent", problem, sl.SmoothedSingleIndexSGD(k=3), (16, 32, 64, 128), (256, 512), 1.5, 1),
    ]


def cca(k: int = 4, snr: float | None = None) -> list[Pairing]:
    """CCA. Exhaustive search is measured at k = 2, where 2^(k(d-1)) candidates leave room for several d."""
    dense, sparse = (sl.CCA(d=4, k=k, snr=snr, prior=prior) for prior in ("cube", "sparse"))  # type: ignore[arg-type]
    half, pair = (k + 1) // 2, sl.CCA(d=4, k=2, snr=sl.CCA.limit(2) / 2)
    pairings = [
        Pairing("spectral", dense, sl.CCASpectral(), (3, 4, 6, 8, 12), (16, 24), half, half),
        Pairing("block scan, 1-sparse", sparse, sl.CCABlockScan(block=16, passes=4), (4, 6, 8, 12), (16, 24), k, 0),
    ]
    search = Pairing("exhaustive, k = 2", pair, sl.ExhaustiveCCA(), (4, 5, 6, 7), (8, 9), 1, math.inf)
    return [*_for_order(k, 4, pairings), search]


def sparse_parity(k: int = 3, snr: float = 0.5) -> list[Pairing]:
    """Parity of k coordinates."""
    problem, scan = sl.Parity(d=4 * k, k=k, snr=snr), sl.ParityBlockScan(k=k, block=16, passes=4)
    (pairing,) = _for_order(k, 3, [Pairing("block scan", problem, scan, (12, 24, 48), (96,), k, 0)])
    # Unlike a tensor's side, D must leave room for the parity and for several blocks.
    return [pairing if k <= 3 else dataclasses.replace(pairing, sizes=(k + 6, k + 9, k + 12), larger=(k + 16,))]


def any_parity(snr: float = 0.5) -> list[Pairing]:
    """Parity of any subset."""
    noiseless, noisy = sl.Parity(d=8), sl.Parity(d=8, snr=snr)
    return [
        Pairing("elimination, noiseless", noiseless, sl.GaussianElimination(), (16, 32, 64), (128, 256), 1, 2),
        Pairing("exhaustive", noisy, sl.ExhaustiveParity(), (6, 8, 12), (16,), 1, math.inf),
    ]


def covariance() -> list[Pairing]:
    """A spiked covariance matrix: NGCA at k = 2, with variance 2 along v."""
    from scipy.stats import norm

    problem = sl.NGCA(d=8, law=norm(0, math.sqrt(2)))
    return [
        Pairing("power method", problem, sl.PowerPCA(passes=30), (16, 32, 64, 128), (256,), 1, 1),
        Pairing("Oja's rule", problem, sl.Oja(), (16, 32, 64, 128), (256,), 1, 1),
        Pairing("stored covariance", problem, sl.StoredCovariance(), (16, 32, 64), (128,), 1, 2),
        # A sketch of fixed height loses a spike this weak once d is about eight times its rows, whatever N is.
        Pairing("Frequent Directions", problem, sl.FrequentDirections(rows=16), (16, 24, 32), (48,), 1, 1),
    ]
