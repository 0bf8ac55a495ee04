"""Probes that change with every sample, on both engines and on both kinds of stream."""

import functools
import itertools

import numpy as np
import pytest

import protocols
import streamlb as sl
from streamlb.model.data.answers import Deferred
from streamlb.model.data.probes import as_probe

RNG = np.random.default_rng(0)
VECTORS, WIDE = RNG.standard_normal((4, 3)), RNG.standard_normal(9)
PSI = RNG.standard_normal((3, 3, 3))
KINDS = 12


def choose(kind, vectors, mode):
    """A probe of each kind, for samples of shape (3, 3, 3, 3)."""
    u = vectors[0]
    if kind < 3:
        return sl.PowerProbe(u) if kind == 0 else sl.GradientProbe(2 * u) if kind == 1 else sl.LaplacianProbe(u)
    if kind < 5:
        return sl.TraceProbe(u, symmetrize=kind == 4)
    if kind < 7:
        return sl.ModeProbe(vectors, mode) if kind == 5 else sl.ModeProbe((u, vectors[2], u, vectors[1]), 3 - mode)
    if kind < 9:
        return sl.IndexProbe([80, 7, mode, 7]) if kind == 7 else sl.EntriesProbe(5, 9 + mode)
    return sl.DenseProbe(PSI) if kind == 9 else sl.MatrixProbe(WIDE, mode == 1) if kind == 10 else sl.TraceMatrixProbe()


class Moments(sl.MemoryBoundedAlgorithm):
    """Takes the kinds in turn, and adds up each one's answers and their products."""

    mode: int = 1

    def layout(self, shape, n):
        exact = functools.partial(sl.Float, exponent=11, mantissa=52)
        return {"vectors": exact((4, 3)), "sums": exact((KINDS, 9)), "products": exact((KINDS, 9, 9))}

    def start_pass(self, state, step):
        state.vectors = VECTORS

    def probe(self, state, step):
        return choose(step.i % KINDS, state.vectors, self.mode)

    def update(self, state, x, step):
        for a in range(x.size):
            state.sums[step.i % KINDS, a] += x[a]
            for b in range(x.size):
                state.products[step.i % KINDS, a, b] += x[a] * x[b]

    def estimate(self, state, step):
        return state.sums, state.products


def maps():
    """Each kind as an 81-row matrix, from the formulas and not from the library."""
    x, (u, b, c, d) = np.eye(81).reshape(81, 3, 3, 3, 3), VECTORS
    symmetric = np.mean([x.transpose(0, *order) for order in itertools.permutations((1, 2, 3, 4))], axis=0)
    trace = np.einsum("naacd->ncd", x)
    return [
        np.einsum("nabcd,a,b,c", x, u, u, u).T,
        8 * np.einsum("nabcd,a,b,c", symmetric, u, u, u).T,
        np.einsum("naacd,c", symmetric, u).T,
        u @ trace,
        (u @ trace + trace @ u) / 2,
        np.einsum("nabcd,a,c,d", x, u, c, d).T,
        np.einsum("nabcd,a,b,d", x, u, c, b).T,
        np.eye(81)[:, [80, 7, 1, 7]],
        np.eye(81)[:, 5:10],
        np.einsum("nabcd,abc", x, PSI).T,
        WIDE @ x.reshape(81, 9, 9),
        trace.reshape(81, 9),
    ]


@pytest.mark.slow
def test_dense_answers_are_the_contractions_in_every_pass():
    samples = RNG.standard_normal((2 * KINDS, 3, 3, 3, 3))
    for engine in "numba", "python":
        sums, _ = Moments(passes=2).run(samples, engine=engine).estimate
        for kind, matrix in enumerate(maps()):
            expected = 2 * samples[kind::KINDS].sum(axis=0).ravel() @ matrix
            np.testing.assert_allclose(sums[kind, : expected.size], expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("family", [sl.TensorPCA, sl.AsymmetricTensorPCA])
def test_matrix_free_answers_have_the_exact_mean_and_covariance(family):
    n, problem = 40_000, family(d=3, k=4, snr=3.0, prior="sphere")
    factors = [problem.truth] * 4 if family is sl.TensorPCA else problem.truth.factors
    spike = 3.0 * np.asarray(sl.RankOne(factors)).ravel()
    sums, products = Moments().run(problem.stream(KINDS * n, matrix_free=True), engine="numba").estimate
    for kind, matrix in enumerate(maps()):
        size = matrix.shape[1]
        mean = sums[kind, :size] / n
        covariance = products[kind, :size, :size] / n - np.outer(mean, mean)
        _, values, directions = np.linalg.svd(matrix)
        whiten = directions.T / np.maximum(values, 1e-3)
        assert np.abs((mean - spike @ matrix) @ whiten).max() < 4.5 / np.sqrt(n)
        # A repeated index must add no variance of its own.
        assert np.abs(whiten.T @ covariance @ whiten - np.diag(values > 1e-3)).max() < 6 / np.sqrt(n)


@pytest.mark.parametrize("matrix_free", [False, True])
def test_every_way_of_running_gives_the_same_bits(matrix_free):
    stream = sl.AsymmetricTensorPCA(d=3, k=4).stream(360, matrix_free)
    run = sl.check(Moments(), stream, engine="numba").run
    assert protocols.StateRelay(algorithm=Moments(), machines=5).run(stream).last_message == run.state
    np.testing.assert_allclose(Moments().run(stream, engine="python").estimate[0], run.estimate[0], atol=1e-11)


@pytest.mark.parametrize("engine", ["numba", "python"])
def test_faults_are_worded_alike_on_both_engines(engine):
    samples = np.ones((KINDS, 3, 3, 3, 3))
    with pytest.raises(sl.InputError, match="mode=4"):
        Moments(mode=4).run(samples, engine=engine)
    with pytest.raises(sl.InputError, match="answer to the probe at pass 0, sample . overflowed"):
        Moments().run(np.concatenate([samples[:1], 1.7e308 * samples]), engine=engine)
    samples[7, 1, 1, 1, 1] = np.nan
    with pytest.raises(sl.InputError, match="row 7 holds nan"):
        Moments().run(samples, engine=engine)
    with pytest.raises(sl.InputError, match="one pass only, not 2.*without matrix_free"):
        Moments(passes=2).run(sl.TensorPCA(d=3, k=4).stream(5, matrix_free=True), engine=engine)


@pytest.mark.parametrize(("d", "k"), [(1, 5), (2, 2), (3, 3), (2, 5), (2, 6)])
def test_the_laplacian_at_other_orders(d, k):
    x, u = np.eye(d**k).reshape(-1, *[d] * k), None if k % 2 else RNG.standard_normal(d)
    symmetric = np.mean([x.transpose(0, *order) for order in itertools.permutations(range(1, k + 1))], axis=0)
    probe, matrix, factors = sl.LaplacianProbe(u), sl.TraceProbe(u).contract(symmetric), RNG.standard_normal((k, d))
    np.testing.assert_allclose(probe.contract(x), matrix, atol=1e-12)
    np.testing.assert_allclose(probe.of_rank_one(factors), np.asarray(sl.RankOne(factors)).ravel() @ matrix)
    answers = sl.TensorPCA(d=d, k=k, snr=0).stream(10**5, matrix_free=True).open()(probe)(0, 10**5)
    exact = matrix.T @ matrix
    np.testing.assert_allclose(answers.T @ answers / 10**5, exact, atol=0.02 * exact.max())


U, W = VECTORS[:2]
TOGETHER = {
    "one vector": (
        4,
        [sl.LaplacianProbe(U), sl.GradientProbe(U), sl.TraceProbe(U), sl.PowerProbe(U), sl.TraceProbe(U, True)],
    ),
    "odd order": (3, [sl.TraceProbe(), sl.GradientProbe(U), sl.LaplacianProbe(), sl.PowerProbe(U)]),
    "matrices, where kinds coincide": (2, [sl.LaplacianProbe(U), sl.PowerProbe(U), sl.GradientProbe(U)]),
    "sixth order": (6, [sl.GradientProbe(U), sl.LaplacianProbe(U), sl.TraceProbe(U, True)]),
    "every mode, one twice": (4, [sl.ModeProbe(VECTORS, mode) for mode in (2, 0, 1, 3, 0)]),
    "a zero vector": (3, [sl.ModeProbe([U, 0 * U, W], mode) for mode in range(3)]),
    "two vectors": (3, [sl.GradientProbe(U), sl.GradientProbe(W)]),
    "nothing in common": (
        4,
        [sl.MatrixProbe(WIDE), sl.IndexProbe([80, 7]), sl.ModeProbe(VECTORS, 1), sl.EntriesProbe(6, 9)],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("family", [sl.TensorPCA, sl.AsymmetricTensorPCA])
@pytest.mark.parametrize(("k", "probes"), TOGETHER.values(), ids=TOGETHER)
def test_several_probes_of_one_sample_have_the_joint_law_of_dense_samples(k, probes, family):
    n, problem, joint = 12_000, family(d=3, k=k, snr=3.0, prior="sphere"), as_probe(probes)
    basis = np.eye(3**k).reshape(-1, *[3] * k)
    matrix = np.hstack([probe.contract(basis) for probe in probes])
    assert np.array_equal(joint.contract(basis), matrix)
    spike = 3.0 * np.asarray(sl.RankOne([problem.truth] * k) if family is sl.TensorPCA else problem.truth).ravel()
    problem.stream(n, matrix_free=True).open()(each := Deferred())
    answers = np.array([each.oracle.answer(joint, row) for row in np.arange(n)[:, None]])
    _, values, directions = np.linalg.svd(matrix)
    rank = int((values > 1e-6 * values[0]).sum())
    residuals = (answers - spike @ matrix) @ directions.T
    white = residuals[:, :rank] / values[:rank]
    assert np.abs(white.mean(axis=0)).max() < 4.5 / np.sqrt(n)
    assert np.abs(np.cov(white.T) - np.eye(rank)).max() < 6 / np.sqrt(n)
    assert np.abs(white[1:].T @ white[:-1] / n).max() < 5 / np.sqrt(n)  # no sample shares noise with the next
    assert np.abs(residuals[:, rank:]).max(initial=0) < 1e-6 * values[0]  # what they share, they share exactly


class Fit(sl.MemoryBoundedAlgorithm):
    """Sums two probes' components along one vector. Both are ⟨X, u ⊗ u ⊗ u⟩."""

    def layout(self, shape, n):
        return {"fits": sl.Float(2, 11, 52)}

    def probe(self, state, step):
        return sl.PowerProbe(U), sl.GradientProbe(U)

    def update(self, state, x, step):
        state.fits += x.reshape(2, 3) @ U

    def estimate(self, state, step):
        return state.fits


def test_probes_that_serve_a_whole_pass_may_be_joined_too():
    problem = sl.TensorPCA(d=3, k=3)
    for samples in problem.stream(20), problem.stream(20, matrix_free=True):
        first, second = Fit().run(samples, engine="python").estimate
        assert first == pytest.approx(second) != 0
    with pytest.raises(sl.InputError, match="cannot answer GradientProbe after"):
        Fit(passes=2).run(problem.stream(20, matrix_free=True), engine="python")
    with pytest.raises(sl.InputError, match="returned a ndarray"):
        as_probe((sl.PowerProbe(U), U))


def test_a_sample_that_is_too_large_to_form_is_refused():
    sl.TensorPCA(d=300, k=3).stream(1, matrix_free=True).open()(each := Deferred())
    with pytest.raises(sl.InputError, match="same vectors"):
        each.oracle.answer(as_probe([sl.PowerProbe(axis) for axis in np.eye(2, 300)]), np.zeros(1))


class Walk(sl.MemoryBoundedAlgorithm):
    """Its probe reads no changing field."""

    def layout(self, shape, n):
        return {"total": sl.Float((), 11, 52)}

    def probe(self, state, step):
        return sl.EntriesProbe(step.i, step.i + 1)

    def update(self, state, x, step):
        state.total += x[0]

    def estimate(self, state, step):
        return state.total


def test_a_probe_of_step_i_alone_or_of_the_coins_alone_needs_the_class_to_say_when_it_is_called():
    class Each(Walk):
        probes_each_sample = True

    class Once(Walk):
        probes_each_sample = False

    class Drawn(Walk):
        def probe(self, state, step):
            return sl.PowerProbe(step.coins.normals(2))

    samples = np.tile([[1.0, 10.0], [100.0, 1000.0]], (3, 1, 1))
    for unclear in Walk, Drawn:
        with pytest.raises(sl.InputError, match="probes_each_sample = True"):
            unclear().run(samples, engine="python")
    assert [kind().run(samples, engine="python").estimate for kind in (Once, Each)] == [3, 111]
    once = type("Once", (Drawn,), {"probes_each_sample": False})
    one, three = (once().run(samples[:n], engine="python").estimate for n in (1, 3))
    assert three == pytest.approx(3 * one)
