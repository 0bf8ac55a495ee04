"""Common idioms stay in compiled code and agree with plain Python. Many share each compilation."""

import math
import types

import numba
import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from scipy.spatial.distance import cdist
from scipy.special import digamma, expit, logsumexp, softmax

import streamlb as sl

CUBES = np.random.default_rng(0).normal(size=(12, 2, 3, 4))


@pytest.fixture
def agree(make, python_updates):
    """Checks that `rule(state, x)` assigns the same fields when compiled as it does to a plain object."""

    def agree(rule, samples):
        expected = [types.SimpleNamespace() for _ in samples]
        for state, x in zip(expected, samples, strict=True):
            rule(state, x)
        fields = {name: sl.Float(np.shape(value), 11, 52) for name, value in vars(expected[0]).items()}
        algorithm = make(fields, lambda self, state, x, step: rule(state, x), sample_dtype=samples.dtype.type)
        for state, x in zip(expected, samples, strict=True):
            found = algorithm.run([x], engine="numba").estimate
            for name, value in vars(state).items():
                np.testing.assert_allclose(found[name], value, rtol=1e-12, atol=1e-13, err_msg=name)
        assert not python_updates

    return agree


@pytest.mark.slow
def test_axes_and_products(agree):
    def rule(state, x):
        m, v = x[0], x[1, 0]
        state.axes = x.sum(axis=(0, -1), keepdims=True) + x.std(0, ddof=1) + np.linalg.norm(m, axis=1, keepdims=True)
        state.products = x @ v + np.einsum("...j,j", x, v) * np.tensordot(x, m[0], axes=([2], [0]))
        state.special = softmax(900 * m, axis=0) + logsumexp(900 * v) * expit(np.clip(v[0], -0.5, 0.5))

    agree(rule, CUBES)


@pytest.mark.slow
def test_syntax(agree):
    def rule(state, x):
        first, *middle, last = x
        state.unpacked = first - 2 * last + len(middle) * middle[0]
        state.walrus = size if (size := abs(x[0] - 4)) < 3 else -size
        state.folded = sum((a * b for a in x if a > 2 for b in x), 0.5) + math.prod(a + first for a in x)
        # The index is past the end once the answer is known.
        state.lazy = any(x[j] >= last for j in range(9)) + 2 * all(a > 0 for a in x)
        state.found = next((j for j in range(5) if x[j] > 6), -1) + 10 * max(a % 5 for a in x)
        state.keyed = min(range(5), key=lambda j: abs(x[j] - last - 1)) + np.argmax([a % 4 for a in x])
        state.joined = np.concatenate([[last], x[:2]]) + [1, 2, first]  # noqa: RUF005
        small, large = (abs(a - 4) for a in (first, last))
        head, *_ = first, x
        state.spliced = np.r_[small, x[:2], [large]] + np.hstack([head, x[2:]]) + np.c_[x[:4], x[1:]][:, [1, 0]].sum(1)
        state.spliced[[0, last % 4]] = x[[first % 5, -1]]
        state.tally = np.subtract.outer(x[:3], x[3:])
        np.add.at(state.tally, [first % 3, last % 3], x[:2])
        for row in state.tally:  # written but never read, beside generator expressions
            row += last
        state.bits = (int(first) * 0x9E3779B97F4A7C15 % 2**64).bit_count() + (-int(last)).bit_count()
        match int(first) % 3, bool(last > 4):
            case 0, True:
                state.matched = 1
            case (remainder, False):
                state.matched = 10 + remainder
            case _:
                state.matched = 2

    agree(rule, np.random.default_rng(1).integers(9, size=(30, 5)))


@pytest.mark.slow
def test_calls_with_no_compiled_form_are_left_to_their_libraries(agree):
    def rule(state, x):
        m, v = x[0], x[1, 0]
        gram = m @ m.T + np.eye(3)
        state.solved = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), m[:, 0])
        state.stacked = np.linalg.inv(x[:, :, :3]) + digamma(1 + x[:, :, 1:] ** 2)
        row, column = np.unravel_index(np.argmax(m), m.shape)
        state.found = 10 * row + column + v.max(initial=0.5) + logsumexp(v, b=v * v)
        state.named = np.linalg.eigh(gram).eigenvalues[:2] @ np.array([[1, v[0]], [0, 1]]) + m.flatten(order="F")[1]
        state.running = np.maximum.accumulate(v) + cdist(m, m, "cityblock")[0, 1] + m.cumsum(axis=1)[2].round(1)

    agree(rule, CUBES)


@pytest.mark.slow
def test_the_functions_of_math_that_numba_lacks(agree, make):
    def rule(state, x):
        count = int(100 * abs(x[0])) + 2
        state.real = math.log(abs(x[0]), 3) + math.log(count, count + 1) + math.fmod(x[1], 0.3) + math.fsum(x)
        state.whole = math.isqrt(count) + math.comb(count, 2) + math.isclose(x[0], x[1], rel_tol=0.9)

    agree(rule, CUBES[:, 0, 0])

    def update(self, state, x, step):
        state.total = math.log(2, x[0]) + math.fmod(x[1], x[2])

    algorithm = make({"total": sl.Float((), 11, 52)}, update)
    for sample, error in ([1, 1, 1], ZeroDivisionError), ([2, 1, 0], ValueError), ([2, 2.0**60, 7], sl.InputError):
        with pytest.raises(error):
            algorithm.run([sample], engine="numba")


def test_a_delegated_call_that_surprises_goes_to_the_python_engine(make, python_updates):
    def update(self, state, x, step):
        state.size += np.abs(np.emath.sqrt(x)).sum() + scipy.linalg.inv(x)[0, 0]

    algorithm = make({"size": sl.Float((), 11, 52)}, update)
    real, turning, singular = [[4, 0], [0, 9]], [[1, -1], [1, 1]], [[0, 0], [0, 0]]
    assert algorithm.run([real, turning, real], engine="numba").estimate["size"] == pytest.approx(5.25 + 4.5 + 5.25)
    assert len(python_updates) == 1  # complex roots are not of the type that the trial gave
    with pytest.raises(np.linalg.LinAlgError):
        algorithm.run([real, singular], engine="numba")


def test_a_function_that_writes_a_file_is_never_tried_out(make, tmp_path):
    path = str(tmp_path / "never.npy")

    def update(self, state, x, step):
        if step.i > 5:
            np.save(path, x)

    with pytest.raises(sl.CompileError, match="np.save"):
        make({"unused": sl.Bits(())}, update).run([[1.0]], engine="numba")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_numbas_departures_from_numpy_are_mended(agree, make):
    def rule(state, x):
        flat = np.outer(x[0], x[1])  # of rank one
        state.fitted = np.linalg.lstsq(flat, x[0])[0]
        state.counts = np.histogram(np.full(3, x[0, 0]), 4)[0] + np.argpartition(np.sign(x[0]), 2)
        state.mixed = np.kron([1, 2], x[0, :2]) + np.isclose(np.sign(x), np.sign(x[1]))
        state.middle = np.isnan(np.median(np.where(x > 1, np.nan, x), axis=1))
        state.rows = np.array([row * row[0] for row in x]).take(np.array([3, -1]), axis=1) + np.delete(x[0], [0, -2])

    agree(rule, CUBES[:, 0])

    def update(self, state, x, step):
        m, far = np.outer(x[:2], x), np.array([3])
        if x[0] == 0:
            state.total = np.linalg.solve(m, x[:2])[0]
        elif x[0] == 1:
            state.total = np.take(m, far, axis=1).sum()
        elif x[0] == 2:
            state.total = np.delete(x, far).sum()
        elif x[0] == 3:
            state.total = math.sqrt(-x[1]) > 0

    algorithm = make({"total": sl.Float((), 11, 52)}, update)
    assert algorithm.run([[4, 1, 1]], engine="numba").engine == "numba"
    for first, error in enumerate((np.linalg.LinAlgError, IndexError, IndexError, ValueError)):
        with pytest.raises(error):
            algorithm.run([[first, 1, 1]], engine="numba")


def _chosen(values, on):
    return values[on]


@pytest.mark.slow
def test_bits_are_never_taken_for_a_mask(make, engine, python_updates):
    def update(self, state, x, step):
        state.on = x > 2
        if x[0] == 0:
            state.total = x[state.on == 1].sum() + np.array([10.0, 100.0])[state.on].sum()
            state.total += x[~state.on.astype(bool)].sum() + x[np.argsort(state.on)][0]
            state.total += np.zeros((3, 2))[:, state.on].sum() + (state.on & ~state.on).sum()
            state.total += ((x > 3) & ~state.on).sum()
        elif x[0] == 1:
            state.total = _chosen(x, (x < 5) & ~state.on).sum()
        elif x[0] == 2:
            np.outer(x, x)[:, state.on] = 0
        elif x[0] == 5:
            state.total = x[state.order].sum()  # zeros that are no bits
        elif x[0] == 4:
            state.total = np.delete(x, np.where(x > 3, True, state.on * state.on)).sum()
        else:
            state.total = np.where(~state.on, x, 0).sum()

    algorithm = make({"on": sl.Bits(3), "order": sl.Int(3, 2), "total": sl.Float((), 11, 52)}, update)
    assert algorithm.run([[0, 3, 4]], engine=engine).estimate["total"] == 7 + 210
    assert len(python_updates) == (engine == "python")
    assert algorithm.run([[5, 3, 4]], engine=engine).estimate["total"] == 15
    for first, message in (1, "state.on == 1"), (2, "state.on == 1"), (3, "state.on == 0"), (4, "== 1"):
        with pytest.raises(sl.InputError, match=message):
            algorithm.run([[first, 3, 4]], engine=engine)


class Parent(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"total": sl.Int((), bits=62)}

    def update(self, state, x, step):
        state.total += 1

    def estimate(self, state, step):
        return state.total


@pytest.mark.slow
def test_super_and_the_mistakes_that_stay_errors(python_updates):
    class Child(Parent):
        sample_dtype = np.int64

        def update(self, state, x, step):
            super().update(state, x, step)
            m = x[1:].reshape(2, 2)
            state.total += m.sum(axis=0)[0] % 2 + (m @ m[0, : x[0]])[0]

    assert Child().run([[2, 1, 2, 4, 4]], engine="numba").estimate == 1 + 1 + 5
    assert not python_updates
    with pytest.raises(ValueError, match="mismatch"):
        Child().run([[1, 1, 2, 3, 4]], engine="numba")
    # This product fits, but its bound does not, so the Python engine settles it.
    small, large = [2, 1, 0, 0, 0], [2, 1, 0, 0, 2**62]
    assert Child().run([small, small, large]).engine == "numba"
    assert Child().run([small, large, large]).engine == "python"
    for overflowing in ([2, 2**32, 0, 0, 0], [2, 1, 2**62, 0, 2**62]):
        with pytest.raises(sl.StateOverflowError):
            Child().run([overflowing], engine="numba")


def _stored_generator(x):
    squares = (a * a for a in x)
    return sum(squares)


def _two_types(x):
    total = 0
    for _ in x:
        total = total + x
    return total[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda x: scipy.stats.sem(x), r"`scipy.stats.sem` has no compiled form; write out its formula"),
        (lambda x: np.rollaxis(x, 0)[0], r"`np.rollaxis` has no compiled form; write it as a loop"),  # it gives a view
        (lambda x: x.max(out=np.zeros(())), r"`x.max` has no compiled form for \(1-d float64 array"),
        (lambda x: np.apply_along_axis(_two_types, 0, x), r"`np.apply_along_axis` has no compiled form"),
        (lambda x: scipy.linalg.inv(np.diag(x), overwrite_a=True)[0, 0], r"with no `overwrite_a`"),
        (lambda x: np.diag(x)[np.diag(x) > 1].sum(), r"np.diag\(x\) > 1.*a mask with several axes.*np.where"),
        (_stored_generator, r"write a list comprehension"),
        (_two_types, r"the variable `total` holds values of different types"),
    ],
)
def test_a_refusal_names_its_cause_and_a_rewrite(make, compute, message):
    def update(self, state, x, step):
        state.value = compute(x)

    with pytest.raises(sl.CompileError, match=message):
        make({"value": sl.Float((), 11, 52)}, update).run([[1.0, 2.0]], engine="numba")


def test_the_users_own_numba_is_unchanged():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda x: expit(x) + np.einsum("i,i", x, x))(np.ones(2))
