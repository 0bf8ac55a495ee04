"""Frontiers, tuning, `least`, other levels of success, and summed passes."""

import math

import pytest
from scipy.special import ndtri

import streamlb as sl
from streamlb.experiments.inference.threshold import ThresholdSearch
from streamlb.experiments.options import Options
from tests.experiments.calibration import CURVES, calibrate, case, drive, races, signs_at
from tests.experiments.subjects import Needs, Signs, Sum, Work, assert_same

NEEDS_400 = Needs(d=20)


@pytest.mark.slow
@pytest.mark.parametrize("curve", ["logistic in ln N, slope 2", "logistic in ln N, slope 6"])
def test_a_race_of_30_cells_takes_a_third_of_the_trials_and_its_winner_is_measured_honestly(curve):
    race = races(CURVES[curve], 20)
    assert race.share <= 1 / 3
    assert race.coverage >= 0.9
    assert race.regret < 1.1


def test_a_frontier_skips_what_cannot_run_prunes_what_cannot_win_and_confirms_on_fresh_trials():
    """`Work` needs N·min(T, 4) ≥ 400 and 16 bits, so the least N·T·s is 400 · 20 · 16."""
    algorithms = {"wide": lambda T: Work(passes=T, bits=32), "any": Work}
    grid, store = {"T": [2, 12], "bits": [0, 8, 16, 48], "memory": 700}, sl.Store()
    front = sl.frontier(NEEDS_400, algorithms, grid, store=store)
    table, best = front.table, front.cheapest
    assert (best.algorithm, best["T"], best.bits) == ("any", 2, 16)
    assert best.product_low <= 400 * 20 * 16 <= best.product_high
    assert list(table.bits[table.algorithm == "wide"]) == [None, None]
    assert list(table.bits[table.status == "skipped"]) == [0, 48, 0, 48]
    assert set(table.stop) == {"precision", "skipped", "beaten"}
    assert front.curves.N.max() <= 1024
    winners = front.trials.cell == best.name
    assert not set(front.trials.seed[winners]) & set(front.trials.seed[~winners])
    assert len(front.trials) + front.choosing == front.computed == len(store)
    assert_same(front, sl.frontier(NEEDS_400, algorithms, grid, executor=1))
    assert store.results()[0].cheapest.name == best.name
    assert sl.frontier(NEEDS_400, algorithms, grid, store=store, dry_run=True).trials == 0


def test_a_frontier_that_was_cut_short_names_no_winner():
    assert sl.frontier(NEEDS_400, {"work": Work}, {"T": [1, 2]}, seconds=0).cheapest is None


def test_a_search_ends_where_the_state_outgrows_memory():
    front = sl.frontier(NEEDS_400, lambda N: Work(bits=16 + (N > 100)), {"memory": 20 * 16})
    (row,) = front.table.itertuples()
    assert (row.status, row.N_low) == ("above", 100)
    assert "320" in row.note


def test_each_cell_tunes_for_itself_and_is_then_measured_as_if_untuned():
    def algorithm(d, rate):
        return Work(passes=1 if rate == d else 8)

    study = sl.measure(Needs, algorithm, d=[8, 16], tune={"rate": [4, 8, 16]})
    assert list(study.table.rate_given) == [8, 16]
    assert study.tuned == {"rate_given": [4, 8, 16]}
    assert study.choosing > 0
    assert list(study.trials.seed) == list(sl.measure(Needs, Work, d=[8, 16]).trials.seed)
    rates = sl.sweep(NEEDS_400, Work, {"N": 150}, tune={"T": [0, 2, 3]}, trials=4)
    assert rates.table[["T", "rate"]].values.tolist() == [[3, 1]]
    assert rates.choosing == 8


def test_least_finds_the_first_value_that_succeeds():
    found = sl.least(NEEDS_400, Work, "bits", n=400)
    assert (found.value, found.low) == (16, 16)
    assert len(found.table) <= 9
    assert sl.least(NEEDS_400, Work, "T", n=134).value == 3
    assert sl.least(NEEDS_400, Work, "T", n=99, values=range(1, 9)).value is None


@pytest.mark.parametrize("level", [0.25, 0.9])
def test_the_interval_covers_the_threshold_of_another_level(level):
    assert calibrate(signs_at(level), 30, level=level).coverage >= 0.85


def test_level_and_overlap_decide_success_and_the_floors():
    (row,) = sl.sweep(Signs(d=2, snr=0.3), Sum, {}, level=0.9, precision=0.3).table.itertuples()
    assert row.N_low <= (ndtri(math.sqrt(0.9)) / 0.3) ** 2 <= row.N_high
    problem = sl.TensorPCA(d=64, k=4, snr=0.2)
    result = sl.sweep(problem, sl.PartialTrace(passes=12), {}, level=0.25, overlap=0.9, engine="summed", precision=0.5)
    assert result.trials.success.equals(result.trials.overlap >= 0.9)
    assert result.table.floor_N[0] == sl.theory.least_samples(problem, 0.25, 0.9) != sl.theory.least_samples(problem)


def test_a_rising_search_reaches_a_vast_n_in_few_trials():
    search = ThresholdSearch(case(most=2**48, summed=True), Options().for_thresholds())
    threshold = drive(search, lambda n: CURVES["logistic in ln N, slope 6"](n / 2**42)).threshold()
    assert threshold.low <= 2**42 <= threshold.high
    assert search.spent < 110


def test_summed_rows_are_marked_kept_apart_and_end_where_rounding_would_matter():
    problem, store = sl.TensorPCA(d=8, k=4), sl.Store()
    grid, options = {"mode": ["auto", "summed"], "T": 3, "N": 50}, {"trials": 2, "store": store}
    result = sl.sweep(problem, sl.PartialTrace, grid, engine=lambda mode: mode, **options)
    assert list(result.table.summed) == sorted(store.summary().summed) == [False, True]
    assert len(store) == 4
    weak = sl.TensorPCA(d=8, k=4, snr=0.001)
    (row,) = sl.sweep(weak, sl.PartialTrace(passes=3, bits=20), {}, engine="summed").table.itertuples()
    assert row.N_low == 2**11
    assert "bits=21" in row.note
    with pytest.raises(sl.InputError, match="only adds up"):
        sl.sweep(Signs, Sum, {}, engine="summed")
