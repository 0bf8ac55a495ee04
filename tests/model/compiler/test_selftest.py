"""A numba that ignores one of our extensions is noticed, and what it compiled is neither run nor kept."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core import cgutils, lowering, typed_passes

import streamlb as sl
from streamlb.model._leaks.reach import Reach
from streamlb.model._numba import compiler, inference, jit, kinds, scalars, selftest, translate
from streamlb.model._numba import lowering as checked


def scaled(v, n):
    return v[None, :][n * n][0] / 3.0


def doubled(v, n):
    return (v + v)[n]


def compile_alone(function):
    """Translate a function and compile it, as one that `update` calls would be."""
    translator = translate.Translator(translate.Subject(object(), [], Reach(), sl.Layout({})), "selftest", set())
    with compiler.compiling():
        translator.translate(function).compile((numba.typeof(np.zeros(1, np.int64)), numba.int64))
    translator.verify()


def ignore(*args, **kwargs):
    return False


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "named"),
    [
        (translate._Translate, "run_pass", ignore, "translation"),
        (translate, "NopythonTypeInference", None, "large constants"),
        (translate, "NativeLowering", None, "notes of writes"),
        (checked.CheckedLowering, "lowering_class", lowering.Lower, "exact integers"),
        (checked.CheckedLower, "lower_inst", lowering.Lower.lower_inst, "overflow in arrays.*notes of writes"),
        (scalars.ScalarLower, "lower_expr", lowering.Lower.lower_expr, "exact integers"),
        (inference.ExactTyping, "resolve_function_type", property(lambda self: self.numbas_own), "types of integers"),
        (inference.ExactTyping, "since_renamed", ignore, "types of integers"),
        (cgutils, "do_boundscheck", ignore, "checks on indices"),
        (checked.FuseArrays, "run_pass", typed_passes.NopythonRewrites.run_pass, "overflow in arrays"),
        (kinds, "KNOWN_EXPRESSIONS", kinds.KNOWN_EXPRESSIONS - {"binop"}, "intermediate form"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_extension_is_named(owner, name, replacement, named, monkeypatch):
    monkeypatch.setattr(owner, name, replacement, raising=False)
    with pytest.raises(selftest.Unsupported, match=named):
        compile_alone(doubled if owner is checked.FuseArrays else scaled)


def test_with_nothing_broken_the_same_functions_pass():
    compile_alone(scaled)
    compile_alone(doubled)


@pytest.fixture
def squares(make, monkeypatch):
    """An algorithm that is wrong if integers wrap, and for which no compiled code is at hand."""
    monkeypatch.setattr(compiler, "_built", {})

    def update(self, state, x, step):
        state.total[0] += 1 if x * x > 0 else 0

    return make({"total": sl.Int(1, 64)}, update, sample_dtype=np.int64)


def test_the_run_falls_back_and_nothing_is_saved(squares, monkeypatch):
    saved = []
    monkeypatch.setattr(jit, "write_whole", lambda path, digest, contents: saved.append(contents))
    monkeypatch.setattr(scalars.ScalarLower, "lower_expr", lowering.Lower.lower_expr)
    with pytest.warns(sl.EngineWarning, match=r"does not work with streamlb's .*exact integers.*install numba"):
        run = squares.run([2**40])
    assert (run.engine, run.estimate["total"][0]) == ("python", 1)
    assert not any(b"absorb" in contents for contents in saved)


LATER_NUMBA = """
import builtins, warnings

def without_private_names(name, names=None, *rest, plain=builtins.__import__, **options):
    is_ours = (names or {}).get("__name__", "").startswith(("streamlb", "protocols"))
    if is_ours and name.startswith("numba.") and name not in ("numba.extending", "numba.types"):
        raise ImportError(f"{name} has gone")
    return plain(name, names, *rest, **options)

builtins.__import__ = without_private_names
import numba.core.ccallback  # numba itself reads the next name here
del numba.core.caching.NullCache
import streamlb as sl
[getattr(sl, name) for name in sl.__all__]
with warnings.catch_warnings(record=True) as caught:
    run = sl.StoredCovariance().run([[1.0, 0.0], [-1.0, 0.1], [3.0, 0.0]])
print(run.estimate.argmax(), run.engine, *(f"{w.category.__name__}: {w.message}" for w in caught))
"""


@pytest.mark.slow
def test_the_python_engine_needs_no_private_name():
    done = subprocess.run([sys.executable, "-c", LATER_NUMBA], capture_output=True, text=True)
    assert done.stdout.startswith("0 python EngineWarning"), done.stderr[-1000:]
    assert "does not work with streamlb's compiler" in done.stdout


def test_a_disk_cache_that_numba_ignores_only_costs_time(monkeypatch):
    monkeypatch.setattr(jit.DiskCache, "load_overload", lambda *_: None)
    monkeypatch.setattr(jit.DiskCache, "save_overload", lambda *_: None)
    subject = translate.Subject(object(), [], Reach(), sl.Layout({}), hooks=())
    code = compiler.compile_loop(subject, lambda design: lambda n: n + design, 1, (0,))
    assert code.call(2) == 3


def test_numbas_settings_remove_no_checks(monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    with pytest.raises(IndexError), compiler.compiling():
        numba.njit(boundscheck=True)(lambda row: row[1])(np.zeros(2)[:1])
