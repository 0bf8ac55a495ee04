"""`shrink`, `with_formats`, and `least` where the answer is known exactly."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import protocols
import streamlb as sl
from streamlb.experiments.inference import widths
from streamlb.model._leaks.shipping import Parcel
from streamlb.model._numba import compiler
from tests.experiments.subjects import Signs, Sum, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::streamlb.RoundingWarning")


class Level(sl.Problem):
    def plant(self, rng):
        return rng.uniform(-100, 100)

    def draw(self, rng, n):
        return self.truth + rng.standard_normal(n)

    def success(self, estimate):
        return bool(abs(estimate - self.truth) < 4)


class Mean(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"mean": sl.Float((), 11, 52), "count": sl.Int((), 40)}

    def update(self, state, x, step):
        state.count += 1
        state.mean += (x - state.mean) / state.count

    def estimate(self, state, step):
        return state.mean


@pytest.fixture(scope="module")
def store():
    with sl.Store() as opened:
        yield opened


@pytest.fixture(scope="module")
def found(store):
    return sl.shrink(Level(), Mean(), n=7, level=0.9, trials=200, store=store)


@pytest.mark.slow
def test_shrink_comes_within_a_bit_of_what_the_problem_needs(found):
    """To place 90% of a range of 200 within 4 takes 23 values, and so 5 bits. Counting to 7 takes 3."""
    assert found.formats["count"] == sl.Int((), 3, signed=False)
    assert isinstance(found.formats["mean"], sl.Fixed)
    assert found.formats["mean"].bits in (5, 6)
    assert found.s == found.algorithm.describe((), 7).s
    assert list(found.table.declared_bits) == [64, 40]
    assert found.table.rate[0] < found.rate
    assert (found.table.rate[1], found.table.overflowed[1]) == (0, 1)


def test_the_rate_is_that_of_fresh_trials_and_plain_runs_bear_it_out(found):
    trials = found.trials
    confirming = trials[trials.fresh & (trials.formats == repr(found.formats))]
    assert (len(confirming), confirming.success.mean()) == (200, found.rate)
    assert not {*confirming.seed} & {*trials.seed[~trials.fresh]}
    assert 0.9 <= found.rate_low == pytest.approx(stats.binomtest(confirming.success.sum(), 200).proportion_ci().low)

    def succeeds(problem):
        try:
            return problem.success(found.algorithm.run(problem.stream(7), seed=problem.seed).estimate)
        except sl.StateOverflowError:
            return False

    assert np.mean([succeeds(Level(seed=seed)) for seed in range(400)]) > found.rate_low - 0.02


def test_the_answer_is_stored_shown_and_can_be_pasted(found, store, tmp_path):
    again = sl.shrink(Level(), Mean(), n=7, level=0.9, trials=200, store=store, executor=1)
    assert again.computed == 0
    assert_same(found, again)
    (saved,) = store.results()
    assert (saved.formats, saved.algorithm, repr(saved)) == (found.formats, None, repr(found))
    assert eval(repr(found).partition("For layout: ")[2]) == found.formats
    page = found.report(tmp_path / "page.html").read_text()
    assert page.index(f"With {found.s} bits, against 104") < page.index("<img") < page.index("<table")
    assert [bar.get_width() for bar in saved.plot().patches] == [64, 40, found.s - 3, 3]
    assert "count" in saved.to_latex()


def test_the_algorithm_found_does_all_that_any_other_does_and_widths_compile_nothing(found, tmp_path):
    algorithm, samples = found.algorithm, Level(seed=1).stream(7)[:]
    run, built = algorithm.run(samples), len(compiler._built)
    for copy in pickle.loads(pickle.dumps(algorithm)), Parcel.of(algorithm, "it").open():
        assert copy == algorithm
        assert copy.run(samples).state == run.state
    live = algorithm.start((), 7)
    live.feed(samples[:3])
    live.save(tmp_path / "run")
    live = sl.with_formats(Mean(), found.formats).resume(tmp_path / "run")
    live.feed(samples[3:])
    assert live.finish().state == run.state
    with pytest.raises(sl.CheckpointError, match="another algorithm"):
        Mean().resume(tmp_path / "run")
    assert protocols.StateRelay(algorithm=algorithm, machines=7).run(samples).last_message == run.state
    wider = sl.with_formats(
        algorithm, {"mean": widths.changed(found.formats["mean"], 3, bits=9), "count": sl.Int((), 9)}
    )
    swept = sl.sweep(Level(), wider, {"N": 7, "T": [1, 2]}, trials=2)
    assert list(swept.table.s) == [found.s + 15] * 2
    assert "sl.with_formats(Mean(), {'mean': sl.Fixed(" in swept.call
    assert len(compiler._built) == built


def test_if_wide_formats_miss_the_level_nothing_smaller_is_returned():
    missed = sl.shrink(Signs(d=2), Sum(), n=4, level=0.9, engine="python")
    assert (missed.formats, missed.algorithm, missed.s) == (None, None, None)
    assert missed.rate_low < Signs(d=2).rate(4) < missed.rate_high
    assert "Even with wide formats" in repr(missed)
    assert "Time ran out" in repr(sl.shrink(Level(), Mean(), n=7, seconds=0))


class Clipped(sl.MemoryBoundedAlgorithm):
    """It is right only because its field saturates at 1, and it divides by a field that few bits round to zero."""

    def layout(self, shape, n):
        return {"top": sl.Fixed((), 30, 1.0, overflow="saturate"), "small": sl.Float((), 11, 52), "on": sl.Bits(())}

    def update(self, state, x, step):
        state.top, state.small = 5.0, 0.001

    def estimate(self, state, step):
        return state.top + 0 * (1 / float(state.small))


def test_clipping_is_kept_and_numbers_that_break_down_only_fail_a_trial():
    data = sl.Dataset(rows=[0.0, 0.0], loss=lambda estimate: abs(estimate - 1), tolerance=0)
    found = sl.shrink(data, Clipped(), trials=8, engine="python")
    assert found.formats["top"] == sl.Fixed((), 2, 1.0, overflow="saturate")
    assert found.formats["on"] == sl.Bits(())
    assert found.trials.overflowed.any()
    assert found.algorithm.run(data.rows, engine="python").estimate == 1


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((Level(), Mean()), {}, "give n="),
        ((Level(), Mean()), {"n": 7, "level": 0.99, "trials": 100}, "even if all succeed"),
        ((Level(), protocols.StateRelay(algorithm=Mean(), machines=7)), {"n": 7}, "one algorithm"),
        ((sl.TensorPCA(d=4, k=4), sl.PartialTrace), {"n": 7, "engine": "summed"}, "cannot judge formats"),
        ((Level(), {"a": Mean()}), {"n": 7}, "one algorithm"),
        ((sl.Dataset(rows=[1.0], loss=abs), Mean()), {}, "no tolerance"),
        ((Level(), sl.with_formats(Mean(), {"men": sl.Bits(())})), {"n": 7}, "no field 'men'"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.shrink(*arguments, **options)


@pytest.mark.slow
@settings(derandomize=True, max_examples=50)
@given(st.integers(-(2**62), 0), st.integers(0, 2**62))
def test_the_narrowest_integer_format_is_the_least_that_holds_the_range(low, high):
    bits = max((~low).bit_length(), high.bit_length()) + 1 if low else max(high.bit_length(), 1)
    assert [*widths.integers(sl.Int((), 64), widths.Extent(low, high)), sl.Int((), 64)][0].bits == bits


class Uniform(sl.Problem):
    def plant(self, rng):
        return rng.random()

    def draw(self, rng, n):
        return np.zeros(n)

    def success(self, estimate):
        return bool(self.truth < estimate)


class Slow(sl.MemoryBoundedAlgorithm):
    """It succeeds with probability 0.5 + (size - 21.5) / 80."""

    size: int

    def layout(self, shape, n):
        return {"count": sl.Int((), self.size, signed=False)}

    def update(self, state, x, step):
        state.count += 1

    def estimate(self, state, step):
        return 0.5 + (self.size - 21.5) / 80


class Count(Slow):
    def estimate(self, state, step):
        return 1


@pytest.mark.slow
def test_least_narrows_the_gap_where_success_rises_slowly():
    found = sl.least(Uniform(), Slow, "size", n=1)
    assert 19 <= found.low <= 22 <= found.value <= 24
    assert found.table["size"][found.table.stop == "fails"].max() == found.low - 1


def test_least_takes_several_n_and_an_overflow_fails_a_trial(tmp_path):
    options = {"store": sl.Store(), "trials": 20}
    curve = sl.least(Uniform(), Count, "size", n=[100, 3, 8, 300], values=range(1, 9), **options)
    assert list(curve.table.N) == [3, 8, 100, 300]
    for column in "size", "size_low", "s", "s_low", "s_high":
        assert list(curve.table[column].fillna(0)) == [2, 4, 7, 0]
    assert list(curve.table.N[curve.curves.cell]) == list(curve.curves.N)
    assert "from 2 [2, 2] at N=3 to 7 [7, 7] at N=100" in repr(curve) == repr(options["store"].results()[0])
    assert "overflowed" in curve.report(tmp_path / "page.html").read_text()
    with pytest.raises(sl.TrialError, match="StateOverflowError"):
        sl.sweep(Uniform(), Count, {"size": 1, "N": 3}, **options)
