"""Ranges of a run cannot be put together wrongly in silence, and BLAS is serial in every thread."""

import pickle
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from bitarray import frozenbitarray

import streamlb as sl
from streamlb.model._engine.blas import serial_blas


class Count(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"count": sl.Int((), 16)}

    def update(self, state, x, step):
        state.count += 1

    def estimate(self, state, step):
        return state.count


def advance(bits, **place):
    return Count(passes=2).advance(bits, np.ones(10), engine="python", **place)


def test_whole_passes_need_no_n():
    assert Count(passes=2).finish(advance(advance(None, t=0), t=1), shape=(), n=10) == 20


@pytest.mark.parametrize(
    ("first", "second", "remedy"),
    [
        ({}, {"start": 10}, "give n="),
        ({}, {}, "give n="),
        ({}, {"start": 10, "n": 20}, "give n="),
        ({"n": 20}, {"n": 20}, "start=10"),
        ({"n": 20}, {"n": 20, "t": 1}, "t=0 and start=10"),
    ],
)
def test_a_pass_cannot_end_or_begin_by_accident(first, second, remedy):
    with pytest.raises(sl.InputError, match=remedy):
        advance(advance(None, t=0, **first), **{"t": 0} | second)


def test_a_seed_that_is_left_out_of_a_later_call_is_that_of_the_bits():
    class Tossing(Count):
        def layout(self, shape, n):
            return {"total": sl.Int((), bits=32)}

        def update(self, state, x, step):
            state.total += step.coins.integer(10**6)

        def estimate(self, state, step):
            return state.total, step.shared.uniform()

    algorithm, samples = Tossing(passes=2), np.zeros(10)
    bits = algorithm.advance(
        algorithm.advance(None, samples, t=0, seed=3, engine="python"), samples, t=1, engine="python"
    )
    same, other = (algorithm.run(samples, seed=seed, engine="python").estimate for seed in (3, 0))
    assert algorithm.finish(bits, shape=(), n=10) == same != other


def test_ranges_are_held_to_the_requirements_together():
    """No range is enough to show the shift."""
    algorithm, bits = type("Unshifted", (Count,), {"requires": (sl.Centred(),)})(), None
    for start in range(0, 50, 10):
        bits = algorithm.advance(bits, np.ones(10), t=0, start=start, n=60, engine="python")
    for rest in (np.ones(10), np.ones(10)):  # the same bits may be taken up twice
        with pytest.raises(sl.InputError, match="has mean 1,"):
            algorithm.advance(bits, rest, t=0, start=50, n=60, engine="python")
    assert algorithm.advance(bits, rest, t=0, start=50, n=60, engine="python", assume=True).count() == 4


def test_ranges_have_their_columns_matched_by_name():
    class Total(Count):
        def update(self, state, x, step):
            state.count += int(x[0])

    table, algorithm = pd.DataFrame({"a": [1, 2], "b": [10, 20]}), Total(passes=2)
    bits = algorithm.advance(None, table, t=0, engine="python")
    assert algorithm.finish(algorithm.advance(bits, table[["b", "a"]], t=1, engine="python"), shape=2, n=2) == 6


def test_paused_bits_are_stored_as_plain_bits():
    bits = advance(None, t=0, n=20)
    assert type(pickle.loads(pickle.dumps(bits))) is frozenbitarray
    assert repr(bits) == "frozenbitarray('0000000000001010')"


def test_a_matrix_free_stream_cannot_be_reopened_between_passes():
    algorithm, stream = sl.PartialTrace(passes=3), sl.TensorPCA(d=4, k=4).stream(20, matrix_free=True)
    source = sl.Source(stream)
    bits = algorithm.advance(algorithm.advance(None, source, t=0), source, t=1)
    with pytest.raises(sl.InputError, match=r"one sl\.Source"):
        algorithm.advance(bits, sl.Source(stream), t=2)


@pytest.mark.parametrize(
    "parts",
    [(np.ones(30), np.ones(30)), (np.ones((2, 3)),) * 2, (pd.Series([1, 2]),) * 3, ([1.0] * 9,) * 2, (np.ones(30),)],
)
def test_a_tuple_of_arrays_is_not_a_few_samples(parts):
    with pytest.raises(sl.InputError, match="column_stack"):
        Count().run(parts)


def test_samples_that_cannot_be_sliced_are_refused_by_name():
    with pytest.raises(sl.InputError, match="deque, which cannot be sliced"):
        Count().run(deque([1.0, 2.0]))


@pytest.mark.parametrize("index", [(slice(None), 0), [0, 1], np.array([True, False])])
def test_a_stream_says_how_to_index_it_as_an_array(index):
    with pytest.raises(sl.InputError, match=r"stream\[:\]\[index\]"):
        sl.shuffled(np.eye(2))[index]


def blas_threads():
    return {library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"}


def test_blas_is_serial_until_the_last_thread_leaves():
    entered, may_leave = threading.Event(), threading.Event()

    def stay():
        with serial_blas:
            entered.set()
            may_leave.wait(10)
            return blas_threads()

    with serial_blas:  # loads every library
        pass
    with threadpoolctl.threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("BLAS cannot use two threads here")
    before = blas_threads()
    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):  # the second time, another thread than this one was the last to change the limit
            entered.clear(), may_leave.clear()
            with serial_blas:
                assert blas_threads() == {1}
                later = pool.submit(stay)
                entered.wait(10)
            may_leave.set()
            assert later.result() == {1}
            assert blas_threads() == before
