"""Arithmetic in a hook means what it does in Python, on both engines."""

import functools
import math
import operator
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("update", [overlapping, large_integers])
def test_where_numba_differs_from_python_the_answer_is_pythons(make, update):
    plain = types.SimpleNamespace(total=0.0)
    for x in ROWS:
        update(None, plain, x, None)
    assert make(FIELDS, update).run(ROWS, engine="numba").estimate["total"] == plain.total


def test_running_most_samples_in_python_warns(make):
    with pytest.warns(sl.EngineWarning, match="keeps passing samples"):
        make(FIELDS, large_integers).run(np.ones((1500, 3)))


def test_a_product_past_64_bits_is_exact(make, engine):
    def update(self, state, x, step):
        state.total += (x[0] * x[1] + 5) % 1_000_003

    samples = [[3, 4], [2**61 - 1, 2**40 + 7]]
    run = make(FIELDS, update, sample_dtype=np.int64).run(samples, engine=engine)
    assert run.estimate["total"] == sum((a * b + 5) % 1_000_003 for a, b in samples)


@pytest.mark.slow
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


def test_comparisons_are_python_booleans(make, engine):
    def update(self, state, x, step):
        state.total += float(x[0] > 0) + ((x[1] > 0) + (x[2] > 0)) - np.isnan(x[2]) + 10 * -(np.sqrt(x[0]) > 3)
        match x[0] > state.total:
            case False:
                state.total += 100

    assert make(FIELDS, update).run(ROWS, engine=engine).estimate["total"] == 12 - 10 + 400


MASK, P61 = 2**64 - 1, 2**61 - 1
MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 3)
KEYS = [0, 1, 2**31, 2**53 + 1, 2**63 - 1, *(j * 0x1234_5678_9ABC_DEF for j in range(1, 50))]


def scrambled(z, mask=MASK):
    for multiplier in MULTIPLIERS:
        z = ((z ^ (z >> 30)) * multiplier + 0x9E3779B97F4A7C15) & mask
    return z


def hashing(self, state, x, step):
    h = scrambled(x)
    state.rolling = (state.rolling * self.base + x) % P61
    state.largest[h % 2] = max(state.largest[h % 2], h)
    wrapping = 0
    for _ in range(3):
        wrapping = wrapping * np.uint64(0x100000001B3) + np.uint64(h)
    state.total += h / 2**64 + h.bit_length() + pow(h, 65537, P61) % 7 + int(wrapping >> 60)


@pytest.mark.slow
def test_hashing_is_exact_and_stays_compiled(make, python_updates):
    plain = types.SimpleNamespace(rolling=0, largest=[0, 0], total=0.0)
    with np.errstate(over="ignore"):
        for key in KEYS:
            hashing(types.SimpleNamespace(base=2**63 + 9), plain, key, None)
    fields = FIELDS | {"rolling": sl.Int((), 62), "largest": sl.Int(2, 64, signed=False)}
    algorithm = make(fields, hashing, sample_dtype=np.int64, base=2**63 + 9)
    for engine in ("numba", "python"):
        assert python_updates == []
        found = algorithm.run(KEYS, engine=engine).estimate
        assert found | {"largest": found["largest"].tolist()} == vars(plain)


@pytest.mark.slow
def test_a_large_parameter_is_never_stale(make):
    def update(self, state, x, step):
        state.total += (step.i - (self.base + 0 or x > 0)) // -1 % 10

    assert [make(FIELDS, update, base=10**19 + j).run([0], engine="numba").estimate["total"] for j in (1, 2)] == [1, 2]


def test_counters_and_indices_near_the_limit_are_exact(make):
    def update(self, state, x, step):
        count = 0
        for j in range(x[0], x[0] + 3):
            count += j > x[1]
            state.total += (x[1] + j + 1) % 10 + (-x[1] - 2 * j) % 7
        state.total += count + x[1] - x[1]

    rows = [[start, key] for start in (0, 2**44 - 4, 2**63 - 4) for key in (1, 2**63 - 2**50 - 1, 2**63 - 1)]
    plain = types.SimpleNamespace(total=0)
    for x in rows:
        update(None, plain, x, None)
    run = make({"total": sl.Int((), 16)}, update, sample_dtype=np.int64).run(rows, engine="numba")
    assert run.estimate["total"] == plain.total


def on_arrays(self, state, x, step):
    case, v = x[0], x[1:].copy()
    if case == 0:
        state.total = (v * v + 1)[0]
    elif case == 1:
        v += v
        state.total = v[0]
    elif case == 2:
        state.total = v.sum()
    elif case == 3:
        state.total = np.cumsum(np.full(2, x[1]))[1]
    elif case == 4:
        state.total = np.prod(v)
    elif case == 5:
        state.total = (-v)[0]
    elif case == 6:
        state.total = (np.ones(2, np.int8) * np.int8(x[1]) * 2)[0]
    elif case == 7:
        state.total = (v**2)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "fitting", "result", "overflowing"),
    [
        (0, 3_037_000_499, 3_037_000_499**2 + 1, 3_037_000_500),
        (1, -(2**62), -(2**63), 2**62),
        (2, 2**62 - 1, 2**63 - 2, 2**62),
        (3, 2**62 - 1, 2**63 - 2, 2**62),
        (4, 2**31, 2**62, 2**32),
        (5, 1 - 2**63, 2**63 - 1, -(2**63)),
        (6, 63, 126, 64),
        (7, 2**31, 2**62, 2**32),
    ],
)
def test_signed_arrays_never_wrap(make, engine, case, fitting, result, overflowing):
    algorithm = make({"total": sl.Int((), 64)}, on_arrays, sample_dtype=np.int64)
    assert algorithm.run([[case, fitting, fitting]], engine=engine).estimate["total"] == result
    with pytest.raises(sl.StateOverflowError, match="overflow"):
        algorithm.run([[case, overflowing, overflowing]], engine=engine)


@pytest.mark.parametrize(
    "compute",
    [
        lambda v: v @ v,
        lambda v: np.dot(v, v),
        lambda v: np.einsum("i,i", v, v),
        lambda v: np.multiply.reduce(v),
        lambda v: np.multiply.at(v, [0], v[1]),
        lambda v: np.multiply(v, v, out=v),
        lambda v: np.prod([int(entry) for entry in v]),
        lambda v: sum([v << 29] * 4),
        lambda v: np.sum(v, dtype=np.int32),
    ],
)
def test_signed_arrays_never_wrap_in_other_hooks(make, compute):
    def run(entry):
        return make({}, lambda *_: None, estimate=lambda *_: compute(np.full(2, entry))).run([0], engine="python")

    assert run(3).estimate is None or np.array_equal(run(3).estimate, compute(np.full(2, 3)))
    with pytest.raises(sl.StateOverflowError, match="overflow"):
        run(2**32)


@pytest.mark.slow
def test_shifts_and_powers_of_arrays_are_numpys(make, python_updates):
    def update(self, state, x, step):
        state.total = (x >> x[1])[0] + int((x.astype(np.uint64) << np.uint64(x[1]))[0]) + (x ** x[2])[0]

    algorithm = make(FIELDS, update, sample_dtype=np.int64)
    assert algorithm.run([[12, 2, 2]], engine="numba").estimate["total"] == 3 + 48 + 144
    assert python_updates == []
    assert algorithm.run([[12, 65, 0]], engine="numba").estimate["total"] == 1
    with pytest.raises(ValueError, match="negative integer powers"):
        algorithm.run([[12, 2, -1]], engine="numba")


def square(value):
    return value * value


def test_functions_that_are_passed_on_are_exact(make):
    def estimate(self, state, step):
        v = np.array([2**40, 3])
        return [*map(square, v)], sorted(v, key=square), functools.reduce(operator.mul, v[[0, 0]]), partial(v[0])

    partial = functools.partial(square)
    found = make({}, lambda *_: None, estimate=estimate).run([0], engine="python").estimate
    assert found == ([2**80, 9], [3, 2**40], 2**80, 2**80)


@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_a_method_that_a_built_in_class_calls_is_exact():
    seen = np.array([2**40])

    class Mine(sl.TensorIteration):
        def psi(self, u, step):
            assert seen[0] * seen[0] == 2**80
            return sl.PowerProbe(u)

    assert Mine(passes=1).run(np.ones((2, 2, 2)), engine="python").profile.T == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_unsigned_values_wrap(make, engine):
    def update(self, state, x, step):
        state.words = x.astype(np.uint64) * 0x9E3779B97F4A7C15 + 1 >> 1
        word = np.uint32(x[0] & 0xFFFF)
        word *= 2_654_435_761
        state.word = word - 2**31

    fields = {"words": sl.Int(2, 64, signed=False), "word": sl.Int((), 64)}
    found = make(fields, update, sample_dtype=np.int64).run([[2**62 + 77, 5]], engine=engine).estimate
    assert found["words"].tolist() == [(key * 0x9E3779B97F4A7C15 + 1) % 2**64 >> 1 for key in (2**62 + 77, 5)]
    assert found["word"] == (77 * 2_654_435_761 - 2**31) % 2**32


@pytest.mark.slow
def test_integers_mix_with_containers_and_numpy_functions(make, python_updates):
    def update(self, state, x, step):
        h = x[0] * 0x9E3779B97F4A7C15 % 2**64
        if h not in state.words and x[1] not in (1,):
            state.words[step.i // 2] = h
        shape = step.shape + step.shape
        state.total = np.mod(state.words, (x + 0)[1])[1] + np.sum(x > 0) + len([0] * shape[0])

    algorithm = make(FIELDS | {"words": sl.Int(2, 64, signed=False)}, update, sample_dtype=np.int64)
    for engine in ("numba", "python"):
        assert python_updates == []
        found = algorithm.run([[1, 1009], [1, 1009], [3, 1009]], engine=engine).estimate
        assert found["words"].tolist() == [0x9E3779B97F4A7C15, 3 * 0x9E3779B97F4A7C15 % 2**64]
        assert found["total"] == 3 * 0x9E3779B97F4A7C15 % 2**64 % 1009 + 4


def float_keys(self, state, x, step):
    case, product = x[0], 1_234_567_890_123 * x[1] + 5
    if case == 0:
        state.total = product % 1009
    elif case == 1:
        state.total = (int(product) + 1009) % 1009
    elif case == 2:
        state.total = ((1_234_567_890_123 * x + 5) % 1009)[1]
    elif case == 3:
        state.total = np.uint64(product) % 1009
    else:
        state.total = step.shared.integer(1, product) + (1_234_567_890_123 * 7 + 5) % 1009


@pytest.mark.parametrize("case", range(5))
def test_keys_that_arrive_as_floats_are_exact_or_refused(make, engine, case):
    algorithm = make(FIELDS, float_keys)
    assert algorithm.run([[case, 7]], engine=engine).estimate["total"] == (1_234_567_890_123 * 7 + 5) % 1009
    with pytest.raises(sl.InputError, match="sample_dtype"):
        algorithm.run([[case, 70_001]], engine=engine)


@pytest.mark.slow
def test_argsort_keeps_ties_in_order(make, engine):
    def update(self, state, x, step):
        state.first, state.second = np.argsort(x), (-x).argsort()

    row = [j * j % 3 for j in range(100)]
    found = make({"first": sl.Int(100, 8), "second": sl.Int(100, 8)}, update).run([row], engine=engine).estimate
    assert found["first"].tolist() == sorted(range(100), key=lambda j: row[j])
    assert found["second"].tolist() == sorted(range(100), key=lambda j: -row[j])


def test_the_python_engine_runs_any_python_as_written(make):
    class Base:
        def scale(self, value, *more, by=1):
            return (value + sum(more)) * by

    class Child(Base):
        def __call__(self, value):
            return super().scale(value, *[1, 2], **{"by": value})

    def squares(values):
        yield from (value * value for value in values)

    def estimate(self, state, step):
        v = np.array([2**40, 3])
        with np.errstate(all="raise"):
            try:
                v[0] // 0
            except ZeroDivisionError:
                return Child()(v[0]), [*squares(v)], sorted(v, key=lambda a: -a * a), v[0].bit_length(), 0 < v[1] < 4

    found = make({}, lambda *_: None, estimate=estimate).run([0], engine="python").estimate
    assert found == ((2**40 + 3) * 2**40, [2**80, 9], [2**40, 3], 41, True)
