"""Where numba departs from NumPy, a run gives what the same lines give on plain arrays."""

import math
import types
from fractions import Fraction

import numpy as np
import pytest

import streamlb as sl

DOUBLE = {"exponent": 11, "mantissa": 52}
FIELDS = {"m": sl.Float((3, 3), **DOUBLE), "v": sl.Float(3, **DOUBLE)}
X = [0.5, 1.0, 2.0]


@pytest.fixture
def as_plain(make):
    """Checks `rule(state, case, x)` for each case, and returns the cases that compiled code left to Python."""

    def as_plain(rule, cases, x=X):
        def start_pass(self, state, step):
            state.m, state.v = np.arange(9.0).reshape(3, 3), np.zeros(3)

        algorithm = make(FIELDS, lambda self, state, x, step: rule(state, x[0], x[1:]), start_pass=start_pass)
        left = []
        for case in range(cases):
            plain, sample = types.SimpleNamespace(), np.array([case, *x])
            start_pass(None, plain, None)
            sample.flags.writeable = False
            try:
                with np.errstate(all="ignore"):
                    rule(plain, case, sample[1:])
            except (ArithmeticError, ValueError, IndexError, TypeError) as error:
                with pytest.raises(type(error)):
                    algorithm.run([sample], engine="numba")
                continue
            for engine in ("python", "numba"):
                run = algorithm.run([sample], engine=engine)
                for name, value in vars(plain).items():
                    np.testing.assert_array_equal(run.estimate[name], value, err_msg=f"case {case} on {engine}")
            left += [case] * (run.engine == "python")
        return left

    return as_plain


def _flat(m):
    return m.ravel()


def _views(state, case, x):
    if case == 0:
        state.m[:2, :].ravel()[4] += 10
        state.m.T.ravel()[1] += 20  # a copy
        state.m[:, :2].ravel()[0] += 30  # a copy
        state.m[1:].reshape(2, 3)[1, 1] += 40
        np.ascontiguousarray(state.m[:1, :])[0, 2] += 50
        state.m.flat[5] += 60
    elif case == 1:
        np.asarray(state.m)[0, 0] += 1
        np.flipud(state.m.T)[0, 1] += 2
        np.split(state.m, 3)[1][0, 0] += 3
        state.m.real[2, 2] += 4
        np.array(state.m)[0, 1] += 5  # a copy, as are the next two
        state.m.flatten()[0] += 6
        np.array(state.m, dtype=float)[0, 1] += 7
    elif case == 2:
        diagonal, above = np.diag(state.m), state.m.diagonal(1)
        state.m += x
        state.v = diagonal + above[1] + np.diag(x)[1]
    elif case == 3:
        product = np.outer(x, x).T * 2
        state.v = product.ravel()[:3] + state.m.T.reshape(-1)[1]
    elif case == 4:
        state.m[:, :1].reshape(3)[1] += 1  # a view that is not contiguous
    elif case == 5:
        turned = state.m.T * 2  # NumPy lays this out by columns
        _flat(turned)[1] = 100
        state.v = turned[0] + 0
    elif case == 6:
        state.v = state.m[:, 0]
        state.m += x
    elif case == 7:
        state.v = state.m[0]
        state.m += x
    elif case == 8:
        state.m.flat[9] = 1
    elif case == 9:
        state.v = np.split(x, int(x[0]))[0] + 0


@pytest.mark.slow
def test_views_alias_as_numpys_do(as_plain):
    assert as_plain(_views, 10) == [4, 5, 6]


def _outputs(state, case, x):
    state.v += x
    if case == 0:
        np.dot(state.m, state.v, out=state.v)
        np.matmul(state.m, state.m, state.m)
    elif case == 1:
        np.add(state.v[:-1], state.v[1:], out=state.v[1:])
        np.multiply(state.m.T, 2, out=state.m)[0, 0] = 5
        np.clip(state.v[::-1], 1, 2, out=state.v)
    elif case == 2:
        np.outer(state.m[0], state.m[1], out=state.m)
        state.m[1:] = state.m[:-1]
        state.m[:, 1:] = state.m[:, :-1]
        state.m[:] = state.m.T
    elif case == 3:
        np.add(x[0], 1.0, out=state.v)
    elif case == 4:
        np.add(x[:2], 1.0, out=state.v)
    elif case == 5:
        state.v[np.array([1, 2, 0])] = state.v
    elif case == 6:
        order = np.array([1, 2, 0])
        order[order] = np.arange(3)
        state.v = order * x


@pytest.mark.slow
def test_an_output_may_overlap_the_operands(as_plain):
    assert as_plain(_outputs, 7) == [3, 6]


def _numbers(state, case, x):
    if case == 0:
        quotient, rest = divmod(-x, 0.1)
        state.m = x // 0.1 + np.floor_divide(7, x[:, None]) + 100 * quotient + rest + np.divmod(x, 0.1)[0]
        state.v += x
        state.v //= 0.1
    elif case == 1:
        state.m[:, 0] //= 0.1
    elif case == 2:
        state.v = np.array([np.median(np.array([6, 7]) * 10**18), (x[0] + 0.6) ** 7, np.arange(1, 2, 0.1)[7]])
    elif case == 3:
        state.v = x.astype(np.float32) * (x / 3) + float(np.float32(x[0] / 3))
    elif case == 4:
        state.v[0] = int(np.float32(x[0] + 0.2) * 10.0) + (np.float32(x[1] / 10) == 0.1)
    elif case == 5:
        state.v[0] = (np.float32(0.7) if x[0] > 0 else 0.5) * 10.0
    elif case == 6:
        for j, key in enumerate({int(16 * x[0]), 3, 17}):
            state.v[j] = key
    elif case == 7:
        keys = {int(16 * x[0]), 3, 17}
        state.v[0] = len(keys) + (8 in keys) + sorted(keys)[1] + ~(x[0] > 0) + 10 * ~((x[0] > 1) & (x[1] > 0))
    elif case == 8:
        state.v[0] = round(float(x[2]) + 0.675, 2) + round(2.675, int(x[2]))
    elif case == 9:
        state.v[0] = 1 / math.exp(1000 * x[1])
    elif case == 10:
        state.v[0] = math.log(x[1] - 1) < 0
    elif case == 11:
        state.v[0] = 1 / float(x[1] - 1) > 0
    elif case == 12:
        state.v = np.linalg.pinv(state.m, 1.0)[0] + np.trapezoid(x > 0)
    elif case == 13:
        state.v[0] = np.average(x, weights=x[:1])


@pytest.mark.slow
def test_arithmetic_is_pythons_and_numpys(as_plain):
    assert as_plain(_numbers, 14) == [1, 4, 5, 6, 8]


def test_a_low_power_of_one_float_rounds_once(make):
    def update(self, state, x, step):
        for j, base in enumerate(x):
            state.powers[j, 0], state.powers[j, 1], state.powers[j, 2] = base**3, base**4, math.pow(base, 3)

    bases = np.arange(-100, 100) / 10
    found = make({"powers": sl.Float((200, 3), **DOUBLE)}, update).run([bases], engine="numba")
    assert found.engine == "numba"
    assert found.estimate["powers"].tolist() == [[float(Fraction(b) ** k) for k in (3, 4, 3)] for b in bases]


def _alias(state, value):
    state.n = scratch = np.zeros((2, 2), int)
    scratch[0] = value


def _set_flat(state, value):
    state.n.flat = value


WRITERS = [
    lambda state, value: np.fill_diagonal(state.n, value),
    lambda state, value: np.put(state.n, [0], value),
    lambda state, value: state.n.put(0, value),
    lambda state, value: np.putmask(state.n, state.n == 0, value),
    lambda state, value: np.place(state.n, state.n == 0, [value]),
    lambda state, value: np.copyto(state.n, value, casting="unsafe"),
    lambda state, value: np.put_along_axis(state.n, np.zeros((2, 1), int), value, 1),
    lambda state, value: np.add(state.n, value, out=(state.n,), casting="unsafe"),
    lambda state, value: np.mean(np.array([[[2 * value, 0]] * 2] * 2).astype(int), 2, None, state.n),
    lambda state, value: np.add.at(state.n, (0, 0), value),
    lambda state, value: np.asarray(state.n)[0].fill(value),
    lambda state, value: _set_entry(np.asarray(state.n).ravel(), value),
    lambda state, value: _set_entry(state.n.flat, value),
    _alias,
    _set_flat,
]


def _set_entry(container, value):
    container[0] = value


@pytest.mark.parametrize("write", WRITERS)
def test_no_write_truncates(make, write):
    def update(self, state, x, step):
        write(state, x)

    algorithm = make({"n": sl.Int((2, 2), 8)}, update)
    assert algorithm.run([3.0], engine="python").estimate["n"][0, 0] == 3
    with pytest.raises(sl.StateLeakError, match="'n' is an integer field, and was given 0.5"):
        algorithm.run([0.5], engine="python")


@pytest.mark.slow
def test_no_compiled_write_truncates(make):
    def update(self, state, x, step):
        if x[0] == 0:
            np.fill_diagonal(state.n, x[1])
        elif x[0] == 1:
            state.n.flat[0] = x[1]
        else:
            np.asarray(state.n).ravel()[0] = x[1]

    algorithm = make({"n": sl.Int((2, 2), 8)}, update)
    for way in range(3):
        run = algorithm.run([[way, 3]], engine="numba")
        assert (run.engine, run.estimate["n"][0, 0]) == ("numba", 3)
        with pytest.raises(sl.StateLeakError, match="was given 2.75"):
            algorithm.run([[way, 2.75]], engine="numba")


def test_the_opposite_of_one_bit_is_refused(make, engine):
    def update(self, state, x, step):
        state.flag = x > 1
        if x == 0:
            state.total = (3 & ~state.on[0]) + ~state.total + 10 * ~(state.flag == 1)
        elif x == 1:
            state.total = ~state.on[1]
        else:
            state.total = ~(state.flag ^ state.on[0])

    algorithm = make({"flag": sl.Bits(()), "on": sl.Bits(2), "total": sl.Int((), 8)}, update)
    assert algorithm.run([0], engine=engine).estimate["total"] == 3 - 1 + 10
    for x in (1, 2):
        with pytest.raises(sl.InputError, match="write `not`"):
            algorithm.run([x], engine=engine)
