"""The table of names, the packages' exports and what a type checker sees all agree."""

import ast
import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import streamlb as sl
from streamlb.names import GROUPS

FOR_PROTOCOLS = {
    alias.name
    for path in (Path(__file__).parent.parent / "protocols").rglob("*.py")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("streamlb.")
    for alias in node.names
}
"""A package may export these without their being in `sl`."""


@pytest.mark.parametrize("package", sorted({group.package for group in GROUPS}))
def test_the_table_has_each_export_once(package):
    members = inspect.getmembers(importlib.import_module(package), callable)
    listed = [name for group in GROUPS if group.package == package for name in group.names]
    exported = {name for name, _ in members if not name.startswith("_") and name != "Any"}
    assert set(listed) <= exported
    assert exported - set(listed) <= FOR_PROTOCOLS
    assert len(set(listed)) == len(listed)
    assert len(set(sl.__all__)) == len(sl.__all__)


def test_slow_libraries_load_on_first_use():
    code = "import sys, streamlb; print({'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


CORRECT = """
import streamlb as sl
class Mine(sl.State):
    total: sl.Array
    count: int
problem = sl.TensorPCA(d=8, k=4)
study: sl.Study = sl.measure(problem, sl.PartialTrace, precision=0.1)
state = Mine()
state.total = state.count = 0
"""
MISTAKES = {
    "sl.PartialTrase": "attr-defined",
    "sl.PartialTrace(pases=3)": "call-arg",
    "sl.plots.sucess": "attr-defined",
    "sl.measure(problem, sl.PartialTrace, presicion=0.1)": "call-overload",
    "front: sl.Frontier = sl.measure(problem, sl.PartialTrace)": "assignment",
    "state.cuont": "attr-defined",
    "state.count = 0.5": "assignment",
}


@pytest.mark.slow
def test_mypy_sees_every_name_and_rejects_mistakes():
    pytest.importorskip("mypy")
    correct = [*CORRECT.splitlines(), *(f"sl.{name}" for name in sl.__all__)]
    # Other packages' types are slow to read, and decide nothing here.
    options = ["--config-file=", "--no-site-packages", "--follow-imports=silent", "--no-implicit-reexport"]
    command = [sys.executable, "-m", "mypy", *options, "-c", "\n".join([*correct, *MISTAKES])]
    printed = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True).stdout
    errors = {(int(line.split(":")[1]), line.split()[-1]) for line in printed.splitlines() if ": error:" in line}
    assert errors == {(line, f"[{code}]") for line, code in enumerate(MISTAKES.values(), len(correct) + 1)}, printed
