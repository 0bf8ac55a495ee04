"""`streamlb measure`, `sweep` and `report` give the library's numbers, and end cleanly."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streamlb as sl
from streamlb.studies import Findings

ROOT = Path(sl.__file__).parent.parent
SWEEP = ("sweep", "PartialTrace(passes=3)", "--problem", "TensorPCA(k=4)", "-g", "d=4,6", "-g", "N=8..128*4")

OWN = """
import numpy as np
import streamlb as sl

class Count(sl.Problem):
    '''A run succeeds if it has read d² samples, so the threshold is known.'''
    d: int
    def plant(self, rng):
        return np.ones(self.d)
    def draw(self, rng, n):
        return np.ones((n, self.d))
    def success(self, estimate):
        return bool(estimate[0] >= self.d**2)

class Total(sl.MemoryBoundedAlgorithm):
    bits: int = 20
    def layout(self, shape, n):
        return {"total": sl.Fixed(shape, self.bits, 2 ** (self.bits - 1) - 1)}
    def update(self, state, x, step):
        for j in range(x.size):
            state.total[j] += x[j]
    def estimate(self, state, step):
        return state.total

FOUR = Count(d=4)

def square(side=2):
    return Count(d=side * side)

class Broken(Total):
    def estimate(self, state, step):
        return 1 / (step.shape[0] - 4) * state.total
"""


@pytest.fixture
def own(cli):
    Path("own.py").write_text(OWN)


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a small command's time, and the default study's test covers it."""
    monkeypatch.setattr(sl.plots, "overview", lambda *_: None)
    monkeypatch.setattr(Findings, "report", lambda *_: None)


@pytest.mark.slow
def test_own_classes_give_their_known_exponents_and_a_rerun_computes_nothing(cli, own, undrawn):
    arguments = ("measure", "--problem", "own.py:Count", "--algorithm", "own.py:Total", "-d", "4..16*2", "--json")
    first, again = (json.loads(cli(*arguments, "--precision", 0.05).stdout)[0] for _ in range(2))
    assert [row["N"] for row in first["table"]] == pytest.approx([16, 64, 256], rel=0.07)
    assert [row["s"] for row in first["table"]] == [80, 160, 320]
    values = [first["exponents"][name]["value"] for name in ("eta", "tau", "mu", "total")]
    assert values == pytest.approx([2, 0, 1, 3], abs=0.07)
    assert (first["computed"] > 0, again["computed"], again["table"]) == (True, 0, first["table"])


def test_a_sweep_is_the_librarys_and_report_reads_it_back(cli, undrawn):
    (printed,) = json.loads(cli(*SWEEP, "--trials", 6, "--seed", 5, "--json").stdout)
    grid = {"d": [4, 6], "N": [8, 32, 128]}
    direct = sl.sweep(sl.TensorPCA(d=4, k=4), sl.PartialTrace(passes=3), grid, trials=6, seed=5)
    columns = ["d", "N", "s", "successes", "overlap"]
    pd.testing.assert_frame_equal(pd.DataFrame(printed["table"])[columns], direct.table[columns])
    assert json.loads(cli("report", "--json").stdout)[0]["table"] == printed["table"]
    assert "rates" in cli("report", "--list").stdout
    assert not Path("results/report.html").exists()
    cli("report", "--title", "Six cells")
    assert "<h1>Six cells</h1>" in Path("results/report.html").read_text(encoding="utf-8")
    assert "numbered from 1 to 1" in cli("report", "--only", 2, code=1).stderr


def test_a_frontier_names_the_cheapest_cell(cli, own, undrawn):
    grid = ("-g", "T=1,2", "-g", "bits=12,20", "--frontier")
    assert "Cheapest: T=1, bits=12" in cli("sweep", "own.py:Total", "--problem", "own.py:Count(d=4)", *grid).stdout


@pytest.mark.parametrize("problem", ["own.py:FOUR", "own.py:square(side=2)"])
def test_a_problem_may_be_an_instance_or_a_function(cli, own, undrawn, problem):
    (swept,) = json.loads(cli("sweep", "own.py:Total", "--problem", problem, "-g", "N=15,16", "--json").stdout)
    assert [row["rate"] for row in swept["table"]] == [0, 1]
    assert "Count(seed=3, d=4)" in cli("run", "own.py:Total", "--problem", problem, "-n", 16, "--seed", 3).stdout


def test_two_algorithms_enter_one_frontier(cli, own, undrawn):
    both = ("own.py:Total(bits=20)", "own.py:Total(bits=12)")
    shown = cli("sweep", *both, "--problem", "own.py:Count(d=4)", "--frontier").stdout
    assert (shown.count("Cheapest"), "Cheapest: algorithm=own.py:Total(bits=12)" in shown) == (1, True)


def test_a_rerun_keeps_its_number_and_the_page_advises_in_the_commands_terms(cli, own, undrawn):
    for d in 4, 5, 4:
        cli("sweep", "own.py:Total", "--problem", f"own.py:Count(d={d})", "--max-n", 4)
    first, second = cli("report").stdout.splitlines()[1:3]
    assert ("d=4" in first, "d=5" in second) == (True, True)
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert ("raise --max-n" in page, "max_n=" in page) == (True, False)


def test_a_sweep_of_a_file_measures_a_ready_loss_and_searches_to_ones_own(cli, own, undrawn):
    rows = np.random.default_rng(0).integers(0, 4, size=(64, 3)) * [1, 3, 1]
    np.savetxt("rows.csv", rows, delimiter=",")
    sweep = ("sweep", "own.py:Total", "--data", "rows.csv", "--engine", "python", "--json")
    (printed,) = json.loads(cli(*sweep, "--loss", "SubspaceLoss", "--trials", 2, "--latex").stdout)
    total, covariance = rows.sum(axis=0), np.cov(rows.T)
    missed = 1 - total @ covariance @ total / (total @ total) / np.linalg.eigvalsh(covariance)[-1]
    assert [(row["N"], row["loss"]) for row in printed["table"]] == [(64, pytest.approx(missed))]
    assert "tabular" in Path("results/sweep-Total-rows.tex").read_text(encoding="utf-8")

    np.savetxt("rows.csv", np.ones((64, 3)), delimiter=",")
    Path("loss.py").write_text("def unread(estimate, rows):\n    return len(rows) - estimate[0]")
    (printed,) = json.loads(cli(*sweep, "--loss", "loss.py:unread", "--tolerance", 44, "--precision", 0.02).stdout)
    assert printed["table"][0]["N"] == 20


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "sweep own.py:Total --problem 'own.py:Count(d=4)' -g N=15,16 -g bits=12,20 --trials 2 --seed 3",
        "sweep own.py:Total --problem 'own.py:Count(d=2)' -g T=1,2 --frontier --precision 0.5",
        "sweep own.py:Total --data 'my rows.csv' --no-header --columns 3,1 --loss SubspaceLoss --trials 2",
        "sweep own.py:Total --data 'my rows.csv' --header --delimiter ' ' --whiten --loss SubspaceLoss --trials 2",
        "sweep own.py:Total --data rows.npz:b --drop-incomplete --loss SubspaceLoss --trials 2",
        "measure --problem own.py:Count --algorithm own.py:Total -d 2,3 --precision 0.5",
        "measure -d 4,5 --passes 2 --max-n 2 --trials 2",
    ],
)
def test_a_reports_command_reproduces_its_table(cli, own, undrawn, command):
    rows = np.random.default_rng(0).integers(0, 9, size=(16, 3))
    np.savetxt("my rows.csv", rows)
    np.savez("rows.npz", a=-rows, b=rows[:9])
    first = json.loads(cli(*shlex.split(command), "--engine", "python", "--json").stdout)
    with sl.Store("results/trials.sqlite") as store:
        program, *quoted = shlex.split(store.results()[0].call)
    again = json.loads(cli(*quoted, "--no-store", "--json").stdout)
    assert program == "streamlb"
    first, again = ([row | {"seconds": 0} for part in parts for row in part["table"]] for parts in (first, again))
    assert first
    assert again == first


@pytest.mark.parametrize("command", ["run own.py:Total -n 16", "sweep own.py:Total -g N=16", "list own.py"])
def test_what_a_users_file_prints_stays_out_of_the_json(cli, undrawn, command):
    Path("own.py").write_text(f"{OWN}\nprint('loaded')")
    done = cli(*command.split(), *["--problem", "own.py:FOUR"] * ("Total" in command), "--json")
    assert json.loads(done.stdout)
    assert "loaded" in done.stderr


def test_a_dry_run_counts_trials_and_writes_nothing(cli):
    (cost,) = json.loads(cli(*SWEEP, "--trials", 50, "--dry-run", "--json").stdout)
    assert cost["trials"] == 6 * 50
    assert not Path("results").exists()


@pytest.mark.slow
def test_own_classes_reach_a_cluster(cli, own, undrawn):
    distributed = pytest.importorskip("distributed")
    arguments = ("sweep", "own.py:Total", "--problem", "own.py:Count(d=4)", "-g", "N=15,16", "--trials", 3, "--json")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        (printed,) = json.loads(cli(*arguments, "--scheduler", local.scheduler_address).stdout)
    assert [row["successes"] for row in printed["table"]] == [0, 3]


def test_an_error_in_own_code_names_its_line(cli, own, undrawn):
    place = f"own.py, line {len(OWN.splitlines())}, in estimate: return 1 / "
    run = ("run", "own.py:Broken", "--problem", "own.py:Count(d=4)", "-n", 5)
    sweep = ("sweep", "own.py:Broken", "--problem", "own.py:Count", "-g", "d=4,5", "-g", "N=30", "--trials", 2)
    for arguments in run, sweep:
        message = cli(*arguments, code=1).stderr
        assert "ZeroDivisionError" in message
        assert place in message
    with pytest.raises(ZeroDivisionError):
        cli("--traceback", *run)
    (kept,) = json.loads(cli(*sweep, "--keep-going", "--json", code=1).stdout)
    assert [row["rate"] for row in kept["table"]] == [None, 1]


def test_a_censored_study_says_so_and_is_still_saved(cli):
    shown = cli("measure", "--algorithm", "PartialTrace(passes=2)", "-d", "16,32", "--max-n", 2, "--name", "x").stdout
    assert "not fitted" in shown
    assert "raise --max-n" in " ".join(shown.split())
    assert pd.read_csv("results/x.csv")["censored"].all()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("measure", "nothing"), 2, "No such command 'nothing'"),
        (("measure", "--full", "-d", 8), 2, "leave out d"),
        (("measure", "-d", "a,b"), 1, "d='a' is not allowed"),
        (("measure", "--precision", 7), 1, "precision=7.0 is not allowed"),
        (("measure", "--store", "own.py"), 1, "not a streamlb store"),
        (("measure", "--name", "../x"), 2, "not a file's name"),
        (("measure", "-j", 1, "--scheduler", "x"), 2, "exclude each other"),
        ((*SWEEP, "-g", "colour=1,2"), 1, "takes 'colour'"),
        ((*SWEEP, "-g", "T=1,2"), 1, "passes is fixed"),
        ((*SWEEP, "-g", "d=8"), 2, "same name"),
        ((*SWEEP, "-g", "bits"), 1, "cannot read the axis"),
        ((*SWEEP, "--loss", "SubspaceLoss"), 2, "go with --data"),
        (("sweep", "Oja", "--data", "own.py"), 2, "needs --loss"),
        (("measure", "records", "round"), 1, "family='round' is not allowed"),
        (("report", "absent"), 1, "there is no store"),
        (("report", "-o", "own.py"), 2, "give an .html file"),
    ],
)
def test_mistakes_get_a_message(cli, own, arguments, code, message):
    assert message in cli(*arguments, code=code).stderr
    assert Path("own.py").read_text() == OWN


@pytest.mark.slow
def test_ctrl_c_keeps_the_trials_so_far(tmp_path):
    command = [sys.executable, "-m", "streamlb", *SWEEP, "--trials", "10000000", "--out", tmp_path]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, text=True, cwd=ROOT, preexec_fn=restore, stderr=subprocess.PIPE) as process:
        try:
            process.stderr.readline()
            process.send_signal(signal.SIGINT)
            message = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert message.endswith("the same command resumes.\nInterrupted.\n")
    assert "Traceback" not in message


def test_shrink_finds_the_bits_that_a_file_needs_in_its_own_order(cli, own, undrawn):
    Path("loss.py").write_text("def error(estimate):\n    return abs(estimate[0] - 3)\n")
    np.save("rows.npy", np.array([[3.0], [-3.0], [3.0]]))
    judged = "--data", "rows.npy", "--loss", "loss.py:error", "--tolerance", "0.5", "--no-shuffle"
    (result,) = json.loads(
        cli("shrink", "own.py:Total", *judged, "--trials", "8", "--engine", "python", "--json").stdout
    )
    assert (result["s"], result["rate"], result["method"]["orders"]) == (2, 1, ["given"])
    assert result["table"][0]["declared_bits"] == 20
