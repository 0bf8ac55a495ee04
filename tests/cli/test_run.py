"""`streamlb run` and `list`, and how the command starts and ends."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import protocols
import streamlb as sl

PLANTED = ("--problem", "TensorPCA(d=6, k=4)", "-n", "8 * d**2")
ROOT = Path(sl.__file__).parent.parent


@pytest.fixture
def samples(cli):
    values = np.random.default_rng(0).normal(size=(200, 4)) * [1, 6, 1, 2]
    np.save("x.npy", values)
    np.savetxt("x.csv", values, delimiter=",")
    return values


@pytest.mark.slow
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_a_planted_run_is_the_librarys(cli, dense):
    printed = json.loads(
        cli("run", "PartialTrace(passes=5)", *PLANTED, "--seed", 3, "--json", *["--dense"] * dense).stdout
    )
    problem = sl.TensorPCA(d=6, k=4, seed=3)
    run = sl.PartialTrace(passes=5).run(problem.stream(288, matrix_free=not dense), seed=3)
    assert printed["estimate"] == run.estimate.tolist()
    assert (printed["resources"], printed["overlap"]) == (run.resources, problem.overlap(run.estimate))


def test_a_seed_that_is_written_in_the_problem_is_kept(cli):
    shown = cli("run", "RandomGuess", "--problem", "TensorPCA(d=4, k=2, seed=3)", "-n", 4, "--seed", 5).stdout
    assert "TensorPCA(seed=3," in shown


def test_a_protocol_runs(cli):
    shown = cli("run", "StateRelay(algorithm=PartialTrace(passes=2), machines=4)", *PLANTED).stdout
    assert f"m = 4, n = 72, b = {2 * 2 * (6 * 21 + 11)}" in shown


@pytest.mark.slow
@pytest.mark.parametrize("file", ["x.npy", "x.csv"])
def test_a_file_gives_its_first_component(cli, samples, file):
    printed = json.loads(cli("run", "PowerPCA", "--data", file, "--columns", "2-4", "--json", "--save", "u.npy").stdout)
    assert printed["resources"]["N"] == 200
    assert abs(np.linalg.eigh(np.cov(samples[:, 1:].T))[1][:, -1] @ printed["estimate"]) == pytest.approx(1, abs=1e-6)
    assert np.load("u.npy").tolist() == printed["estimate"]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("Oja",), 2, "either --problem"),
        (("Oja", "--problem", "TensorPCA(d=4, k=2)"), 2, "needs -n"),
        (("Oja", "--problem", "TensorPCA(k=2)", "-n", 5), 1, "TensorPCA needs d"),
        (("PartialTrace", *PLANTED[:3], 2.5), 1, "n=2.5 is not allowed"),
        (("PartialTrace", *PLANTED, "--memory", 100), 1, "100"),
        (("Oja", "--data", "x.npy", "-n", 201), 1, "more than its 200 rows"),
        (("Oja", "--data", "x.npy", "--save", "x.npy"), 2, "overwrite the data"),
        (("Oja", "--data", "objects.npy"), 1, "not a whole .npy array of numbers"),
        (("Oja", "--data", "cut.npy"), 1, "not a whole .npy array of numbers"),
        (("PartialTrace", *PLANTED, "--whiten"), 2, "go with --data"),
        (("Oja", "--data", "absent.csv"), 2, "does not exist"),
    ],
)
def test_mistakes_get_a_message_and_an_exit_code(cli, samples, arguments, code, message):
    np.save("objects.npy", np.array([{}, {}]))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:500])
    result = cli("run", *arguments, code=code)
    assert message in result.stderr
    assert not result.stdout


def test_a_whitened_run_gives_weights_on_the_files_columns(cli):
    """Only the second column less the first is not Gaussian, and the columns have very different units."""
    rng = np.random.default_rng(0)
    noise, units = rng.normal(size=(4000, 3)), np.array([1.0, 100.0, 0.01])
    noise[:, 1] = noise[:, 0] + rng.choice([-1, 1], 4000)
    np.savetxt("x.txt", noise * units + 7)
    arguments = ("NGCASpectral(k=4)", "--data", "x.txt")
    assert "--whiten" in cli("run", *arguments, code=1).stderr
    printed = json.loads(cli("run", *arguments, "--whiten", "--shuffle", "--json", "--save", "u.npy").stdout)
    assert np.abs(printed["estimate"] * units) == pytest.approx([1, 1, 0], abs=0.1)
    assert "the file's own columns" in printed["whitened"]
    assert np.load("u.npy").tolist() == printed["estimate"]
    shown = re.search(r"direction \[(.*)\], as weights", cli("blackboard", *arguments, "--whiten", "--shuffle").stdout)
    assert [float(weight) for weight in shown[1].split()] == pytest.approx(printed["estimate"], rel=1e-5)


@pytest.mark.parametrize("command", ["run", "blackboard"])
def test_two_unlike_batches_need_shuffle_or_assume(cli, samples, command):
    np.save("x.npy", np.r_[samples[:100] * [3, 1 / 6, 1, 1 / 2], samples[100:] * [1, 1 / 3, 1, 1 / 2]])
    arguments = (command, "Oja", "--data", "x.npy")
    assert "--shuffle" in cli(*arguments, code=1).stderr
    assert "not checked" in cli(*arguments, "--assume").stdout
    assert cli(*arguments, "--shuffle").stdout == cli(*arguments, "--shuffle").stdout


def test_a_warning_is_one_line_and_strict_makes_it_fail(cli, samples):
    arguments = ("run", "PowerPCA(passes=2)", "--data", "x.npy", "--json")
    result = cli(*arguments)
    assert result.stderr.startswith("Warning: PowerPCA had not converged")
    assert json.loads(result.stdout)["report"]["converged"] is False
    cli("--strict", *arguments, code=1)


def test_list_shows_every_built_in_class(cli):
    listed = {entry["name"]: entry for group in json.loads(cli("list", "--json").stdout).values() for entry in group}
    assert {"PartialTrace", "TensorPCA", protocols.StateRelay.__name__} <= listed.keys()
    assert not {"Problem", "TensorIteration", "Fixed"} & listed.keys()
    assert "TensorPCA(d, k, seed=0, snr=1.0, prior='cube')" in cli("list", "problems").stdout
    assert "symmetrize: iterate" in cli("list", "PartialTrace").stdout
    assert set(sl.__all__) - set(cli("list").stdout.replace(",", " ").split()) == {"__version__"}


def test_version_and_unknown_commands(cli):
    assert cli("--version").stdout == f"streamlb {sl.__version__}\n"
    assert "No such command 'specs'" in cli("specs", code=2).stderr


@pytest.mark.slow
def test_help_and_a_small_run_load_nothing_heavy():
    script = f"""
import sys
from streamlb.cli import main
for arguments in ["--help"], ["measure", "--help"], ["run", "PartialTrace", *{PLANTED}]:
    main(arguments, standalone_mode=False)
print("loaded", [name for name in ("pandas", "matplotlib", "scipy.stats", "distributed") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=ROOT)
    assert done.stdout.endswith("loaded []\n")


def test_ctrl_c_ends_a_run_without_a_traceback(tmp_path):
    (tmp_path / "loud.py").write_text(
        "from streamlb import PartialTrace\nclass Loud(PartialTrace): pass\nprint(flush=True)"
    )
    command = [sys.executable, "-m", "streamlb", "run", f"{tmp_path}/loud.py:Loud", *PLANTED[:3], "1e11"]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, cwd=ROOT, preexec_fn=restore, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].strip() == "Interrupted."
        finally:
            process.kill()
    assert process.returncode == 130


def test_a_problem_with_its_own_success_shows_no_overlap(cli):
    Path("sign.py").write_text(
        "import streamlb as sl\nclass Sign(sl.Problem):\n"
        "    def plant(self, rng): return rng.normal(size=3)\n"
        "    def draw(self, rng, n): return rng.normal(size=(n, 3))\n"
        "    def success(self, estimate): return estimate[0] > 0\n"
        "    def distance(self, a, b): return abs(a - b)\n"
    )
    facts = json.loads(cli("run", "RandomGuess", "--problem", "sign.py:Sign", "-n", 2, "--json").stdout)
    assert facts.keys() & {"success", "overlap", "distance"} == {"success"}


def test_an_estimate_of_unequal_parts_cannot_be_saved(cli, samples):
    Path("pair.py").write_text(
        "import streamlb as sl\n"
        "class Pair(sl.Oja):\n"
        "    def estimate(self, state, step): return 1.0, super().estimate(state, step)\n"
    )
    shown = cli("run", "pair.py:Pair", "--data", "x.npy", "--engine", "python", "--save", "u.npy", code=1)
    assert "a tuple, not an array; use --json" in shown.stderr
