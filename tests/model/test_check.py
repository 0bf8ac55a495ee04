"""What `sl.check` counts as the same estimate."""

import pytest

import streamlb as sl
from streamlb.model import same


def test_an_estimate_may_be_a_function():
    class Tally(sl.MemoryBoundedAlgorithm):
        def layout(self, shape, n):
            return {"counts": sl.Int(2, 4)}

        def update(self, state, x, step):
            state.counts[int(x > 0)] += 1

        def estimate(self, state, step):
            return lambda key: (state.counts[key], step.N, self.passes)

    report = sl.check(Tally(), [1, -2, 3], engine="python")
    assert not same(report.run.estimate, Tally().run([1, 2, 3], engine="python").estimate)


def test_an_engine_that_cannot_be_checked_is_not_blamed_on_the_algorithm():
    stream = sl.TensorPCA(d=3, k=4).stream(100, matrix_free=True)
    with pytest.raises(sl.InputError, match="engine='summed' is not allowed"):
        sl.check(sl.PartialTrace(), stream, engine="summed", strict=False)
