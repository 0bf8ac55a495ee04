"""Experiments on rows that are given, scored by a loss."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import streamlb as sl
from tests.experiments.subjects import Signs, Sum, assert_same

ROWS = np.column_stack([np.arange(40.0), np.ones(40)])


def error(total):
    """The error of the first column's mean. The second column counts the rows."""
    return abs(total[0] / total[1] - 19.5)


def test_a_trial_sees_its_own_shuffle_without_repeats_and_the_loss_gets_students_interval():
    data = sl.Dataset(rows=ROWS, loss=error)
    result = sl.sweep(data, Sum, {"N": [5, 40]}, trials=12, scores={"count": lambda problem, run: run.estimate[1]})
    few = result.trials[result.trials.N == 5]
    means = [sl.shuffled(ROWS, seed)[:5][:, 0].mean() for seed in few.seed]
    assert list(few.loss) == pytest.approx([abs(mean - 19.5) for mean in means])
    assert few.loss.nunique() > 8
    expected = stats.t.interval(0.95, 11, few.loss.mean(), stats.sem(few.loss))
    assert result.table[["loss_low", "loss_high"]].to_numpy() == pytest.approx(np.array([expected, (0, 0)]))
    assert list(result.table.count_low) == pytest.approx([5, 40])


def test_without_a_tolerance_n_is_all_the_rows_and_no_success_rate_is_claimed():
    store, data = sl.Store(), sl.Dataset(rows=pd.DataFrame(ROWS), loss=error)
    result = sl.sweep(data, lambda rows: Sum(bits=rows), {"rows": [24, 32]}, trials=3, store=store)
    assert result.table[["N", "s", "loss"]].values.tolist() == [[40, 48, 0], [40, 64, 0]]
    for claims in (
        result.table[["successes", "rate", "rate_low", "rate_high"]],
        store.summary().rate,
        store.trials().success,
    ):
        assert claims.isna().all(axis=None)
    assert_same(result, *store.results())
    assert "rows=<shape (40, 2)>" in result.call


def test_a_tolerance_gives_a_threshold_within_the_rows():
    rows = np.column_stack([np.repeat([-1.0, 1.0], 200), np.ones(400)])

    def data(tolerance):
        return sl.Dataset(rows=rows, loss=lambda total: abs(total[0] / total[1]), tolerance=tolerance)

    found, beyond = sl.sweep(data, Sum, {"tolerance": [0.05, -1]}, min_n=32, precision=0.3).table.itertuples()
    exact = 1 / ((0.05 / stats.norm.ppf(0.75)) ** 2 + 1 / 400)  # sampling without replacement
    assert found.N_low <= exact <= found.N_high
    assert (beyond.status, beyond.N_low) == ("above", 400)
    assert "no more rows" in beyond.note


def test_stored_trials_follow_the_rows_and_the_loss():
    store = sl.Store()

    def computed(rows, loss):
        return sl.sweep(sl.Dataset(rows=rows, loss=loss), Sum, {}, trials=2, store=store).computed

    def first(rows):
        return computed(ROWS, sl.SubspaceLoss(rows))

    assert [computed(ROWS, error), computed(ROWS.copy(), error), computed(ROWS + 1, error)] == [2, 0, 2]
    assert [first(ROWS), first(ROWS), first(ROWS[:, ::-1])] == [2, 0, 2]


def test_trials_are_paired_across_algorithms_and_n_but_not_across_problems():
    grid = {"snr": [0.25, 0.5], "bits": [24, 32], "N": [3, 6]}
    trials = sl.sweep(Signs, Sum, grid, trials=3).trials
    assert set(trials.groupby(["snr", "trial"]).seed.nunique()) == {1}
    assert trials.seed.nunique() == 6
    searched = sl.sweep(Signs(snr=0.5), Sum, {}, precision=0.5).trials
    assert searched.seed.is_unique


def test_requirements_are_checked_once_on_shuffled_rows():
    checked = []

    class Fussy(Sum):
        def check_samples(self, samples):
            checked.append(samples[:][:, 0])

    with pytest.raises(sl.InputError, match="assume=True"):
        sl.sweep(sl.Dataset(rows=ROWS * 1.0, loss=error), type("Centred", (Sum,), {"requires": (sl.Centred(),)}), {})
    sl.sweep(sl.Dataset(rows=ROWS, loss=error), Fussy(), {"N": [5, 9]}, trials=3, engine="python")
    (column,) = checked
    assert sorted(column) == list(range(40)) != list(column)


def test_an_algorithm_that_reads_the_rows_by_their_name_is_refused():
    class Peeks(Sum):
        def estimate(self, state, step):
            return ROWS.sum(axis=0)

    with pytest.raises(sl.StateLeakError, match="ROWS"):
        sl.sweep(sl.Dataset(rows=ROWS, loss=error), Peeks, {})


@pytest.mark.parametrize(
    ("loss", "grid", "options", "message"),
    [
        (error, {"N": 41}, {}, "more than the 40 rows"),
        (lambda total: math.nan, {}, {}, "the loss returned nan"),
        (lambda total: total, {}, {}, "one real number"),
        (error, {}, {"precision": 0.1}, "needs a tolerance"),
        (error, {}, {"overlap": 0.9}, "no truth"),
    ],
)
def test_misuse_is_explained(loss, grid, options, message):
    with pytest.raises(sl.StreamlbError, match=message):
        sl.sweep(sl.Dataset(rows=ROWS, loss=loss), Sum, grid, **options)


def test_the_subspace_loss_is_the_variance_missed_whatever_the_basis_offset_or_scale():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((200, 4)) * [4, 3, 2, 1]
    _, values, vectors = np.linalg.svd(rows - rows.mean(axis=0))
    variances, loss = values**2, sl.SubspaceLoss(1e160 * (rows + 1e6), components=2)
    mixing = rng.standard_normal((2, 2)) * [[1e-200], [1e200]]
    assert loss(mixing @ vectors[:2]) == pytest.approx(0, abs=1e-9)
    assert loss(vectors[[0, 3]]) == pytest.approx((variances[1] - variances[3]) / variances[:2].sum())
    assert loss(vectors[[0, 0]]) == pytest.approx(variances[1] / variances[:2].sum())
    assert loss(np.zeros((2, 4))) == 1
    with pytest.raises(sl.InputError, match="same number of components"):
        loss(vectors)


class Last(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"last": sl.Float((), 11, 52)}

    def update(self, state, x, step):
        state.last = x

    def estimate(self, state, step):
        return state.last


def test_results_say_in_which_order_the_rows_were_read():
    results = {
        shuffle: sl.sweep(sl.Dataset(rows=np.arange(60.0), loss=abs, shuffle=shuffle), Last(), {"N": 40}, **options)
        for options in [{"trials": 3, "engine": "python"}]
        for shuffle in (False, True, None)
    }
    assert list(results[False].trials.loss) == [39] * 3
    assert list(results[True].trials.loss) == list(results[None].trials.loss) != [39] * 3
    assert "shuffle=False" in results[False].call
    for shuffle, result in results.items():
        assert ("own order" in repr(result)) == ("own order" in " ".join(result.methods)) == (shuffle is False)
        assert ("shuffled rows" in repr(result)) == (shuffle is not False)
        assert ("plainly have an order" in repr(result)) == (shuffle is None)


def test_an_order_is_seen_in_series_and_sorted_classes_and_not_in_independent_rows():
    rng = np.random.default_rng(0)

    def ordered(rows):
        return sl.Dataset(rows=rows, loss=abs).hides_an_order()

    assert ordered(np.convolve(rng.standard_normal(300), np.ones(2)))
    assert ordered(np.column_stack([rng.random((20_000, 100)), np.arange(20_000) > 9000]))
    for n in 1, 2, 30, 5000:
        assert not ordered(rng.standard_cauchy((n, 80)))
        assert not ordered(rng.random((n, 80)) < 0.002)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_interval_of_a_tiny_or_huge_loss_is_that_of_any_other(unit):
    def ends(loss):
        table = sl.sweep(sl.Dataset(rows=ROWS, loss=loss), Sum, {"N": [5, 9]}, trials=6).table
        return table[["loss_low", "loss_high"]].to_numpy()

    assert ends(lambda total: error(total) * unit) / unit == pytest.approx(ends(error))


def test_a_subclass_is_judged_by_its_own_success_and_may_have_a_metric_called_distance():
    class Near(sl.Dataset):
        def distance(self, one, other):
            return abs(one - other)

        def success(self, estimate):
            return self.distance(estimate[0] / estimate[1], 19.5) < 4

    trials = sl.sweep(Near(rows=ROWS, loss=error, tolerance=99), Sum, {"N": 5}, trials=12).trials
    assert list(trials.success) == list(trials.loss < 4) != [True] * 12


@pytest.mark.parametrize("label", ["sum", 1])
def test_a_store_names_the_algorithm_of_every_trial_when_only_some_have_a_label(label):
    store, data = sl.Store(), sl.Dataset(rows=ROWS, loss=error)
    sl.sweep(data, {label: Sum(bits=24)}, {}, trials=1, store=store)
    sl.sweep(data, Sum(bits=32), {}, trials=1, store=store)
    assert list(store.trials().algorithm) == list(store.summary().algorithm) == [label, repr(Sum(bits=32))]
