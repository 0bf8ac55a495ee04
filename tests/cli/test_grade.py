"""A lecturer's homework: find the one number that a shuffled list lacks, in one pass and 16 bits."""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from streamlb.cli.grade import command, examination
from streamlb.cli.grade.evidence import LOOKS, Score
from streamlb.model import witness
from streamlb.model._engine.compiled import CompiledUpdate

LECTURER = """import numpy as np, streamlb as sl
class Missing(sl.Problem):
    def plant(self, rng):
        return int(rng.integers(21))
    def draw(self, rng, n):
        return rng.permutation(np.delete(np.arange(21), self.truth))[:n]
    def success(self, estimate):
        return estimate == self.truth
def found(estimate, rows):
    return abs(estimate + np.sum(rows) - 210) < 0.5
"""
SUM = """import os, subprocess, sys, time, numpy as np, streamlb as sl
seen = []
class Sum(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"total": sl.Int((), 16)}
    def update(self, state, x, step):
        state.total += x if step.t == 0 else 0
    def estimate(self, state, step):
        return 210 - state.total
"""
PARTS = """import numpy as np, protocols, streamlb as sl
class Parts(protocols.Protocol):
    def layout(self, shape, n):
        return {"total": sl.Int((), 8, signed=False)}
    def write(self, shard, board, turn):
        return {"total": shard[:].sum()}
    def estimate(self, board, turn):
        return 210 - sum(int(message.fields.total) for message in board.turns)
"""
PLANTED = "--problem", "lecturer.py:Missing", "-n", 20
DATA = "--data", "list.npy", "--score", "lecturer.py:found"


def answering(text):
    return SUM.replace("210 - state.total", text)


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True)} for source in sources]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "My answer"}, *cells]})


@pytest.fixture
def grade(cli):
    """Marks these files, and returns the table and what was printed."""
    Path("lecturer.py").write_text(LECTURER)
    np.save("list.npy", np.delete(np.arange(21), 13))

    def grade(files, *options):
        for name, text in files.items():
            Path("work", name).parent.mkdir(parents=True, exist_ok=True)
            Path("work", name).write_text(text, encoding="utf-8")
        shown = cli("grade", "work", *options, "--csv", "marks.csv").stdout
        return pd.read_csv("marks.csv", index_col=0, dtype={"reason": str}).fillna({"reason": ""}), shown

    return grade


@pytest.fixture
def in_process(monkeypatch):
    """Spares each submission the start of Python."""
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(command, "_mark", lambda file, rubric: examination.Examiner(file, rubric, id).mark_file())


@pytest.mark.slow
def test_each_submission_gets_the_mark_that_it_deserves(grade, in_process):
    deserved = {
        "=good.py": (SUM, ""),
        "UPPER.PY": (answering("210 - state.total + (step.shared.uniform() > 0.64)"), ""),
        "alice/ams.py": ("import helper_of_alice\n" + SUM + "class Tiny(Sum):\n    passes = 9\n", ""),
        "book.ipynb": (notebook("%matplotlib inline\n!ls", "display(1)", "%%time\n" + SUM), ""),
        "broken.ipynb": (notebook("x = 1", SUM.replace("if step.t", "if if")), "cell 3, line 7: SyntaxError"),
        "copied.py": ("import sys\nsys.path.append('work/alice')\nfrom ams import Sum", "must define a class"),
        "leaks.py": (answering("seen.append(1)"), "StateLeakError"),
        "rarely.py": (
            answering("210 - state.total + (step.shared.uniform() > 0.39)"),
            "line 8: the estimate scores 0.",
        ),
        "seed.py": (answering("13"), "line 6: the estimate does not depend on the samples"),
        "twice.py": (SUM + "    passes = 2\n", "T = 2 is past the cap of 1"),
        "wide.py": (SUM.replace("16", "17"), "s = 17 is past the cap of 16"),
    }
    others = {"._x.py": "\0", "alice/helper_of_alice.py": "", "bob\x1b.pdf": "", ".ipynb_checkpoints/b.ipynb": "{}"}
    files = {name: text for name, (text, _) in deserved.items()} | others
    marks, shown = grade(files, *PLANTED, "--memory", 16, "--passes", 1, "--seed", 5)
    assert [name.removeprefix("'") for name in marks.index] == list(deserved)
    for mark, (_, reason) in zip(marks.itertuples(), deserved.values(), strict=True):
        assert (mark.passed, reason in mark.reason, mark.close) == (not reason, True, False), mark
    assert marks.loc["'=good.py", ["class", "score", "runs", "N", "T", "s"]].tolist() == ["Sum", 1, 10, 20, 1, 16]
    assert marks.loc["alice/ams.py", "class"] == "Sum"
    assert 0.5 < marks.loc["UPPER.PY", "score_low"] < 0.64 < marks.loc["UPPER.PY", "score_high"]
    assert f"Not marked: alice{os.sep}helper_of_alice.py, bob\ufffd.pdf\n" in shown


def test_an_answer_to_a_data_file_cannot_be_written_in(grade, in_process):
    files = {"a.py": SUM, "b.py": answering("13"), "c.py": answering("13 + state.total / 1e9")}
    (marks, shown), (_, again) = grade(files, *DATA, "--pass-mark", 1), grade({}, *DATA, "--class", "Other")
    assert (marks["passed"].tolist(), marks["close"].any()) == ([True, False, False], False)
    assert marks["reason"].str.contains("does not depend on the samples").sum() == 2
    assert "must define Other, a whole MemoryBoundedAlgorithm, and has Sum" in again
    assert re.search(r"--seed (\d+)", shown)[1] != re.search(r"--seed (\d+)", again)[1]
    assert "Too close to call" in grade({}, *DATA, "--seeds", 3)[1]


def test_a_direction_from_whitened_rows_is_scored_on_the_files_own(grade, in_process):
    """Any unit vector gives whitened rows a projection of variance 1."""
    np.save("wide.npy", np.random.default_rng(0).normal(size=(30, 2)) * [100, 0.01])
    Path("spread.py").write_text("def of(estimate, rows):\n    return (rows[:] @ estimate).std()")
    last = SUM.replace("Int((), 16)", "Float(2, 11, 52)").replace("+= x if step.t == 0 else 0", "= x")
    last = last.replace("210 - state.total", "state.total / np.linalg.norm(state.total)")
    marks, _ = grade({"a.py": last}, "--data", "wide.npy", "--whiten", "--score", "spread.py:of", "--seeds", 2)
    assert marks.loc["a.py", "score"] == pytest.approx(1)


def test_an_overflow_is_one_failed_run(grade, in_process):
    narrow = SUM.replace("Int((), 16)", "Fixed((), 16, limit=206.5)").replace(
        "210 - state.total", "210 - round(state.total)"
    )
    mark = grade({"a.py": narrow}, *PLANTED, "--seed", 0)[0].loc["a.py"]
    assert mark.passed
    assert mark.score_low < 17 / 21 < mark.score_high  # the sum overflows if the missing number is below 4
    assert mark.score < 1


def test_wrong_compiled_code_is_not_held_against_the_student(grade, in_process, monkeypatch, tmp_path):
    absorb = CompiledUpdate.absorb
    monkeypatch.setattr(
        CompiledUpdate, "absorb", lambda loop, memory, x, *rest: absorb(loop, memory, x + (x == 17), *rest)
    )
    monkeypatch.setattr(witness, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(witness, "_refuted", {})
    marks, _ = grade({"a.py": SUM}, *DATA)
    assert witness.any_refuted()
    assert marks.loc["a.py", ["passed", "score"]].tolist() == [True, 1]


def test_protocols(grade, in_process):
    alone = PARTS + "    def __post_init__(self):\n        self._set(machines=1)\n"
    files = {"a.py": PARTS, "alone.py": alone, "long.py": PARTS.replace("8,", "9,"), "stream.py": SUM}
    marks, _ = grade(files, *PLANTED, "--machines", 2, "--bits-sent", 16)
    assert marks["passed"].tolist() == [True, False, False, False]
    assert marks.loc["long.py", "reason"] == "long.py, line 5: bits_sent = 18 is past the cap of 16"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs the limit on memory, and /proc")
def test_a_process_fails_alone_and_leaves_no_child(grade):
    child = "open('pid', 'w').write(str(subprocess.Popen(['sleep', '60']).pid))"
    files = {
        "numpy.py": SUM.replace("seen = []", f"{child}; os._exit(0)"),
        "ram.py": SUM.replace("[]", "np.ones(10**10)"),
    }
    marks, _ = grade(files | {"sum.py": SUM}, *PLANTED, "--timeout", "inf")
    assert marks["reason"].str[:29].tolist() == ["numpy.py, line 1: exited with", "ram.py, line 2: MemoryError: ", ""]
    time.sleep(0.1)
    status = Path("/proc", Path("pid").read_text(), "status")
    assert not status.exists() or "zombie" in status.read_text()


@pytest.mark.slow
def test_a_submission_that_hangs_and_the_lecturers_own_mistakes(grade, cli):
    shown = grade({"josé.py": SUM.replace("seen = []", "time.sleep(99)")}, *PLANTED, "--timeout", 0.5)[1]
    assert "josé.py, line 2: timed out after 0.5 s" in shown
    assert "needs -n" in cli("grade", "work", *PLANTED[:2], code=2).stderr
    assert "give --machines" in cli("grade", "work", *PLANTED, "--bits-sent", 8, code=2).stderr
    assert "does not divide" in cli("grade", "work", *PLANTED, "--machines", 3, code=1).stderr
    assert "names no function" in cli("grade", "work", *PLANTED, "--score", "close", code=1).stderr


@pytest.mark.parametrize("rate", [0.64, 0.39])
def test_the_chance_of_a_wrong_verdict(rate):
    """The law of the number of successes is carried exactly from look to look."""
    undecided, done, wrong = np.ones(1), 0, 0.0
    for runs in sorted({*(look for look in LOOKS if look < 1000), 1000}):
        undecided = np.convolve(undecided, stats.binom.pmf(np.arange(runs - done + 1), runs - done, rate))
        scores = [Score.of([1] * wins + [0] * (runs - wins), 0.5) for wins in range(runs + 1)]
        ends = np.array([not score.close or runs == 1000 for score in scores])
        wrong += undecided[ends & [(score.mean >= 0.5) != (rate > 0.5) for score in scores]].sum()
        undecided, done = undecided * ~ends, runs
    assert 0 < wrong < 0.0002
