"""A user's `draw` gives the law that its author wrote, or is refused."""

import numpy as np
import pytest
from scipy import special, stats

import streamlb as sl
from streamlb.problems import drawn
from streamlb.problems.generator import _WIDTHS, generator
from tests.experiments.subjects import Signs, Sum


def problem(draw, seed=0):
    members = {"plant": lambda self, rng: None, "draw": lambda self, rng, n: draw(rng, n)}
    return type("Own", (sl.Problem,), members)(seed=seed)


@pytest.fixture
def _little_is_kept(monkeypatch):
    monkeypatch.setattr(drawn, "KEPT_NUMBERS", 2**17)
    monkeypatch.setattr(drawn, "CHUNK_BYTES", 2**14)


def test_a_permutation_and_a_walk_are_drawn_whole():
    assert sorted(problem(lambda rng, n: rng.permutation(n)).stream(70_000)[:]) == list(range(70_000))
    walk = problem(lambda rng, n: rng.choice([-1, 1], n).cumsum()).stream(70_000)
    assert set(np.diff(np.concatenate([walk[:30_000], walk[30_000:]]))) == {-1, 1}


def test_a_draw_may_be_written_for_the_streams_own_n_alone():
    assert sorted(problem(lambda rng, n: rng.permutation(500)).stream(500)[:]) == list(range(500))
    with pytest.raises(sl.InputError, match=r"draw\(rng, 499\) returned shape \(500,\)"):
        problem(lambda rng, n: rng.permutation(500)).stream(499)


@pytest.mark.usefixtures("_little_is_kept")
@pytest.mark.parametrize("n", [1, 3, 100, 140_000])
def test_no_call_asks_for_more_rows_than_the_stream_has(n):
    asked = []
    stream = problem(lambda rng, count: asked.append(count) or rng.random(count)).stream(n)
    assert len(set(stream[:])) == n >= max(asked)
    np.testing.assert_array_equal(stream[n // 2 :], stream[:][n // 2 :])


def test_an_experiment_draws_once_for_each_trial_and_checks_once_for_each_problem():
    calls = []

    class Counted(Signs):
        def plant(self, rng):
            calls.append("plant")
            return super().plant(rng)

        def draw(self, rng, n):
            calls.append("draw")
            return super().draw(rng, n)

    def count(trials):
        calls.clear()
        sl.sweep(Counted(), Sum(passes=3), {"N": 3000, "bits": [30, 32]}, trials=trials, executor=1)
        return np.array([calls.count("plant"), calls.count("draw")])

    assert (count(12) - count(2)).tolist() == [20, 20]


def sticky(rng, n):
    return np.column_stack([rng.standard_normal((n, 20)), (rng.random(n) < 0.3).cumsum() % 2])


def needle(rng, n):
    rows = rng.standard_normal((n, 2))
    rows[rng.integers(n)] += 9
    return rows


DEPENDENT = {
    "one odd row": needle,
    "one marked row": lambda rng, n: np.arange(n) == rng.integers(n),
    "permutation": lambda rng, n: rng.permutation(n),
    "without replacement": lambda rng, n: rng.permutation(150_000)[:n],
    "walk": lambda rng, n: rng.standard_normal(n).cumsum(),
    "heavy walk": lambda rng, n: rng.standard_cauchy((n, 2)).cumsum(axis=0),
    "moving average": lambda rng, n: np.convolve(rng.standard_normal(n + 1), [1, 0.3], "valid"),
    "chain in one column": sticky,
    "latent mean": lambda rng, n: rng.normal(rng.normal(0, 0.3), 1, n),
    "latent scale": lambda rng, n: rng.normal(0, rng.uniform(1, 2), n),
    "change point": lambda rng, n: rng.standard_normal(n) + 0.5 * (np.arange(n) >= n // 2),
    "slow drift": lambda rng, n: rng.standard_normal(n) + 2e-5 * np.arange(n),
    "alternating labels": lambda rng, n: np.column_stack([rng.random(n), np.arange(n) % 2]),
    "sorted": lambda rng, n: np.sort(rng.random(n)),
}
INDEPENDENT = {
    "normal": lambda rng, n: rng.standard_normal((n, 3)),
    "wide": lambda rng, n: rng.standard_normal((n, 30, 30)),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "bits": lambda rng, n: rng.random((n, 2)) < 0.5,
    "rare": lambda rng, n: rng.random((n, 8)) < 3e-4,
    "Zipf": lambda rng, n: rng.zipf(1.3, n),
    "keys": lambda rng, n: rng.integers(150_000, size=n),
    "constant": lambda rng, n: np.full(n, 0.1),
}


@pytest.mark.usefixtures("_little_is_kept")
@pytest.mark.parametrize("name", DEPENDENT)
def test_rows_that_depend_on_one_another_are_refused_past_the_kept_size(name):
    with pytest.raises(sl.InputError, match="cannot be drawn in blocks, since .*; use N of at most"):
        problem(DEPENDENT[name]).stream(140_000)


@pytest.mark.usefixtures("_little_is_kept")
@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_drawn_in_blocks(name):
    for seed in range(3):
        assert problem(INDEPENDENT[name], seed).stream(140_000).whole is None


def test_the_ziggurats_layers_have_equal_areas_up_to_the_peak():
    heights = np.exp(-(_WIDTHS**2) / 2)
    np.testing.assert_allclose(_WIDTHS[1:-1] * np.diff(heights[1:]), _WIDTHS[0] * heights[1], rtol=1e-9)


@pytest.mark.slow
def test_normals_follow_the_normal_law_into_the_tail_and_do_not_tie():
    z = generator("law").standard_normal(2**23)
    edges = np.r_[-np.inf, -4.4, -4.04, np.linspace(-3.7, 3.7, 400), 4.04, 4.4, np.inf]
    assert stats.chisquare(np.histogram(z, edges)[0], z.size * np.diff(special.ndtr(edges))).pvalue > 1e-3
    assert np.unique(z[: 2**20]).size == 2**20
    for first, second in (z[:-1], z[1:]), (z[:-1] ** 2, z[1:] ** 2), (z, generator("other").standard_normal(z.size)):
        assert abs(np.corrcoef(first, second)[0, 1]) < 4 / np.sqrt(z.size)


def test_the_generator_behaves_as_numpys():
    rng = generator("habits")
    state, first = rng.bit_generator.state, rng.normal([0, 100], [1, 0], (3, 2))
    assert first[:, 1].tolist() == [100] * 3
    assert not np.array_equal(first[:, 0], rng.normal([0, 100], [1, 0], (3, 2))[:, 0])
    rng.bit_generator.state = state
    assert np.array_equal(rng.standard_normal((50, 2))[:3, 0], first[:, 0])
    assert (type(rng.normal()), rng.standard_normal(2, np.float32).dtype) == (float, np.float32)
    assert len({child.random() for child in rng.spawn(2) + rng.spawn(2)}) == 4
    covariance = [[2, 1], [1, 3]]
    np.testing.assert_allclose(np.cov(rng.multivariate_normal([0, 0], covariance, 10**5).T), covariance, atol=0.05)
    for wrong in {"scale": -1, "size": 2}, {"loc": [1, 2, 3], "size": 2}:
        with pytest.raises(ValueError, match="scale|broadcast"):
            rng.normal(**wrong)


def test_a_problem_that_succeeds_in_its_own_way_has_no_overlap():
    class Stricter(Signs):
        def success(self, estimate):
            return self.overlap(estimate) > 0.9

    def overlaps(kind):
        return sl.sweep(kind(), Sum(), {"N": 500}, trials=3).trials.reindex(columns=["overlap"])["overlap"]

    assert overlaps(Signs).isna().all()
    assert overlaps(Stricter).between(0.5, 1).all()
    with pytest.raises(sl.InputError, match="one number"):
        Signs(d=1).overlap(np.ones(1))
