"""Only the terms of a reduction are reordered or fused. All other arithmetic gives Python's bits."""

import os
import re
from fractions import Fraction

import numpy as np
import pytest

import streamlb as sl
from streamlb.model._numba import compiler, jit

D = 64
SAMPLES = np.random.default_rng(0).normal(size=(20, D)) * 10.0 ** np.random.default_rng(1).integers(-8, 8, (20, D))


def doubles(**shapes):
    return {name: sl.Float(shape, 11, 52) for name, shape in shapes.items()}


@pytest.mark.slow
def test_all_other_arithmetic_is_done_as_written(make, python_updates):
    def update(self, state, x, step):
        total = error = time = coarse = 0.0
        for j in range(D):
            term = x[j] - error
            following = total + term
            error = following - total
            error -= term
            total = following
        for j in range(D):
            time += 0.1
            state.times[j] = time
            state.clock += 0.1
            state.ticks[j] = state.clock
        for j in range(D):
            coarse = (coarse + x[j] * 1e9) - x[j] * 1e9 + 0.1
        for j in range(D):
            state.entries[j] += x[j] * 0.1
        state.arrays += x * 10 - 3 + x / 7 / 3
        state.sums[0], state.sums[1], state.sums[2] = total, error, coarse
        state.sums[3] += x[0] * x[1]

    algorithm = make(doubles(times=D, ticks=D, clock=(), entries=D, arrays=D, sums=4), update)
    found = algorithm.run(SAMPLES, engine="numba")
    assert found.engine == "numba"
    assert len(python_updates) < len(SAMPLES) / 2
    assert found.state == algorithm.run(SAMPLES, engine="python").state


@pytest.mark.slow
def test_a_power_whose_exponent_varies_is_rounded_once(make):
    def update(self, state, x, step):
        for k in range(D):
            state.powers[k] = x[0] ** (k % 8 - 2)

    found = make(doubles(powers=D), update).run(SAMPLES, engine="numba").estimate["powers"]
    assert found.tolist() == [float(Fraction(SAMPLES[-1, 0]) ** (k % 8 - 2)) for k in range(D)]


def test_reductions_are_vectorised_and_small_powers_round_once(make, monkeypatch):
    def update(self, state, x, step):
        total = 0.0
        for j in range(x.size):
            total -= x[j] * 3
        for j in range(x.size):
            state.total += x[j] * x[j]
        state.total += total + x @ x
        state.cubes, state.higher = x**3, x**13

    monkeypatch.setattr(compiler, "_built", built := {})
    monkeypatch.setattr(compiler, "DiskCache", lambda loop, *_: jit.DiskCache(loop, lambda: os.urandom(8).hex()))
    found = make(doubles(total=(), cubes=D, higher=D), update).run(SAMPLES, engine="numba").estimate
    np.testing.assert_allclose(found["total"], 2 * (SAMPLES**2).sum() - 3 * SAMPLES.sum(), rtol=1e-12)
    for name, power in ("cubes", 3), ("higher", 13):
        assert found[name].tolist() == [float(Fraction(entry) ** power) for entry in SAMPLES[-1]]
    (code,) = built.values()
    (text,) = code.owners[0].inspect_llvm().values()
    loops = [block for block in text.split("\n\n") if block.startswith("vector.body")]
    assert sum(bool(re.search(r"= f(add|sub) reassoc contract <", loop)) for loop in loops) >= 3
