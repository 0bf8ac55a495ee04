"""Checkpoints that release 0.2.0 wrote still resume, for built-in estimators and for users' own classes."""

import sys
import types
from pathlib import Path

import numpy as np
import pytest

import streamlb as sl

FOLDER = Path(__file__).parent / "released"
ROWS = np.random.default_rng(0).normal(1, [3, 1, 1], size=(60, 3))

# Each file is named for one of these, and was saved under Python 3.11 after 25 of the rows, with n=60.
SCRIPT = """
import functools, math
import numba, numpy as np, streamlb as sl
from streamlb import BlockFloat

WEIGHTS, TOTAL = np.array([1.0, 2.0, 3.0]), sl.Fixed(3, 40, 1e4)

@functools.cache
def gain(i):
    return 1 / math.sqrt(i + 1)

@numba.njit
def weighted(x):
    return WEIGHTS * x

class Plain(sl.BlockFloatAlgorithm):
    rate: float = 0.5
    def layout(self, shape, n):
        return {"u": self.numbers(shape, n), "count": sl.Int((), 8)}
    def start_pass(self, state, step):
        state.u = step.coins.normals(3)
    def update(self, state, x, step):
        u = state.u + self.rate * (x @ state.u) * x
        state.u = u / np.sqrt(u @ u)
        state.count += 1
    def estimate(self, state, step):
        return state.u

class WithHelpers(sl.MemoryBoundedAlgorithm):
    last: sl.Format = BlockFloat(3, 30)
    def layout(self, shape, n):
        return {"total": TOTAL, "last": self.last}
    def update(self, state, x, step):
        state.total += gain(step.i) * weighted(x)
        state.last = x
    def estimate(self, state, step):
        return np.linalg.norm(state.total)

class Derived(sl.Oja):
    def estimate(self, state, step):
        return np.abs(super().estimate(state, step))

Oja = sl.Oja
"""


@pytest.fixture
def script(monkeypatch):
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    exec(SCRIPT, vars(module))
    return module


@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
@pytest.mark.parametrize("name", ["Plain", "WithHelpers", "Derived", "Oja"])
def test_a_checkpoint_of_the_release_ends_as_an_unbroken_run(script, name):
    algorithm = getattr(script, name)()
    unbroken = algorithm.run(ROWS, engine="python", assume=True)
    live = algorithm.resume(FOLDER / f"{name}.checkpoint", engine="python", trust_code=sys.version_info >= (3, 12))
    live.feed(ROWS[25:])
    assert live.finish(assume=True).estimate == pytest.approx(unbroken.estimate, abs=1e-4)


def test_one_that_was_saved_in_a_later_pass():
    """It was saved after 30 rows of the second of eight passes."""
    algorithm = sl.PowerPCA(passes=8)
    live = algorithm.resume(FOLDER / "PowerPCA.checkpoint")
    live.feed(np.tile(ROWS, (8, 1))[90:])
    assert live.finish().estimate == pytest.approx(algorithm.run(ROWS).estimate, abs=1e-4)


def test_one_that_leaves_no_samples_to_check_says_so():
    """It was saved after all the rows."""
    with pytest.warns(sl.StreamlbWarning) as caught:
        sl.Oja().resume(FOLDER / "Oja-ended.checkpoint").finish()
    assert "requirements were not checked" in str(caught[0].message)
