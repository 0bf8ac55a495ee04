"""Exponents, the bounds beside them, and frontiers."""

import math

import numpy as np
import pytest
from scipy.special import ndtri

import protocols
import streamlb as sl
from streamlb.experiments.inference.fit import QUANTILES, fit_exponents
from tests.experiments.subjects import Needs, Signs, Sum, Work, assert_same


def test_known_exponents_are_recovered():
    study = sl.measure(Needs(power=1.5), lambda d: Work(passes=4 * d, bits=16 * d // 4), d=[9, 4], precision=0.005)
    assert study.table[["d", "N", "T", "s"]].values.tolist() == [[4, 2, 16, 64], [9, 7, 36, 324]]
    eta, fit = math.log(7 / 2) / math.log(9 / 4), study.fit
    found = [fit.eta.value, fit.tau.value, fit.mu.value, fit.mu_words.value, fit.total.value]
    assert found == pytest.approx([eta, 1, 2, 1, eta + 3])
    assert study.bound is None


def test_a_noisy_exponent_is_covered():
    study = sl.measure(lambda d: Signs(d=8, snr=1 / d), Sum(), d=[4, 8, 16], confidence=0.99, precision=0.3)
    assert study.fit.eta.low < 2 < study.fit.eta.high < study.fit.eta.low + 0.7
    assert study.bound is None


def test_the_bootstrap_matches_the_normal_theory_of_a_slope():
    sizes, spreads = np.array([4, 8, 32]), np.array([0.3, 0.1, 0.2])
    best = [{"N": d**2.5} for d in sizes]
    likely = [[{"N": d**2.5 * math.exp(s * z)} for z in ndtri(QUANTILES)] for d, s in zip(sizes, spreads, strict=True)]
    fit, slopes = fit_exponents(sizes, best, likely, 0.95)
    weights = np.linalg.pinv(np.column_stack([np.log(sizes), np.ones(3)]))[0]
    margin = 1.96 * np.linalg.norm(weights * spreads)
    assert fit.eta[:3] == pytest.approx((2.5, 2.5 - margin, 2.5 + margin), abs=0.06 * margin)
    assert slopes.eta_high[0] - 2.5 == pytest.approx(1.96 * math.hypot(0.3, 0.1) / math.log(2), rel=0.06)


def test_local_slopes_show_a_logarithm():
    sizes = [16, 32, 64, 128]
    best = [{"N": d**3 * math.log(d) ** 2} for d in sizes]
    fit, slopes = fit_exponents(sizes, best, [[row] for row in best], 0.95)
    assert round(fit.eta.value, 2) == 3.54
    assert list(slopes.eta) == pytest.approx([3 + 2 * math.log2((k + 1) / k) for k in (4, 5, 6)])


def test_a_censored_threshold_is_never_fitted():
    study = sl.measure(Needs, Work(), d=[1, 3, 6, 40], max_n=200, precision=0.005)
    assert list(study.table.status) == ["below", "found", "found", "above"]
    assert list(study.table.N.isna()) == list(study.table.censored) == [True, False, False, True]
    assert study.table.N_low[3] == 200
    assert study.fit.eta.value == pytest.approx(2)
    assert study.slopes[["start", "stop"]].values.tolist() == [[3, 6]]


def test_another_size_than_d():
    study = sl.measure(lambda k: Needs(d=k * k, power=1), Work(), over={"k": [2, 4]}, precision=0.005)
    assert (study.axis, study.fit.eta.value) == ("k", pytest.approx(2))


@pytest.mark.parametrize("sizes", [{}, {"d": [0, 2]}, {"d": ["a"]}, {"d": [2], "over": {"k": [2]}}, {"over": [2]}])
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(sl.InputError):
        sl.measure(Needs, Work(), **sizes)


@pytest.mark.slow
def test_tensor_pca_is_set_beside_theorem_1_and_comes_back_from_the_store():
    store = sl.Store()
    study = sl.measure(sl.TensorPCA(d=2, k=4), sl.PartialTrace(passes=6), d=[8, 16], precision=0.5, store=store)
    assert (study.bound.name, study.bound.exponent, study.matrix_free) == ("Theorem 1", 3, True)
    assert study.bound.measured[:3] == pytest.approx(study.fit.total[:3])
    assert (study.table["product"] > study.table.floor_product).all()
    assert not any(word in repr(study).lower() for word in ("verified", "violated", "floor"))
    (saved,) = store.results()
    assert_same(saved, study)
    assert (saved.fit, saved.bound, repr(saved)) == (study.fit, study.bound, repr(study))


def test_a_threshold_below_a_proved_floor_is_called_a_leak(monkeypatch):
    monkeypatch.setattr(sl.TensorPCA, "success", lambda self, estimate: True)
    assert "look for a leak" in sl.sweep(sl.TensorPCA(d=32, k=4), sl.PartialTrace(passes=1), {}).table.note[0]


def leading(mean):
    return np.linalg.eigh(mean + mean.T)[1][:, -1]


def test_a_protocol_is_set_beside_its_proposition():
    def protocol(N):
        return protocols.QuantizedAverage(machines=N, bits=6, finish=leading)

    study = sl.measure(sl.TensorPCA(d=2, k=2, snr=0.7), protocol, d=[6, 12], precision=0.5)
    table = study.table
    assert (study.model, study.bound.name, study.bound.exponent) == ("blackboard", "Proposition 3", 2)
    assert (list(table.m), list(table.n), list(table.b)) == (list(table.N), [1, 1], [6 * 36 + 11, 6 * 144 + 11])
    assert study.bound.measured.value == pytest.approx(math.log2(table.m[1] * table.b[1] / (table.m[0] * table.b[0])))


def test_a_protocol_gets_only_multiples_of_its_machines():
    relay = protocols.StateRelay(algorithm=Work(passes=2), machines=5)
    table = sl.sweep(Needs(d=6), relay, {}, precision=0.01).table
    assert table[["N", "m", "n", "b", "product"]].values.tolist() == [[20, 5, 4, 2 * 6 * 32, 5 * 2 * 6 * 32]]
    with pytest.raises(sl.InputError, match="try N=10"):
        sl.sweep(Needs, relay, {"N": 7})


def test_the_frontier_of_a_known_trade_off():
    result = sl.frontier(Needs, Work, {"d": 5, "T": [1, 4, 8], "bits": [8, 16, 32]}, precision=0.01, max_n=64)
    table = result.table.set_index(["T", "bits"])
    assert table.N.dropna().to_dict() == {(t, b): n for t, n in [(1, 25), (4, 7), (8, 7)] for b in (16, 32)}
    assert list(table.index[table.efficient]) == [(1, 16), (4, 16)]
    assert list(table.index[table.contender]) == [(1, 16)]
    assert result.cheapest[["T", "bits", "product"]].tolist() == [1, 16, 25 * 5 * 16]


@pytest.mark.parametrize("grid", [{"d": [4, 5], "T": [1, 2]}, {"N": 4}])
def test_a_frontier_is_of_one_problem_and_finds_n_itself(grid):
    with pytest.raises(sl.InputError, match="frontier"):
        sl.frontier(Needs, Work, grid)


def test_a_cell_with_no_threshold_has_no_count_that_goes_with_an_n():
    class Grows(Work):
        def count_passes(self, shape, n):
            return self.passes if self.passes > 1 else n

    table = sl.sweep(Needs(d=40), Grows, {"passes": [1, 2]}, max_n=4).table
    assert table[["N", "s", "words", "product"]].isna().all(axis=None)
    assert list(table["T"].fillna(0)) == [0, 2]
    relayed = sl.sweep(Needs(d=40), protocols.StateRelay(algorithm=Work(), machines=2), {}, max_n=4).table
    assert relayed[["N", "m", "n", "b"]].fillna(0).values.tolist() == [[0, 2, 0, 0]]


def test_a_frontier_that_was_cut_short_has_no_cheapest():
    result = sl.frontier(Signs(d=8), Sum, {"bits": [24, 32]}, precision=0.01, trials=200)
    assert list(result.table.status) == ["found", "found"]
    assert result.cheapest is None
    assert not result.table[["efficient", "contender"]].any(axis=None)
