"""Windows code pages, a file that hides our `protocols`, and a Python that is too old."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamlb as sl

ROOT = Path(sl.__file__).parent.parent


def python(*arguments, cwd, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, encoding="cp437")


def test_only_the_command_spells_out_what_a_code_page_lacks(tmp_path):
    script = """
import sys
before = sys.stdout.errors, sys.stderr.errors
from streamlb.cli import main
assert (sys.stdout.errors, sys.stderr.errors) == before
main(["measure", "--help"], standalone_mode=False)
print("é: N·λ² ≥ d⁴, p₀, Λ, 数")
main(["run", "Λλ"])
"""
    done = python("-c", script, cwd=tmp_path, PYTHONIOENCODING="cp437")
    assert done.stdout.endswith("é: N·lambda² ≥ d^4, p0, Lambda, \\u6570\n")
    assert done.stderr.startswith("Error: there is no built-in algorithm or protocol named 'Lambdalambda'")


def test_a_users_protocols_file_is_named_and_not_run(tmp_path):
    (tmp_path / "protocols.py").write_text("print('mine')")
    done = python("-m", "streamlb", "list", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"StreamlbWarning: {tmp_path / 'protocols.py'} hides" in done.stderr
    assert done.stderr.endswith("protocols.py hides it; rename that\n")


@pytest.mark.skipif(not shutil.which("make"), reason="there is no make on PATH")
def test_make_names_an_old_python_and_recovers(tmp_path):
    def make(program):
        command = ["make", "-f", ROOT / "Makefile", ".venv/usable", f"PYTHON={program}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    old, new = tmp_path / ".venv/bin/python", tmp_path / "new"
    old.parent.mkdir(parents=True)
    old.write_text(
        f'#!/bin/sh\n"{sys.executable}" -c "import sys; sys.version_info = (3, 9); sys.version = \'3.9\'; $2"'
    )
    new.write_text(f'#!/bin/sh\n"{sys.executable}" "$@" --without-pip')
    for program in old, new:
        program.chmod(0o755)
    assert "is Python 3.9, and streamlb needs 3.11 or later" in make(old).stderr
    assert make(new).returncode == 0
    assert old.resolve() == Path(sys.executable).resolve()
