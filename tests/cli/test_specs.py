"""Objects written on the command line."""

import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import protocols
import streamlb as sl
from streamlb.cli.specs import Spec, parse_value
from streamlb.model._leaks.reach import fingerprint
from streamlb.model._leaks.shipping import Parcel

MINE = """
from __future__ import annotations
import streamlb as sl
from {helper} import SCALE

class Mean(sl.MemoryBoundedAlgorithm):
    rate: float = 1.0
    bits: int = 32
    def layout(self, shape, n):
        return {{"total": sl.Fixed(shape, bits=self.bits, limit=1000.0)}}
    def update(self, state, x, step):
        state.total += SCALE * x
    def estimate(self, state, step):
        return state.total / step.N

class Unfinished(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {{}}
"""


@pytest.fixture
def mine(tmp_path):
    helper = f"helper_{tmp_path.name}"
    folder = tmp_path / "my work (old)"
    folder.mkdir()
    (folder / f"{helper}.py").write_text("SCALE = 2.0")
    (folder / "random.py").write_text(MINE.format(helper=helper))  # the name of a standard module
    return folder / "random.py"


@pytest.mark.slow
@given(st.one_of(st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.booleans(), st.none(), st.text()))
def test_a_literal_reads_back_as_itself(value):
    read = parse_value(repr(value))
    assert (read, type(read)) == (value, type(value))


def test_variables_fill_parameters_and_enter_arithmetic():
    spec = Spec.parse("PartialTrace(passes=ceil(2 * log2(d)), symmetrize=true)", "algorithm")
    assert spec.build(d=20, bits=9, passes=1) == sl.PartialTrace(passes=9, bits=9, symmetrize=True)
    assert [spec.uses(name) for name in ("d", "bits", "passes", "snr")] == [True, True, False, False]


def test_objects_nest():
    built = Spec.parse("StateRelay(machines=2, algorithm=TensorPower(passes=3))", "protocol").build()
    assert built == protocols.StateRelay(machines=2, algorithm=sl.TensorPower(passes=3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("partialtrace", "did you mean PartialTrace"),
        ("TensorPCA", "no built-in algorithm"),
        ("PartialTrace(12)", "12 has no name"),
        ("PartialTrace(pases=12)", "no parameter 'pases'; PartialTrace takes passes"),
        ("PartialTrace(passes=1, passes=2)", "given twice"),
        ("PartialTrace(passes=1 2)", "check commas"),
        ("PartialTrace(passes=1)(bits=2)", "one pair of brackets"),
        ("PartialTrace(passes=2*q)", "'q' is not a number"),
        ("PartialTrace(passes=1/0)", "division by zero"),
        ("PartialTrace(passes=9**9**9)", "cannot work out"),
        ("PartialTrace(passes=(1).real)", "is not allowed"),
        ("PartialTrace(passes=print(1))", "no built-in class named 'print'"),
        ("absent.py:Mine", "no file 'absent.py'"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(sl.InputError, match=message):
        Spec.parse(text, "algorithm").build()


def test_a_users_parameters_are_held_to_their_annotations(mine):
    built = Spec.parse(f"{mine}:Mean(rate=2, bits=2e1)", "algorithm").build()
    assert (repr(built.rate), repr(built.bits)) == ("2.0", "20")
    with pytest.raises(sl.InputError, match="rate='fast' is not allowed for Mean"):
        Spec.parse(f"{mine}:Mean(rate=fast)", "algorithm").build()


def test_a_users_mistakes_are_named(mine):
    with pytest.raises(sl.InputError, match="lacks the methods estimate, update"):
        Spec.parse(f"{mine}:Unfinished", "algorithm")
    with pytest.raises(sl.InputError, match="no algorithm named 'Maen'; it has Mean"):
        Spec.parse(f"{mine}:Maen", "algorithm")
    mine.write_text("x = 1\ny = z\n")
    with pytest.raises(sl.InputError, match=r"(?s)line 2.*NameError"):
        Spec.parse(f"{mine}:Mean", "algorithm")


def test_a_users_class_nests(mine, monkeypatch):
    monkeypatch.chdir(mine.parent)
    relay = Spec.parse("StateRelay(machines=2, algorithm=random.py:Mean(bits=20))", "protocol").build()
    assert relay.algorithm == Spec.parse("random.py:Mean(bits=20)", "algorithm").build()


def test_editing_a_file_changes_its_fingerprint_and_moving_it_does_not(mine):
    def digest(path):
        return fingerprint(Spec.parse(f"{path}:Mean", "algorithm").build())

    before, source = digest(mine), mine.read_text()
    assert digest(mine.rename(mine.with_name("moved.py"))) == before
    mine.write_text(source.replace("1000.0", "2000.0"))
    assert digest(mine) != before


def test_a_users_class_runs_where_its_files_are_absent(mine):
    algorithm = Spec.parse(f"{mine}:Mean", "algorithm").build()
    sent = pickle.dumps(Parcel.of(algorithm, "it"))
    mine.parent.rename(mine.parent.with_name("gone"))
    worker = "import pickle, sys; print(pickle.load(sys.stdin.buffer).open().run([1, 2], engine='python').estimate)"
    done = subprocess.run([sys.executable, "-c", worker], input=sent, capture_output=True, check=True)
    assert float(done.stdout) == pytest.approx(3.0)
    assert pickle.loads(sent).open() == algorithm
