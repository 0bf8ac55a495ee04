"""A digest changes with all that code depends on, and with nothing else. What cannot be known matches nothing."""

import collections
import importlib
import os
import pickle
import runpy
import subprocess
import sys
import sysconfig
import tracemalloc
import types
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr

import protocols
import streamlb as sl
from streamlb.model._leaks import datasets, libraries
from streamlb.model._leaks.origins import Origin, origin_of_file
from streamlb.model._leaks.reach import Reach, fingerprint
from streamlb.model._numba import jit

IMPORTS = """
import collections, dataclasses, enum, functools, io, operator, os, pathlib, queue, sqlite3, sys, threading, types
import h5py, numba, numpy as np, pandas as pd, scipy.stats, zarr, streamlb as sl
"""


@pytest.fixture
def reach(monkeypatch, tmp_path):
    """The reach of `root`, which some text defines as a newly started script would."""
    monkeypatch.chdir(tmp_path)

    def reach(text):
        script = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", script)
        exec(IMPORTS + text, vars(script))
        return Reach(script.root)

    return reach


H5 = "file = h5py.File.in_memory(); "
SETTINGS = "m = types.ModuleType('settings'); m.gain_a = K; "
VARIETIES = [
    H5 + "file['x'] = [K]; root = file['x']",
    H5 + "file['a/x'] = ['text', str(K)]; root = file",
    H5 + "file['x'] = 0; file['x'].attrs['scale'] = K; root = file['x']",
    "root = zarr.open_array('z', mode='w', shape=(3,), dtype='f8'); root[1] = K",
    "root = zarr.open_group('z', mode='w'); root['x'] = np.array([K])",
    "np.savez('d.npz', x=[K]); root = np.load(io.BytesIO(pathlib.Path('d.npz').read_bytes()))",
    "np.save('d.npy', [K]); root = np.load('d.npy', mmap_mode='r')",
    "root = pd.DataFrame({'a': [1.5, K], 'b': ['u', 'v']})",
    "root = pd.DataFrame({'a': [1.5, 2], 'b': pd.Series(['u', str(K)], dtype=object)})",
    "np.savetxt('d.txt', [K]); root = lambda reader: reader('d.txt')",
    "np.savetxt('d.txt', [K]); root = {'source': pathlib.Path('d.txt')}",
    "root = scipy.stats.t(K)",
    "root = numba.typed.List([K])",
    "root = queue.Queue(); root.put(K)",
    "root = threading.local(); root.gain = K",
    "root = io.BytesIO(bytes([K]))",
    "root = np.arange(6.0).reshape(2, 3)[:, ::K]",
    "root = 10**5000 + K",
    "root = [0.0] * 5000 + [K]",
    "class Gain(float): pass\nroot = Gain(K)",
    "class Mode(enum.Enum): A = K\nroot = Mode.A",
    SETTINGS + "root = lambda which: getattr(m, 'gain_' + which)",
    SETTINGS + "root = lambda which: vars(m)[which]",
    SETTINGS + "root = lambda which: operator.attrgetter(which)(m)",
    "m = types.ModuleType('lazy'); m.__getattr__ = lambda name: K; root = lambda: m.gain",
    "GAIN = K\ndef root():\n class Local: gain = GAIN\n return Local",
    "@dataclasses.dataclass\nclass C: a: list = dataclasses.field(default_factory=lambda: [K])\nroot = lambda: C()",
    "@dataclasses.dataclass\nclass C:\n def __init__(self): self.a = K\nroot = lambda: C()",
    "class Scaled:\n def __init__(self, f): functools.update_wrapper(self, f); self.gain = K\n"
    " def __call__(self): return self.gain\nroot = Scaled(lambda: 0)",
    "root = np.errstate(divide=['warn', 'raise'][K - 1])(lambda: 0)",
    "root = numba.njit(fastmath=K == 1)(lambda: 0)",
    "@numba.experimental.jitclass([])\nclass root:\n def __init__(self): pass\n def gain(self): return K",
]


@pytest.mark.parametrize("text", VARIETIES)
def test_a_digest_follows_contents(reach, text):
    first, again, other = (reach(text.replace("K", k)) for k in "112")
    assert first.unknown == []
    assert first.digest == again.digest != other.digest


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("root = sqlite3.connect(':memory:'); root.close()", "a Connection, cannot be read"),
        ("root = (j for j in range(3))", "a generator, cannot be read"),
        ("root = lambda: np.load('d.npy')", "uses numpy.load"),
        ("from pandas import read_csv\nroot = lambda: read_csv('d.csv')", "uses pandas.read_csv"),
        ("def root():\n import numpy\n return numpy.loadtxt('d')", "root uses numpy.loadtxt"),
        ("root = lambda: h5py.File('d.h5')", "uses h5py.File"),
        ("root = lambda: open('d').read()", "uses open"),
        ("root = lambda path: path.read_text()", "uses read_text"),
        ("root = lambda: os.environ['GAIN']", "uses os.environ"),
        ("root = lambda name: globals()[name]", "uses globals"),
        ("import scipy.io\nroot = lambda: scipy.io.hb_read('d')", "uses scipy.hb_read"),
        ("root = lambda: pd.ExcelFile('d')", "uses pandas.ExcelFile"),
        ("import json\nroot = lambda file: json.load(file)", "uses json.load"),
        ("root = lambda folder: list(folder.iterdir())", "uses iterdir"),
        ("np.save('d.npy', 0); root = collections.UserList(['d.npy'])", "may read d.npy"),
        (
            "class P(sl.TensorPCA):\n def plant(self, rng): return np.load('t')\nroot = P(d=2, k=2)",
            "P.plant uses numpy.load",
        ),
    ],
)
def test_what_cannot_be_known_matches_nothing(reach, text, reason):
    first, again = reach(text), reach(text)
    assert reason in " ".join(first.unknown)
    assert first.digest != again.digest


NOTEBOOK = """
class Table:
    gain: float
    def __init__(self): self.rows = [1.0] if self else np.load('rows.npy')
class Mine(sl.TensorPCA):
    table: Table = Table()
    law: object = scipy.stats.norm()
    def jiggle(self): return np.random.normal(), noise()
    def local(self):
        class Local: a: int
    @classmethod
    def from_file(cls, path): return cls(d=len(np.load(path)))
from numpy.random import normal as noise
root = Mine(d=3, k=2)
"""


def test_comments_and_uncalled_methods_prevent_no_reuse(reach):
    first = reach(NOTEBOOK)
    np.random.normal()
    assert first.unknown == []
    assert first.digest == reach("# A comment\n" + NOTEBOOK).digest


def test_a_cache_counts_only_if_it_is_out_of_date(reach):
    text = "GAIN = 1\n@functools.cache\ndef root(n): return np.full(n, GAIN) + (n > 1 and root(1))\n"
    assert reach(text).digest == reach(text + "root(2)").digest
    for edit in ("root(2); GAIN = 2", "root(2)[0] = 7"):
        assert "root.cache_clear()" in reach(text + edit).unknown[0]
    written_later = "root(2); sl.model._leaks.reach.Reach(root); root(2)[0] = 7"
    assert "root.cache_clear()" in reach(text + written_later).unknown[0]


@pytest.mark.parametrize(
    "definition",
    [
        "@numba.njit\ndef root(x): return GAIN * x",
        "@numba.vectorize\ndef root(x): return GAIN * x",
        "root = (lambda GAIN: numba.njit(lambda x: GAIN * x))(2)",
    ],
    ids=["njit", "vectorize", "closure"],
)
def test_machine_code_that_has_frozen_a_variable_matches_nothing(reach, definition):
    assert "with whatever 'GAIN' was" in reach(f"GAIN = 2\n{definition}\nroot(1.0)").unknown[0]


def test_machine_code_that_reads_only_its_arguments_is_known(reach):
    text = "@numba.njit\ndef root(x): return np.sqrt(abs(x)) if x < 2 else root(x - 1)\n"
    assert reach(text).digest == reach(text + "root(1.0)").digest


def test_numbas_own_cache_is_not_trusted(tmp_path):
    (tmp_path / "helper.py").write_text("import numba\n@numba.njit(cache=True)\ndef helper(x): return GAIN * x")
    helper = runpy.run_path(str(tmp_path / "helper.py"), {"GAIN": 2}, "__main__")["helper"]
    assert "pass that to it as an argument" in Reach(helper).unknown[0]


def test_a_set_inside_a_librarys_object_has_one_order():
    assert list({0, 8}) != list({8, 0})
    assert fingerprint(collections.UserList([{0, 8}])) == fingerprint(collections.UserList([{8, 0}]))


def test_our_own_classes_are_known():
    kinds = [getattr(package, name) for package in (sl, protocols, protocols.native) for name in package.__all__]
    subjects = [kind for kind in kinds if isinstance(kind, type) and hasattr(kind, "__dataclass_fields__")]
    assert len(subjects) > 20
    assert Reach(*subjects).unknown == []


LAB = """
_GAIN, SHIFT, TABLE = 1.0, 0.0, {"a": 1}
def helper(x): return _GAIN * x + TABLE["a"] + SHIFT
def scaler(gain): return lambda x: gain * x
"""


@pytest.fixture(params=["small", "large"])
def lab(request, tmp_path, monkeypatch):
    """An installed package, which is imported afresh as a new process would import it."""
    folder = tmp_path / "site-packages" / "lab"
    folder.mkdir(parents=True)
    for number in range(60 if request.param == "large" else 0):
        (folder / f"part{number}.py").touch()
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def install(text=LAB):
        (folder / "__init__.py").write_text(text)
        libraries._first_reading.cache_clear()
        sys.modules.pop("lab", None)
        return importlib.import_module("lab")

    yield install
    del sys.modules["lab"]


def test_an_installed_package_counts(lab):
    def digest(module, gain=2):
        scale = module.scaler(gain)
        return fingerprint(lambda x: scale(module.helper(x)))

    first = digest(lab())
    assert digest(lab()) == first != digest(lab(), gain=3)
    for old, new in [("1.0", "5.0"), ("* x +", "* x -"), ('"a": 1', '"a": 2')]:
        assert digest(lab(LAB.replace(old, new))) != first
    for setting in ("SHIFT = 1.0", "_GAIN = 2.0", "TABLE['a'] = 2"):
        exec(setting, vars(changed := lab()))
        assert digest(changed) != first
    Path(changed.__file__).write_text("")
    assert "restart Python" in Reach(changed).unknown[0]


def test_a_library_folder_is_told_by_whole_parts():
    assert origin_of_file(os.path.join("any", "site-packages", "lab.py")) is Origin.INSTALLED
    assert origin_of_file(os.path.join("my-site-packages-notes", "lab.py")) is Origin.USER
    assert origin_of_file(os.path.join(sysconfig.get_path("stdlib") + "-work", "lab.py")) is Origin.USER


def test_large_data_is_read_in_little_memory(tmp_path):
    rows = np.zeros((2, 2**22))
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["x"] = rows
        tracemalloc.start()
        before = fingerprint(rows.T, file["x"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        file["x"][1, -1] = 1
        assert fingerprint(rows.T, file["x"]) != before
    assert peak < rows.nbytes / 4


def test_a_very_large_data_set_is_known_by_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "_LARGEST_READ", 0)
    monkeypatch.setattr(datasets, "array_digest", None)

    def write(value):
        with h5py.File(tmp_path / "d.h5", "w") as file:
            file["x"], file["y"] = [value], [0]
        os.utime(tmp_path / "d.h5", (value, value))
        zarr.save_array(tmp_path / "z", np.array([value] * value), overwrite=True)

    def digests():
        with h5py.File(tmp_path / "d.h5") as file:
            return {fingerprint(data) for data in (file["x"], file["y"], zarr.open_array(tmp_path / "z"))}

    write(1)
    first = digests()
    assert len(first) == 3
    assert digests() == first
    write(2)
    assert not digests() & first


def test_an_attribute_with_a_computed_name_is_never_stale(make):
    def update(self, state, x, step):
        state.a += getattr(self, self.which)()

    def run(gain):
        members = {"which": "fast", "fast": lambda self: gain}
        return make({"a": sl.Int((), 8)}, update, **members).run([0], engine="numba").estimate["a"]

    assert [run(1), run(2)] == [1, 2]


def test_a_failed_cache_write_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMLB_CACHE_DIR", str(tmp_path))
    assert jit.kernel(lambda: 1)() == 1
    kept = set(tmp_path.iterdir())
    assert kept - set(tmp_path.glob("*.kernel")) == set()

    def fail(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr(Path, "replace", fail)
    assert jit.kernel(lambda: 2)() == 2
    assert set(tmp_path.iterdir()) == kept


def test_numbas_settings_do_not_linger(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMLB_CACHE_DIR", str(tmp_path))
    for vectorise in (1, 0, 1):
        monkeypatch.setattr(jit.numba.config, "LOOP_VECTORIZE", vectorise)
        assert jit.kernel(lambda: 1)() == 1
    assert len(list(tmp_path.iterdir())) == 2


ELSEWHERE = """
import pickle, sys, numpy as np, pandas as pd, scipy.stats, sklearn.preprocessing, streamlb as sl
from streamlb.model._leaks.reach import fingerprint
class Mine(sl.TensorPCA):
    frame: object = (pd.DataFrame({"a": [1.0], "b": ["u"]}), {"x", "y", "z"})
    law: object = scipy.stats.t(3)
    fitted: object = sklearn.preprocessing.StandardScaler().fit([[0.0], [1.0]])
    def draw(self, rng, n):
        return sklearn.preprocessing.scale(self.law.rvs(n, random_state=rng))
run = sl.PowerPCA(passes=200).run(sl.TensorPCA(d=3, k=2).stream(9)[:].reshape(-1, 3), engine="python")
answer = fingerprint(Mine(d=3, k=2), sl.PartialTrace()), run.state.to01()
"""


@pytest.mark.slow
def test_another_process_agrees_even_with_jit_disabled(monkeypatch):
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    exec(ELSEWHERE, vars(script))
    command = [sys.executable, "-c", ELSEWHERE + "pickle.dump(answer, sys.stdout.buffer)"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, stdout=subprocess.PIPE, check=True)
    assert pickle.loads(done.stdout) == script.answer
