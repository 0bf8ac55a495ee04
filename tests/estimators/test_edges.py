"""The smallest, the emptiest and the largest inputs get a finite answer or a clear error."""

import numpy as np
import pytest

import streamlb as sl
from streamlb.model.context import trial

TENSORS, VIEWS, VECTORS, LABELLED = (lambda d: (d, d)), (lambda d: (2, d)), (lambda d: (d,)), (lambda d: (d + 1,))
ESTIMATORS = [
    *((kind, {}, TENSORS) for kind in (sl.Matricization, sl.AlternatingPower, sl.GradientDescent, sl.BlockScan)),
    *((kind, {}, TENSORS) for kind in (sl.StoredMeanTensor, sl.StoredPartialTrace, sl.OnlineGradientDescent)),
    (sl.ExhaustiveTensorPCA, {}, TENSORS),
    (sl.SmoothedSGD, {}, TENSORS),
    (sl.SequentialScan, {"snr": 1.0}, TENSORS),
    *((kind, {}, VIEWS) for kind in (sl.CCASpectral, sl.CCABlockScan, sl.ExhaustiveCCA)),
    *((kind, {"k": 4}, VECTORS) for kind in (sl.NGCASpectral, sl.MomentPower, sl.ExhaustiveNGCA)),
    (sl.NGCASpectral, {"k": 2, "sign": -1}, VECTORS),
    (sl.ParityBlockScan, {"k": 1}, LABELLED),
    (sl.ExhaustiveParity, {}, LABELLED),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "options", "shape"), ESTIMATORS, ids=lambda value: getattr(value, "__name__", ""))
def test_edge_cases_give_a_unit_or_zero_estimate(kind, options, shape):
    def length(n, d, scale=1.0, **bits):
        samples = scale * np.random.default_rng(0).standard_normal((n, *shape(d)))
        if shape is LABELLED:
            samples[:, -1] = samples[:, 0] > 0
        with trial():
            run = kind(**options, **bits).run(samples, engine="numba", assume=True)
        return np.linalg.norm(np.asarray(run.estimate))

    for found in length(1, 3), length(5, 1), length(1, 1), length(50, 3, bits=52), length(50, 3, bits=2):
        assert found == pytest.approx(1) or found == 0
    assert round(length(5, 3, scale=0.0), 9) in (0, 1)


@pytest.mark.parametrize(
    "form", [np.asfortranarray, *(np.dtype(t).type for t in ("f4", "u1", "?")), lambda a: a.astype(">f8")]
)
def test_scores_and_probes_take_any_form_of_array(form):
    plain, problem = np.array([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0], [1.0, 1.0, 1.0]]), sl.AsymmetricTensorPCA(d=3, k=2)
    odd, block = form(plain), problem.stream(2)[:]
    assert problem.overlap(odd) == problem.overlap(plain)
    assert problem.overlap(sl.RankOne(odd.T[:2])) == problem.overlap(sl.RankOne(plain.T[:2]))
    assert np.array_equal(sl.ModeProbe(odd[:2], 0).contract(block), sl.ModeProbe(plain[:2], 0).contract(block))
    assert np.array_equal(sl.to_glm(odd)[:], sl.to_glm(plain)[:])


@pytest.mark.parametrize(
    "problem",
    [sl.AsymmetricTensorPCA(d=1, k=3), sl.NGCA(d=1, k=4), sl.GLM(d=1, k=3), sl.CCA(d=1, k=2), sl.Parity(d=1)],
    ids=repr,
)
def test_one_sample_in_one_dimension(problem):
    assert np.isfinite(problem.stream(1)[:]).all()
    assert problem.success(problem.truth)
    assert problem.overlap(np.zeros(np.shape(problem.truth))) == 0


@pytest.mark.parametrize(
    "algorithm",
    [sl.StoredMeanTensor(), sl.BlockScan(), sl.ExhaustiveTensorPCA()],
    ids=lambda algorithm: type(algorithm).__name__,
)
def test_a_trillion_entries_are_refused_at_once(algorithm):
    with pytest.raises(sl.StreamlbError, match=r"limit|at most|GiB"):
        algorithm.run(sl.AsymmetricTensorPCA(d=1000, k=4).stream(2, matrix_free=algorithm._has_probe))


@pytest.mark.parametrize("algorithm", [sl.AlternatingPower(passes=60), sl.GradientDescent(passes=60)])
def test_a_matrix_free_run_stays_put_long_after_it_has_converged(algorithm):
    problem = sl.TensorPCA(d=3, k=3, snr=30.0)
    assert problem.overlap(algorithm.run(problem.stream(2, matrix_free=True)).estimate) > 0.98


@pytest.mark.parametrize("algorithm", [sl.Oja(), sl.PowerPCA(passes=2)])
def test_pca_warns_of_data_that_does_not_vary_and_not_of_one_dimension(algorithm):
    for samples in np.ones((5, 3)), np.array([[1.0, 2.0]]):
        with pytest.warns(sl.ConvergenceWarning):
            assert "do not vary" in algorithm.run(samples).report["advice"]
    assert abs(algorithm.run(np.random.default_rng(0).normal(size=(500, 1))).estimate) == 1


def test_a_parameter_is_still_checked_under_a_new_default():
    class Brief(sl.Homotopy):
        passes = 3.0
        bits: int = 20

    assert repr(Brief().passes) == "3"
    for wrong in {"passes": 1}, {"bits": 1}:
        with pytest.raises(sl.InputError, match="=1 is not allowed"):
            Brief(**wrong)
