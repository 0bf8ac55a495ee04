"""Plain Python compiles, edits are noticed, and what cannot compile still runs."""

import dataclasses
import functools
import math
import os
import statistics
import subprocess
import sys
import textwrap
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numba
import numpy as np
import pytest

import streamlb as sl
from streamlb.model._leaks.reach import fingerprint
from streamlb.model._numba import compiler, jit

ROWS = np.arange(1.0, 13.0).reshape(4, 3)
FIELDS = {"total": sl.Float((), 11, 52)}
WEIGHTS = [1.0, 2.0, 4.0]
OPTIONS = {"shift": 0.5}
SCALE = 2.0
toolbox = types.ModuleType("toolbox")
toolbox.half = lambda value: value / 2


@dataclasses.dataclass(frozen=True)
class Settings:
    gain: float = 3.0


def scaled(value, factor=1.0):
    return SCALE * factor * value


@numba.njit
def precompiled(value):
    return SCALE * value


def outside(algorithm, value):
    return algorithm.rate * value if algorithm.mode == "on" else 0.0


class Base(sl.MemoryBoundedAlgorithm):
    rate: float = 2.0

    def layout(self, shape, n):
        return FIELDS

    def update(self, state, x, step):
        state.total += self.rate * x[0]

    def estimate(self, state, step):
        return state.total


class Everything(Base):
    mode: str = "on"
    cap: float | None = None
    direction: np.ndarray = dataclasses.field(default_factory=lambda: np.array([1, 0, -1]))
    settings: Settings = Settings()
    link: object = abs
    _offset = 0.25

    @property
    def doubled(self):
        return sum([self.rate, self.rate])

    @functools.cached_property
    def table(self):
        return np.arange(3.0) * self.rate

    @staticmethod
    def square(value):
        return value * value

    def term(self, x, j):
        return self.square(x[j]) * WEIGHTS[j] * self.direction[j] + self.table[j]

    def update(self, state, x, step):
        Base.update(self, state, x, step)

        def local(j):
            return self.term(x, j) + self._offset

        state.total += sum([local(j) for j in range(len(x))])
        state.total += scaled(x[1], factor=self.doubled) + toolbox.half(x[2]) + OPTIONS["shift"] + precompiled(x[0])
        state.total += outside(self, x[0]) * self.settings.gain + self.link(-x[1]) + math.floor(step.shape[0] / 2)
        if self.cap is not None:
            state.total = min(state.total, self.cap)


def test_helpers_methods_properties_and_constants_compile():
    a, b, c = ROWS.T
    expected = 2 * a + (a * a - 4 * c * c + 6 + 0.75) + (8 * b + c / 2 + 0.5 + 2 * a) + (6 * a + b + 1)
    for engine in ("numba", "python"):
        assert Everything().run(ROWS, engine=engine).estimate == expected.sum()


@pytest.mark.slow
def test_methods_of_a_helper_object_compile():
    class Clipper:
        def __init__(self, level):
            self.level = level

        def __call__(self, value):
            return min(value, self.level)

    class Wrapped(Base):
        inner: Base
        clip: Clipper

        def update(self, state, x, step):
            self.inner.update(state, x, step)
            state.total += self.rate * self.clip(x[1])

    for rate, level in [(3.0, 6.0), (3.0, 1.0), (5.0, 1.0)]:
        run = Wrapped(inner=Base(rate=rate), clip=Clipper(level)).run(ROWS, engine="numba")
        assert run.estimate == rate * 22 + 2 * np.minimum(ROWS[:, 1], level).sum()


def test_branches_within_a_call_and_python_dtypes_compile():
    class Branching(Base):
        def term(self, a, b):
            return self.rate * a + b

        def update(self, state, x, step):
            state.total += self.term(1 if x[0] > 5 or x[1] < 0 else -1, np.matmul(x, (x > 6).astype(float)))

    assert Branching().run(ROWS, engine="numba").estimate == 2 * (-1 - 1 + 1 + 1) + ROWS[2:].sum()


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="numba cannot read the later bytecode for super()")
def test_super_compiles():
    class Child(Base):
        def update(self, state, x, step):
            super().update(state, x, step)
            state.total += 1

    assert Child().run(ROWS, engine="numba").estimate == 2 * 22 + 4


def test_numbers_and_sizes_need_no_new_compilation():
    Base().run(ROWS)
    before = len(compiler._built)
    assert Base(rate=0.5, passes=2).run(np.ones((10, 7))).estimate == 10
    assert len(compiler._built) == before


@pytest.mark.slow
def test_edited_constants_and_helpers_are_compiled_afresh(make, monkeypatch):
    def update(self, state, x, step):
        state.total += scaled(x[0]) + precompiled(x[0])

    algorithm = make(FIELDS, update)
    assert algorithm.run(ROWS).estimate["total"] == 4 * 22
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert algorithm.run(ROWS).estimate["total"] == 6 * 22
    monkeypatch.setitem(globals(), "scaled", lambda value: -value)
    assert algorithm.run(ROWS).estimate["total"] == 2 * 22


def test_an_array_edited_between_runs_is_seen(make):
    table = np.ones(200_000)

    def update(self, state, x, step):
        state.total += table[step.i] + self.held[0]

    algorithm = make(FIELDS, update, held=np.zeros(1))
    assert algorithm.run(ROWS).estimate["total"] == 4
    table[0], algorithm.held[0] = 11, 100
    assert algorithm.run(ROWS).estimate["total"] == 414


class Uncompilable(Base):
    def update(self, state, x, step):
        state.total += 1
        state.total += float(statistics.median_low(x))


def test_code_that_cannot_compile_warns_once_and_names_the_line():
    with pytest.warns(sl.EngineWarning, match=r"test_compiler.py, line \d+ \(`state.total \+= float") as caught:
        run = Uncompilable(passes=3).run(ROWS)
    assert (len(caught), run.engine, run.estimate) == (1, "python", 3 * (4 + 26))
    assert caught[0].filename == __file__
    with pytest.raises(sl.CompileError, match="median_low"):
        Uncompilable().run(ROWS, engine="numba")


def test_an_error_in_compiled_code_has_the_users_own_traceback(make):
    def update(self, state, x, step):
        if x[0] > 5:
            raise KeyError("too big")

    with pytest.raises(KeyError, match="sample 2") as caught:
        make(FIELDS, update).run(ROWS, engine="numba")
    assert caught.traceback[-1].name == "update"


def test_threads_share_one_compilation_and_no_state(make):
    def update(self, state, x, step):
        state.total += x * step.coins.normal(0)

    algorithm, samples, barrier = make(FIELDS, update), np.arange(50_000.0), threading.Barrier(4)

    def run(seed):
        barrier.wait()
        return algorithm.run(samples, seed=seed).state

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, range(4)))
    assert together == [algorithm.run(samples, seed=seed).state for seed in range(4)]
    assert len(set(together)) == 4


@pytest.mark.slow
def test_a_local_class_survives_pickling():
    class Local(Base):
        passes = 2

    copy = cloudpickle.loads(cloudpickle.dumps(Local(rate=1.0)))
    assert copy.run(ROWS).estimate == 44


SCRIPT = textwrap.dedent("""
    import numba, streamlb as sl
    from streamlb.model._leaks.reach import fingerprint
    def helper(x):
        return {factor} * x

    class Typed(sl.MemoryBoundedAlgorithm):
        def layout(self, shape, n):
            return dict(total=sl.Int((), 16))
        def update(self, state, x, step):
            state.total += helper(x)
        def estimate(self, state, step):
            return state.total

    with numba.core.event.install_recorder("numba:compile") as compilations:
        run = Typed().run([1, 2, 3], engine="numba")

    print(run.estimate, len(compilations.buffer) > 0, fingerprint(Typed()))
""")


@pytest.mark.slow
def test_the_disk_cache_serves_code_without_source_and_is_never_stale(tmp_path):
    def session(factor):
        environment = os.environ | {"STREAMLB_CACHE_DIR": str(tmp_path)}
        script = SCRIPT.format(factor=factor)
        done = subprocess.run([sys.executable, "-"], input=script, env=environment, capture_output=True, text=True)
        assert done.stderr == ""
        return done.stdout.split()

    first, again, edited = session(2), session(2), session(3)
    assert (first[:2], again[:2], edited[:2]) == (["12", "True"], ["12", "False"], ["18", "True"])
    assert first[2] == again[2] != edited[2]


def test_a_damaged_or_unusable_disk_cache_only_costs_time(tmp_path, monkeypatch):
    def hits(cache):
        monkeypatch.setenv("STREAMLB_CACHE_DIR", str(cache))
        twelve = jit.kernel(lambda: 12)
        assert twelve() == 12
        return twelve.stats.cache_hits.total()

    assert [hits(tmp_path), hits(tmp_path)] == [0, 1]
    (stored,) = tmp_path.iterdir()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert [hits(tmp_path), hits(tmp_path), hits(stored / "not a folder")] == [0, 1, 0]


def test_a_fingerprint_follows_code_and_values_but_not_comments(monkeypatch):
    def define(body):
        names = {"sl": sl, "__name__": "cell"}
        exec(f"def helper(x):\n{body}\nfactory = lambda d: [helper(j) for j in range(d)]", names)
        return fingerprint(names["factory"])

    assert define("    return x + 1") == define('\n    """Doc."""\n    return x + 1  # note')
    assert len({define(f"    return x + {n}") for n in ("1", "2", "1.0", "True")}) == 4
    before, problem = fingerprint(Everything()), sl.TensorPCA(d=3, k=2)
    assert before == fingerprint(Everything()) != fingerprint(Everything(rate=2.5))
    monkeypatch.setattr(toolbox, "half", lambda value: value / 3)
    assert fingerprint(Everything()) != before
    unused = fingerprint(problem)
    assert problem.truth.size == 3
    assert fingerprint(problem) == unused != fingerprint(sl.TensorPCA(d=3, k=2, seed=1))


@pytest.mark.parametrize(
    "source",
    [
        "g = np.frompyfunc(lambda x: x + K, 1, 1)",
        "g = functools.singledispatch(lambda x: 0); g.register(int, lambda x: K)",
        "g = collections.defaultdict(lambda: K)",
        "g = scipy.sparse.linalg.LinearOperator((1, 1), matvec=lambda v: K * v)",
        "class P(typing.NamedTuple):\n a: int\n def m(self): return K\ng = P(1)",
        "class D(dict):\n def m(self): return K\ng = D()",
        "g = np.ma.array([1, 2], mask=[K == 1, 0])",
    ],
)
def test_a_fingerprint_sees_code_inside_other_objects(source, monkeypatch):
    def digest(k):
        script = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", script)
        imports = "import collections, functools, typing, numpy as np, scipy.sparse.linalg"
        exec(f"{imports}\n{source.replace('K', str(k))}\ndef f(): return g", vars(script))
        return fingerprint(script.f)

    assert digest(1) == digest(1) != digest(2)


@pytest.mark.slow
def test_a_constant_read_with_getattr_is_never_stale(make, monkeypatch):
    def by_name(self, state, x, step):
        state.total += getattr(toolbox, "rate", 0.0)

    def by_argument(self, state, x, step):
        state.total += (lambda module: getattr(module, "rate", 0.0))([toolbox][0])

    for rate in (1.0, 2.0):
        monkeypatch.setattr(toolbox, "rate", rate, raising=False)
        assert make(FIELDS, by_name).run([0], engine="numba").estimate["total"] == rate
        with pytest.warns(sl.EngineWarning, match="module cannot be passed"):
            assert make(FIELDS, by_argument).run([0]).estimate["total"] == rate
