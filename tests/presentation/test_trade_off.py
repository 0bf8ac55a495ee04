"""Samples against memory: thresholds with the excluded region, maps of success, and a user's own floors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import streamlb as sl
from streamlb.presentation import plots, report
from tests.experiments.subjects import Needs, Work

PROBLEM = sl.TensorPCA(d=16, k=4)
MINE = "Lemma 2 (your floor)"
LEMMA = {"Lemma 2": lambda d, N: 10 * d**2 + N}


@pytest.fixture
def ax():
    return plots.new_figure().axes[0]


def lines(ax, dashes):
    return [line.get_xydata() for line in ax.lines if line.get_linestyle() == dashes and len(line.get_xdata())]


@pytest.mark.slow
def test_thresholds_against_memory_lie_outside_the_region_for_their_passes(ax):
    result = sl.sweep(PROBLEM, sl.PartialTrace, {"T": [2, 4], "bits": [12, 20, 40]}, precision=0.9)
    result.plot(ax, x="s", y="N")
    assert [series.get_label() for series in ax.containers] == ["T = 2", "T = 4"]
    assert_allclose(ax.containers[1].lines[0].get_xydata(), result.table.query("T == 4")[["s", "N"]])
    (region,) = [
        shade.get_paths()[0] for shade in ax.collections if shade.get_label() == "proved impossible with T ≤ 4"
    ]
    for n in np.geomspace(*ax.get_ylim(), 9)[1:-1]:
        floor = max(sl.theory.least_pass_bits(PROBLEM, n) / 4, sl.theory.least_bits(PROBLEM))
        floor = min(floor, ax.get_xlim()[1])
        assert region.contains_points([(0.9 * floor, n), (1.001 * floor, n)]).tolist() == [True, False]
    assert "against memory" in " ".join(drawn.caption for drawn in report.own(result, [result]))


def test_a_floor_that_says_nothing_does_not_stretch_the_axis(ax):
    sl.sweep(PROBLEM, sl.PartialTrace(passes=4), {"d": [4, 8]}, precision=0.9).plot(ax, x="s", y="N")
    assert ax.get_xlim()[0] > 0.01


def test_a_users_floor_is_tabulated_stored_and_drawn_as_theirs(ax):
    store = sl.Store()
    study = sl.measure(Needs, Work(passes=2), d=[3, 6, 40], max_n=200, precision=0.005, floor=LEMMA, store=store)
    found = study.table[:2]
    expected = 10 * found["d"] ** 2 + found["N"]
    assert_allclose(study.table[MINE], [*expected, np.nan])
    for result in study, *store.results():
        assert all(MINE in view and f"{expected[1]:.0f}" in view for view in (repr(result), result.to_latex()))
    assert_allclose(*lines(study.plot(ax), "-."), np.column_stack([found["d"], expected]))
    assert MINE in ax.get_legend_handles_labels()[1]
    plane = study.plot(plots.new_figure().axes[0], x="s", y="N")
    assert_allclose(*lines(plane, "-."), np.column_stack([found["s"], expected / (2 * found["s"])]))
    assert not any("impossible" in label for label in plane.get_legend_handles_labels()[1])


def test_a_floor_that_names_s_is_drawn_only_where_it_holds(ax):
    floor = {"square": lambda s: s * s / 10 if s < 200 else None}
    sl.sweep(Needs(d=5), Work, {"bits": [16, 32, 48]}, precision=0.1, floor=floor).plot(ax, x="s", y="N")
    assert_allclose(*lines(ax, "-."), [[80, 8], [160, 16]])


def test_a_floor_is_given_the_problems_parameters_and_is_noted_where_it_is_beaten():
    floor = {"high": lambda d, bits: None if bits == 16 else 10**6 * d}
    table = sl.sweep(Needs(d=5), Work, {"bits": [16, 32]}, precision=0.01, floor=floor).table
    assert_allclose(table["high (your floor)"], [np.nan, 5e6])
    assert ["below high (your floor)" in note for note in table["note"]] == [False, True]


@pytest.mark.parametrize("floor", [{"a": 3}, lambda d: d, {"a": lambda colour: 1}])
def test_a_faulty_floor_is_refused_before_any_trial(floor):
    store = sl.Store()
    with pytest.raises(sl.InputError, match="floor"):
        sl.sweep(Needs(d=5), Work(), {}, floor=floor, store=store)
    assert store.trials().empty


def test_a_map_of_success_has_each_cell_in_its_place(ax):
    """Success takes 25 samples and 16 bits."""
    floor = {"mine": lambda: 900}
    result = sl.sweep(Needs(d=5), Work, {"N": [30, 10, 25], "bits": [32, 8, 16]}, trials=1, floor=floor)
    result.plot(ax, x="s", y="N")
    assert ax.images[0].get_array().tolist() == [[0, 0, 0], [0, 1, 1], [0, 1, 1]]
    ticks = [[text.get_text() for text in axis.get_ticklabels()] for axis in (ax.xaxis, ax.yaxis)]
    assert ticks == [["40", "80", "160"], ["10", "25", "30"]]
    assert sorted(ax.lines[0].get_xydata().tolist()) == [[0, 0], [1, 0]]  # where N·s is 400 and 800
    turned = result.plot(plots.new_figure().axes[0], x="N", y="bits")
    assert (turned.get_ylabel(), turned.images[0].get_array()[1].tolist()) == ("bits", [0, 1, 1])


def test_columns_of_a_map_that_have_the_same_memory_are_told_apart(ax):
    result = sl.sweep(Needs(d=5), lambda kind: Work(bits=8), {"N": [10, 30], "kind": ["a", "b"]}, trials=1)
    assert [text.get_text() for text in plots.success_map(result, ax).get_xticklabels()] == ["40\na", "40\nb"]


def test_a_map_marks_what_our_floors_rule_out(ax):
    result = sl.sweep(PROBLEM, sl.PartialTrace(passes=2), {"N": [2, 500], "bits": [12, 20]}, trials=1)
    assert 2 < sl.theory.least_samples(PROBLEM) < 500
    assert plots.success_map(result, ax).lines[0].get_xydata().tolist() == [[0, 0], [1, 0]]
