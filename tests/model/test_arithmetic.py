"""Arithmetic in compiled code means what it does in Python."""

import math
import types

import numpy as np
import pytest

import streamlb as sl

ROWS = np.arange(1.0, 13.0).reshape(4, 3)
FIELDS = {"total": sl.Float((), 11, 52)}


def test_division_is_exact(make):
    def update(self, state, x, step):
        for j in range(x.size):
            state.total += math.floor(x[j] / step.N)

    assert make(FIELDS, update).run(np.full((49, 64), 49.0), engine="numba").estimate["total"] == 49 * 64


def test_integer_arithmetic_means_what_it_does_in_python(make, engine):
    def update(self, state, x, step):
        state.total += 2**-step.i + 6 // int(x)

    assert make(FIELDS, update).run([3, 2], engine=engine).estimate["total"] == 1 + 2 + 0.5 + 3
    with pytest.raises(ZeroDivisionError):
        make(FIELDS, update).run([3, 0], engine=engine)


def overlapping(self, state, x, step):
    v = x.copy()
    v[1:] += v[:-1]
    m = np.outer(x, v)
    m += m.T
    m[:, 0] += m[:, 1]
    state.total += m[2, 0] + v[2]


def large_integers(self, state, x, step):
    state.total += 3 ** int(5 * x[0]) + (1 << int(7 * x[1])) + (5 >> int(8 * x[2])) + int(x[0] * 1e19)


@pytest.mark.parametrize("update", [overlapping, large_integers])
def test_where_numba_differs_from_python_the_answer_is_pythons(make, update):
    plain = types.SimpleNamespace(total=0.0)
    for x in ROWS:
        update(None, plain, x, None)
    assert make(FIELDS, update).run(ROWS, engine="numba").estimate["total"] == plain.total


def test_running_most_samples_in_python_warns(make):
    with pytest.warns(sl.EngineWarning, match="keeps passing samples"):
        make(FIELDS, overlapping).run(np.ones((1500, 3)))


def test_a_product_past_64_bits_is_exact(make, engine):
    def update(self, state, x, step):
        state.total += (x[0] * x[1] + 5) % 1_000_003

    samples = [[3, 4], [2**61 - 1, 2**40 + 7]]
    run = make(FIELDS, update, sample_dtype=np.int64).run(samples, engine=engine)
    assert run.estimate["total"] == sum((a * b + 5) % 1_000_003 for a, b in samples)


def test_large_integers_never_pass_through_floats(make, engine):
    def update(self, state, x, step):
        state.same += state.largest == x[0]
        state.largest = max(state.largest, x[0])
        best = np.inf
        for key in x:
            best = key if key < best else best
        state.least = best

    fields = {"same": sl.Int((), 8), "largest": sl.Int((), 64, signed=False), "least": sl.Int((), 64)}
    keys = 2**60 + np.array([[1, 5], [2, 5], [2, 5], [3, 1]])
    found = make(fields, update, sample_dtype=np.int64).run(keys, engine=engine).estimate
    assert found == {"same": 1, "largest": 2**60 + 3, "least": 2**60 + 1}


def test_mixed_signs_are_compared_in_compiled_code(make):
    def update(self, state, x, step):
        state.above += state.key > x
        state.key = x if x > 0 else 0

    fields = {"above": sl.Int((), 16), "key": sl.Int((), 64, signed=False)}
    keys = [2**60 + 2, 2**60 + 1, 2**60 + 1, -1] * 1000
    assert make(fields, update, sample_dtype=np.int64).run(keys, engine="numba").estimate["above"] == 2000


def test_a_compensated_sum_is_not_optimised_away(make):
    def kahan(self, state, x, step):
        term = x - state.error
        total = state.total + term
        state.error, state.total = (total - state.total) - term, total

    found = make(FIELDS | {"error": FIELDS["total"]}, kahan).run([1e16] + [1.0] * 1000, engine="numba").estimate
    assert found["total"] == 1e16 + 1000


def test_a_variable_that_was_never_assigned_is_an_error(make):
    def update(self, state, x, step):
        if x > 0:
            last = x
        if x > -5:
            state.total += last

    assert make(FIELDS, update).run([1, -9, 2], engine="numba").estimate["total"] == 3
    with pytest.raises(UnboundLocalError):
        make(FIELDS, update).run([1, -1])


def test_adding_booleans_is_left_to_numpy(make):
    def update(self, state, x, step):
        state.total += (x[0] > 0) + (x[1] > 0)

    with pytest.warns(sl.EngineWarning, match="wrap one in int"):
        assert make(FIELDS, update).run(ROWS).estimate["total"] == len(ROWS)
