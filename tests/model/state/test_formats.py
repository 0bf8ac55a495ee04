"""Rounding and bit codes, against outside oracles and exact rational arithmetic."""

from fractions import Fraction

import gfloat
import ml_dtypes
import numba
import numpy as np
import pytest
from bitarray import bitarray
from bitarray.util import ba2int, int2ba
from hypothesis import given
from hypothesis import strategies as st

import streamlb as sl
from streamlb.model._numba import compiler
from streamlb.model.state.layout import Memory


def memory_of(formats, bits=None):
    return Memory(sl.Layout({f"field{at}": declared for at, declared in enumerate(formats)}), bits)


def pack(formats, fields):
    memory = memory_of(formats)
    for home, values in zip(memory.fields.values(), fields, strict=True):
        home[:] = values
    return memory.pack()


def unpack(formats, bits):
    return list(memory_of(formats, bits).fields.values())


def rounded(declared, values, key=0):
    values = np.array(values, float)
    return values, declared.kernel(values, declared.spec, np.uint64(key))


ORACLES = [
    (3, 4, ml_dtypes.float8_e3m4),
    (4, 3, ml_dtypes.float8_e4m3),
    (5, 2, ml_dtypes.float8_e5m2),
    (5, 10, np.float16),
    (8, 7, ml_dtypes.bfloat16),
]


def every_finite(oracle):
    codes = np.arange(256 ** np.dtype(oracle).itemsize, dtype=f"u{np.dtype(oracle).itemsize}")
    with np.errstate(invalid="ignore"):
        values = codes.view(oracle).astype(float)
    return codes[np.isfinite(values)], values[np.isfinite(values)]


@pytest.mark.parametrize(("exponent", "mantissa", "oracle"), ORACLES)
def test_every_float_code_matches_ml_dtypes(exponent, mantissa, oracle):
    codes, values = every_finite(oracle)
    declared = sl.Float(len(codes), exponent, mantissa)
    bits = pack([declared], [values])
    assert bits.tobytes() == codes.astype(codes.dtype.newbyteorder(">")).tobytes()
    assert unpack([declared], bits)[0].tobytes() == values.tobytes()
    assert rounded(declared, values)[0].tobytes() == values.tobytes()


@pytest.mark.parametrize(("exponent", "mantissa", "oracle"), ORACLES)
def test_every_float_midpoint_and_its_neighbours_match_gfloat(exponent, mantissa, oracle):
    grid = np.unique(every_finite(oracle)[1])
    middles = (grid[1:] + grid[:-1]) / 2
    values = np.concatenate([middles, np.nextafter(middles, np.inf), np.nextafter(middles, -np.inf)])
    description = gfloat.FormatInfo(
        "oracle",
        k=1 + exponent + mantissa,
        precision=mantissa + 1,
        bias=2 ** (exponent - 1) - 1,
        has_nz=True,
        domain=gfloat.Domain.Extended,
        num_high_nans=2**mantissa - 1,
        has_subnormals=True,
        is_signed=True,
        is_twos_complement=False,
    )
    ours, fits = rounded(sl.Float(len(values), exponent, mantissa), values)
    assert fits
    assert ours.tobytes() == gfloat.round_ndarray(description, values).tobytes()
    assert ours[: len(middles)].tobytes() == middles.astype(oracle).astype(float).tobytes()


def test_float_overflow_is_judged_after_rounding():
    half = sl.Float(1, 5, 10)
    assert rounded(half, [65519.99]) == ([65504.0], True)
    assert not rounded(half, [65520.0])[1]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_single_and_double_precision(value):
    assert rounded(sl.Float(1, 11, 52), [value]) == ([value], True)
    with np.errstate(over="ignore"):
        single = float(np.float32(value))
    ours, fits = rounded(sl.Float(1, 8, 23), [value])
    assert fits == np.isfinite(single)
    assert not fits or ours[0] == single


@given(st.integers(2, 52), st.floats(1e-30, 1e30), st.floats(-1, 1))
def test_fixed_is_the_nearest_point_of_the_exact_grid(bits, limit, share):
    declared, top = sl.Fixed(1, bits, limit), 2 ** (bits - 1) - 1
    value = share * limit
    ours, fits = rounded(declared, [value])
    code = ba2int(pack([declared], [ours]), signed=True)
    assert fits
    assert abs(Fraction(value) * top / Fraction(limit) - code) <= Fraction(1, 2) + top * Fraction(1, 2**53)
    assert ours[0] == float(code * Fraction(limit) / top)


@given(st.integers(2, 52), st.floats(1e-30, 1e30))
def test_zero_and_both_limits_are_on_the_fixed_grid(bits, limit):
    values, fits = rounded(sl.Fixed(4, bits, limit), [-limit, limit, 0.0, -1e-60])
    assert fits
    assert values.tobytes() == np.array([-limit, limit, 0.0, 0.0]).tobytes()  # no negative zero


def test_fixed_ties_go_to_even_and_overflow_is_judged_after_rounding():
    declared = sl.Fixed(5, bits=4, limit=7.0)
    assert list(rounded(declared, [0.5, 1.5, 2.5, -2.5, 7.49])[0]) == [0, 2, 2, -2, 7]
    assert not rounded(declared, [7.5])[1]


def test_block_float_follows_its_largest_entry():
    declared = sl.BlockFloat(3, bits=4)
    assert declared.total_bits == 3 * 4 + 11
    assert list(rounded(declared, [7.4, 2.5, -0.4])[0]) == [7, 2, 0]
    assert list(rounded(declared, [7.5, 2.5, -3.0])[0]) == [8, 2, -4]
    assert list(rounded(declared, np.array([7.4, 2.5, -0.6]) * 2.0**-900)[0] * 2.0**900) == [7, 2, -1]


ROUNDINGS = st.sampled_from(["nearest", "stochastic"])
REAL_FORMATS = st.one_of(
    st.builds(sl.Fixed, st.just(5), st.integers(2, 52), st.floats(1e-9, 1e9), rounding=ROUNDINGS),
    st.builds(sl.Float, st.just(5), st.integers(2, 11), st.integers(1, 52), rounding=ROUNDINGS),
    st.builds(sl.BlockFloat, st.just(5), st.integers(2, 52), rounding=ROUNDINGS),
)


@st.composite
def filled_fields(draw):
    if draw(st.booleans()):
        declared = sl.Int(3, draw(st.integers(1, 64)), signed=draw(st.booleans()))
        return declared, np.array([*declared.bounds, draw(st.integers(*declared.bounds))], declared.dtype)
    declared = draw(REAL_FORMATS)
    values, fits = rounded(declared, draw(st.lists(st.floats(*declared.bounds), min_size=5, max_size=5)), key=3)
    assert fits
    return declared, values


@given(st.lists(filled_fields(), max_size=6))
def test_packing_and_rounding_again_change_nothing(fields):
    formats, values = [field[0] for field in fields], [field[1] for field in fields]
    bits = pack(formats, values)
    assert len(bits) == sum(declared.total_bits for declared in formats)
    for declared, before, after in zip(formats, values, unpack(formats, bits), strict=True):
        assert declared.kernel(after, declared.spec, np.uint64(99))
        assert after.tobytes() == before.tobytes()
    assert not pack(formats, [np.zeros_like(v) for v in values]).any()


@pytest.mark.parametrize("bits", [1, 31, 32, 33, 53, 63, 64])
@pytest.mark.parametrize("signed", [False, True])
def test_integers_are_twos_complement_with_the_top_bit_first(bits, signed):
    declared = sl.Int(3, bits, signed=signed)
    values = [*declared.bounds, declared.bounds[1] // 3]
    expected = sum((int2ba(v, bits, signed=signed) for v in values), bitarray())
    assert pack([declared], [np.array(values, declared.dtype)]) == expected


@pytest.mark.parametrize(
    ("declared", "below", "above"),
    [
        (sl.Fixed(1, 4, 7.0, rounding="stochastic"), 2.0, 3.0),
        (sl.Float(1, 4, 2, rounding="stochastic"), -2.5, -2.0),
        (sl.BlockFloat(1, 4, rounding="stochastic"), 2.0, 2.5),
        (sl.Fixed(1, 32, 2.0**31 - 1, rounding="stochastic"), 2.0**31 - 2, 2.0**31 - 1),
        (sl.Fixed(1, 52, 2.0**51 - 1, rounding="stochastic"), -3.0, -2.0),
    ],
)
@pytest.mark.parametrize("share", [0.01, 0.3, 0.8])
def test_stochastic_rounding_is_unbiased_and_independent(declared, below, above, share):
    n = 200_000
    values, _ = rounded(declared, np.full(n, below + share * (above - below)), key=0x9E3779B97F4A7C15)
    up = values == above
    assert np.all(up | (values == below))
    assert abs(up.mean() - share) < 4 * np.sqrt(share * (1 - share) / n)
    assert abs(np.corrcoef(up[1:], up[:-1])[0, 1]) < 4 / np.sqrt(n)


def extreme_keys():
    """Keys that give the first entry the least coin and the largest, found bit by bit."""
    for wanted, fraction in (2**31, 0), (2**31 - 2, 2**32 - 1):
        seed = 0
        for bit in range(1, 32):
            seed |= (seed * (seed ^ 0x6A5D39EB) ^ wanted) & 1 << bit
        yield seed << 32 | fraction


def test_the_extreme_coins_move_a_value_that_is_barely_off_the_grid():
    declared, (down, up) = sl.Fixed(1, 8, 127.0, rounding="stochastic"), extreme_keys()
    assert [rounded(declared, [1 - 1e-8], down)[0], rounded(declared, [1 + 1e-8], up)[0]] == [0, 2]


@given(REAL_FORMATS, st.floats(-1, 1))
def test_no_coin_moves_a_value_that_is_on_the_grid(declared, share):
    for value in (share * declared.bounds[1], *declared.bounds):
        on_grid, _ = rounded(declared, [value], key=3)
        assert all(rounded(declared, on_grid, key) == (on_grid, True) for key in extreme_keys())


@pytest.mark.slow
@pytest.mark.usefixtures("tolerate_losses")
def test_rounding_is_uncorrelated_across_entries_fields_and_samples(make):
    def update(self, state, x, step):
        ups = np.concatenate((state.a, state.b, state.earlier)) - 0.3
        if step.i > 1:
            state.sums += ups
            state.products += np.outer(ups, ups)
        state.earlier = state.a.copy()
        state.a = 0.3
        for j in range(state.b.size):
            state.b[j] = 0.3

    def algorithm(bits):
        coarse = sl.Fixed(17, bits, 2.0 ** (bits - 1) - 1, rounding="stochastic")
        exact = {"earlier": 17, "sums": 51, "products": (51, 51)}
        return make({"a": coarse, "b": coarse} | {name: sl.Float(exact[name], 11, 52) for name in exact}, update)

    for bits in (8, 50):
        n = 40_000
        found = algorithm(bits).run(np.zeros(n + 2), engine="numba").estimate
        assert np.abs(found["sums"]).max() < 4.5 * np.sqrt(0.21 * n)
        assert np.abs(found["products"] / (0.21 * n) - np.eye(51)).max() < 5 / np.sqrt(n)
        compiled, plain = (algorithm(bits).run(np.zeros(600), engine=engine) for engine in ("numba", "python"))
        assert compiled.state == plain.state


class Widths(sl.MemoryBoundedAlgorithm):
    bits: int
    size: int = 2

    def layout(self, shape, n):
        bits, size = self.bits, self.size
        return {
            "fixed": sl.Fixed(size, bits, 2 ** (bits - 1) - 1, rounding="stochastic"),
            "floats": sl.Float((size, size), min(bits, 11), bits, overflow="saturate"),
            "block": sl.BlockFloat(size, bits),
            "whole": sl.Int(size, bits, signed=bits % 2 == 0),
            "flags": sl.Bits(size),
            "count": sl.Int((), bits + 12),
        }

    def update(self, state, x, step):
        state.fixed += x[: state.fixed.size]
        state.floats += np.outer(state.fixed, state.fixed)
        state.block = state.block + 1
        state.whole += 1
        state.flags ^= 1
        state.count += 1 + int(state.fixed @ state.block)

    def estimate(self, state, step):
        return state.count


def test_widths_and_limits_need_no_new_compilation():
    Widths(bits=8).run(np.ones((3, 5)), engine="numba")
    known = len(compiler._built)
    with numba.core.event.install_recorder("numba:compile") as compilations:
        counts = [Widths(bits=bits).run(np.ones((3, 5)), engine="numba").estimate for bits in (6, 7, 32, 33, 52)]
    assert counts == [3 + 2 * (1 + 4 + 9)] * 5
    assert len(compiler._built) == known
    assert not compilations.buffer


def test_a_field_with_no_entries_costs_no_bits(engine):
    run = Widths(bits=8, size=0).run(np.ones((3, 5)), engine=engine)
    assert (run.estimate, run.engine, run.state) == (3, engine, int2ba(3, 20))
    assert Widths(bits=8, size=0).describe(5, 3).unpack(run.state).floats.shape == (0, 0)


@pytest.mark.parametrize(
    ("declared", "bits"),
    [(sl.Fixed((), 3, 1.0), "100"), (sl.Float((), 2, 1), "0110"), (sl.BlockFloat((), 2), "1" * 11 + "01")],
)
def test_codes_that_stand_for_no_value_are_refused(declared, bits):
    with pytest.raises(sl.InputError, match="never writes"):
        unpack([declared], bitarray(bits))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sl.Fixed(3, 53, 1.0), "bits=53.*2 to 52"),
        (lambda: sl.Fixed(3, 8, 0.0), "limit=0.0"),
        (lambda: sl.Fixed(2.5, 8, 1.0), "shape=2.5"),
        (lambda: sl.Bits((2, -1)), "shape=-1.*at least 0"),
        (lambda: sl.Float(3, 12, 3), "exponent=12"),
        (lambda: sl.Int(3, 65), "bits=65"),
        (lambda: sl.BlockFloat(3, 8, rounding="up"), "'nearest', 'stochastic'"),
        (lambda: sl.Bits(3, overflow="wrap"), "'error', 'saturate'"),
        (lambda: sl.Layout({"_u": sl.Bits(3)}), "cannot name a field"),
        (lambda: sl.Layout({"u": np.zeros(3)}), "use Fixed"),
    ],
)
def test_bad_declarations(build, message):
    with pytest.raises(sl.InputError, match=message):
        build()
