"""Sweeps: grids, rates, errors, time budgets and dry runs."""

import itertools
import math
import types

import numpy as np
import pytest

import protocols
import streamlb as sl
from streamlb.experiments.design import preparation
from streamlb.experiments.inference.threshold import ThresholdSearch
from streamlb.experiments.running import cost, scheduler
from tests.experiments.calibration import case, flip
from tests.experiments.subjects import Needs, Signs, Sum, Work, assert_same


def test_rates_match_the_exact_law():
    table = sl.sweep(Signs, Sum, {"snr": [0.1, 0.3], "N": [4, 40]}, trials=250, confidence=0.999).table
    assert list(zip(table.snr, table.N, strict=True)) == [(0.1, 4), (0.1, 40), (0.3, 4), (0.3, 40)]
    for row in table.itertuples():
        assert row.rate_low <= Signs(snr=row.snr).rate(row.N) <= row.rate_high < row.rate_low + 0.22
        assert (row.trials, row.T, row.s, row.product) == (250, 1, 128, row.N * 128)


def test_a_trial_is_replayed_from_its_seed():
    scores = {"first": lambda problem, run: run.estimate[0]}
    trials = sl.sweep(lambda: Signs(seed=3), Sum, {"N": [5, 6], "bits": [20, 24]}, trials=5, scores=scores).trials
    for row in trials.itertuples():
        problem = Signs(seed=row.seed)
        estimate = Sum(bits=row.bits).run(problem.stream(row.N), seed=row.seed).estimate
        assert (row.first, row.success) == (estimate[0], problem.success(estimate))


def test_the_seed_changes_the_trials():
    first, second = (sl.sweep(Signs, Sum, {"N": 5}, trials=5, seed=seed).trials.seed for seed in (0, 1))
    assert not set(first) & set(second)


def test_factories_get_the_values_that_they_name():
    grid = {"d": [2, 3], "T": 2, "word": {"short": 20}, "N": 8}
    table = sl.sweep(Signs(snr=9.0), lambda word, N, passes: Sum(bits=word + N, passes=passes), grid, trials=2).table
    assert table[["d", "word", "T", "s", "rate"]].values.tolist() == [[2, "short", 2, 56, 1], [3, "short", 2, 84, 1]]


def test_a_threshold_matches_the_exact_law():
    problem = Signs(d=8, snr=0.1)
    row = sl.sweep(problem, Sum(), {}, confidence=0.99).table.iloc[0]
    assert row.N_low <= problem.threshold() <= row.N_high <= 1.46 * row.N_low
    assert row["product"] == row.N * 256


def test_too_few_bits_end_the_climb():
    row = sl.sweep(Signs(d=8), Sum(bits=6), {}).table.iloc[0]
    assert (row.censored, row.stop, row.lost) == (True, "rounding", 1)
    assert row.N_low == 4096
    assert "more bits" in row.note


class WithDust(Signs):
    """Each sample has one more entry, which is tiny and of no use."""

    def draw(self, rng, n):
        return np.column_stack([super().draw(rng, n), np.full(n, 1e-9)])

    def success(self, estimate):
        return super().success(estimate[:-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "bits"),
    [(WithDust(d=16, snr=0.01), 20), (Signs(d=16, snr=0.015), 11)],
    ids=["an entry that does not matter is lost", "a steady share gets through"],
)
def test_rounding_does_not_end_a_climb_that_can_succeed(problem, bits):
    result = sl.sweep(problem, Sum(bits=bits), {}, precision=0.5)
    assert (result.table.status[0], result.table.N[0] > 8192) == ("found", True)
    assert result.curves.lost[result.curves.N > 500].min() > 0.5


class Short(Signs):
    def stream(self, n):
        return self.draw(np.random.default_rng(self.seed), min(n, 20))


def test_a_stream_of_the_wrong_length_is_an_error():
    with pytest.raises(sl.InputError, match=r"stream\(50\) gave 20 samples"):
        sl.sweep(Short, Sum, {"N": [10, 50]})
    with pytest.raises(sl.TrialError, match=r"stream\(32\) gave 20 samples"):
        sl.sweep(Short(d=30), Sum, {})


CHECKED = []


class NearZero(sl.Requirement):
    def check(self, source):
        CHECKED.append(source.n)
        if abs(source[:].mean(axis=0)).max() > 5 / math.sqrt(source.n):
            raise sl.InputError("the mean is not zero")


class Centred(Sum):
    requires = (NearZero(),)


@pytest.mark.parametrize("relayed", [False, True])
def test_requirements_are_checked_once_and_on_enough_samples(relayed):
    algorithm = protocols.StateRelay(algorithm=Centred(), machines=2) if relayed else Centred()
    CHECKED.clear()
    sl.sweep(Signs(snr=0.0), algorithm, {"N": [2, 4]}, trials=3)
    assert len(CHECKED) == 1
    with pytest.raises(sl.InputError, match="snr=0.1.*mean is not zero.*assume=True"):
        sl.sweep(Signs, algorithm, {"snr": [0.0, 0.1]})
    assumed = sl.sweep(Signs(snr=9.0), algorithm, {"N": 2}, trials=3, assume=True)
    assert (assumed.table.rate[0], assumed.method["assume"]) == (1, True)


def test_a_problem_with_few_samples_is_checked_on_those_that_it_has():
    class Finite(Signs):
        def stream(self, n):
            return np.random.default_rng(self.seed).permutation(np.resize([1.0, -1.0], (4, 300)).T)[np.arange(n)]

    CHECKED.clear()
    sl.sweep(Finite, Centred, {"N": 10}, trials=1)
    assert CHECKED == [256]


class Fragile(Signs):
    def success(self, estimate):
        if self.d == 3 and self.truth.sum() == 3:
            raise ZeroDivisionError("all ones")
        return super().success(estimate)


def test_a_trial_that_raises_is_an_error_that_names_its_seed():
    with pytest.raises(sl.TrialError, match="d=3, N=9.*ZeroDivisionError: all ones") as caught:
        sl.sweep(Fragile, Sum, {"d": [2, 3], "N": 9})
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert Fragile(d=3, seed=int(str(caught.value).split("seed ")[1].split()[0])).truth.sum() == 3


@pytest.mark.parametrize("more", [{"N": 9}, {}], ids=["rates", "thresholds"])
def test_a_recorded_error_ends_only_its_cell_and_gives_it_no_number(more):
    grid, options = {"d": [2, 3, 4], "snr": 0.1} | more, {"errors": "record", "trials": 60}
    result = sl.sweep(Fragile, Sum, grid, executor=2, **options)
    assert list(result.table.stop == "error") == [False, True, False]
    assert math.isnan(result.table["rate" if more else "N"][1])
    assert "all ones" in result.table.note[1]
    assert not result.complete
    assert_same(result, sl.sweep(Fragile, Sum, grid, executor=1, **options))


def test_an_error_is_not_repeated_for_every_trial():
    calls = []

    def fail(problem, run):
        calls.append(1)
        raise KeyError

    sl.sweep(Signs, Sum, {"N": 2}, trials=1000, scores={"x": fail}, errors="record", executor=1)
    assert len(calls) <= 3


def test_a_layout_that_fails_at_a_larger_n_is_an_error_of_its_cell():
    class Grows(Work):
        def layout(self, shape, n):
            return {"total": sl.Fixed(shape, bits=30 + n, limit=4096.0)}

    table = sl.sweep(Needs, Grows, {"d": [2, 10]}, errors="record").table
    assert (list(table.status), table.N[0]) == (["found", "error"], 4)
    with pytest.raises(sl.TrialError, match="d=10, N=32.*bits"):
        sl.sweep(Needs, Grows, {"d": 10})


def test_memory_caps_the_state():
    table = sl.sweep(Signs, Sum, {"memory": [127, 128], "N": 2}, trials=2, errors="record").table
    assert list(table.stop) == ["error", "trials"]
    assert "MemoryBudgetError" in table.note[0]


@pytest.fixture
def ticking(monkeypatch):
    """The scheduler's clock gains a second each time that it is read."""
    monkeypatch.setattr(scheduler, "time", types.SimpleNamespace(monotonic=itertools.count().__next__))


def test_a_time_budget_is_shared_among_cells_and_a_rerun_goes_on(ticking, monkeypatch):
    store, arguments = sl.Store(), (Signs, Sum, {"N": [2, 3, 4]})
    monkeypatch.setattr(scheduler._Lane, "pace", property(lambda _: math.inf, lambda *_: None))  # a trial a task
    cut = sl.sweep(*arguments, seconds=400, store=store, executor=1, trials=300)
    assert set(cut.table.stop) == {"time"}
    assert not cut.complete
    assert 0 < cut.table.trials.max() - 2 <= cut.table.trials.min()
    assert cut.table.trials.sum() == len(store) < 900
    rest = sl.sweep(*arguments, store=store, trials=300)
    assert rest.computed == 900 - cut.computed
    assert len(store.results()) == 1


@pytest.mark.parametrize("seconds", [0, 12])
def test_a_threshold_that_time_cut_short_is_not_fitted(ticking, seconds):
    study = sl.measure(Needs, Work, d=[20, 40], seconds=seconds)
    assert list(study.table.status) == ["unfinished"] * 2
    assert study.fit is None
    assert "Time ran out" in repr(study)


@pytest.mark.parametrize("more", [{"N": 9}, {}], ids=["rates", "thresholds"])
def test_setting_up_stops_when_time_is_up(more, tmp_path):
    made = set()

    def problem(d):
        made.add(d)
        return Signs(d=d)

    result = sl.sweep(problem, Sum, {"d": range(1, 1001)} | more, seconds=0)
    assert len(made) == preparation.ALWAYS_STARTED
    assert list(result.table.d) == result.grid["d"] == list(range(1, 1001))
    assert (set(result.table.stop), result.table.trials.sum(), result.matrix_free) == ({"time"}, 0, False)
    assert "before this cell was set up" in repr(result)


def test_an_interrupt_keeps_what_was_finished(ticking):
    def interrupt(progress):
        seen.append(progress.computed)
        if progress.computed >= 5:
            raise KeyboardInterrupt

    store, seen = sl.Store(), []
    with pytest.raises(KeyboardInterrupt):
        sl.sweep(Signs, Sum, {"N": 4}, trials=10**6, store=store, progress=interrupt)
    assert len(store) >= seen[-1] >= 5


def test_a_dry_run_counts_what_is_left_and_stores_nothing(tmp_path):
    path, arguments = tmp_path / "store.db", (Signs, Sum, {"N": [3, 5]})
    assert sl.sweep(*arguments, trials=30, store=path, dry_run=True).trials == 60
    assert not path.exists()
    sl.sweep(Signs, Sum, {"N": 3}, trials=11, store=path)
    before = path.read_bytes()
    estimate = sl.sweep(*arguments, trials=30, store=path, dry_run=True, executor=2)
    assert list(estimate.table.trials) == [19, 30]
    assert estimate.seconds == estimate.table.seconds.sum() / 2 > 0
    assert path.read_bytes() == before


@pytest.mark.slow
def test_a_dry_run_foresees_the_trials_of_a_search():
    arguments = (Signs(d=8), Sum(), {})
    foreseen = sl.sweep(*arguments, precision=0.1, dry_run=True)
    usual = np.median([sl.sweep(*arguments, precision=0.1, seed=seed).computed for seed in range(5)])
    assert 1 / 3 < foreseen.trials / usual < 3
    assert 1 / 2 < foreseen.table.N[0] / Signs(d=8).threshold() < 2


def test_a_dry_run_is_not_biased_on_a_gentle_curve():
    """On this curve a search takes about 1,000 trials, and most pilots end before it has a first fit."""

    def foreseen(seed):
        search, rng = ThresholdSearch(case(), sl.Options().for_thresholds()), np.random.default_rng(seed)
        pilot = itertools.takewhile(lambda _: search.spent < cost.PILOT_TRIALS, search.steps())
        flip(search, pilot, lambda n: n / (n + 1000), rng)
        return cost._threshold_work(search, z=1.96, steepness=2.0, guess=1).trials

    assert 600 < np.median([foreseen(seed) for seed in range(9)]) < 1600


def test_a_dry_run_goes_by_the_smaller_sizes_where_it_has_no_time(tmp_path):
    sl.measure(Needs, Work, d=[4, 16], store=tmp_path / "store.db")
    table = sl.measure(Needs, Work, d=[4, 16, 64, 256], store=tmp_path / "store.db", dry_run=True, seconds=1e-9).table
    assert list(table.located) == [True, True, False, False]
    assert 1 / 8 < table.N[3] / 256**2 < 8


def test_a_dry_run_of_a_tuned_study_counts_the_choices_too():
    table = sl.measure(Needs, Work, d=[2, 3], tune={"T": [1, 2]}, dry_run=True).table
    assert list(table.d) == [2, 2, 2, 3, 3, 3]


def test_a_dry_run_that_has_no_time_for_every_cell_scales_the_rest(monkeypatch):
    monkeypatch.setattr(cost, "PILOT_SECONDS", 0)
    table = sl.sweep(Signs, Sum, {"N": [10, 20, 40]}, dry_run=True).table
    assert np.allclose(table.seconds / table.seconds[0], [1, 2, 4])


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"N": 4, "dd": 3}, {}, "neither the problem nor the algorithm takes 'dd'"),
        ({"n": 4}, {}, "the number of samples is N"),
        ({"N": []}, {}, "no values"),
        ({"N": 0}, {}, "N=0"),
        ({"N": 4, "seed": [1, 2]}, {}, "cannot have a seed"),
        ({"N": range(1, 10**4), "d": range(1, 10**4)}, {}, "more than 100,000 cells"),
        ({"N": 4}, {"trails": 3}, "no option 'trails'"),
        ({"N": 4}, {"precision": 0}, "precision"),
        ({"N": 4}, {"seconds": math.nan}, "seconds"),
        ({"N": 4}, {"executor": 0}, "executor"),
        ({"N": 4}, {"executor": 1.5}, "executor=1.5"),
        ({"N": 4}, {"store": 3}, "store=3"),
        ({"N": 4}, {"scores": {"rate": max}}, "name of a column"),
        ({"N": 4}, {"matrix_free": True}, "probe"),
        ([4], {}, "give a dict"),
    ],
)
def test_bad_input_is_refused(grid, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.sweep(Signs, Sum, grid, **options)


def test_the_algorithm_is_never_given_the_seed():
    with pytest.raises(sl.InputError, match="needs 'seed'"):
        sl.sweep(Signs, lambda seed: Sum(), {"N": 4})
