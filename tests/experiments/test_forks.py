"""Short trials move to forked copies of the process, and nothing but the time shows it."""

import os
import sys
import time
import warnings

import pytest

import streamlb as sl
from streamlb.experiments.running import forks
from tests.experiments.subjects import Signs, Sum, assert_same

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
TRIALS = 300


@pytest.fixture(autouse=True)
def _fork_at_once(monkeypatch):
    monkeypatch.setattr(forks, "_WORTH_FORKING", 0.0)
    monkeypatch.setattr(forks, "wait", lambda sent, _, wait=forks.wait: wait(sent))


def sweep(score, executor=2, **options):
    return sl.sweep(Signs(), Sum(), {"N": [5, 20]}, trials=TRIALS, executor=executor, scores={"x": score}, **options)


@pytest.mark.slow
def test_other_processes_give_the_same_trials_and_are_gone_afterwards():
    processes = set(sweep(lambda problem, run: os.getpid()).trials["x"]) - {os.getpid()}
    assert processes
    assert not any(os.path.exists(f"/proc/{process:.0f}") for process in processes)
    assert_same(*(sweep(lambda problem, run: run.estimate[0], executor) for executor in (1, 2)))


def late(problem):
    """True of one trial in 50, so that the first few may well have no such effect."""
    return problem.seed % 50 == 0


def test_what_a_score_appends_or_writes_is_not_lost(tmp_path):
    seen = []
    trials = sweep(lambda problem, run: seen.append(problem.seed) if late(problem) else 0).trials
    assert sorted(seen) == sorted(seed for seed in trials["seed"] if seed % 50 == 0) != []
    with open(tmp_path / "log", "w") as log:
        sweep(lambda problem, run: log.write("x"))
    assert (tmp_path / "log").read_text() == "x" * 2 * TRIALS


def test_what_a_score_prints_or_warns_of_is_seen_once(capsys):
    count = (sweep(lambda problem, run: print("x") if late(problem) else 0).trials["seed"] % 50 == 0).sum()
    assert capsys.readouterr().out == "x\n" * count
    with pytest.warns(UserWarning, match="odd") as caught:
        sweep(lambda problem, run: warnings.warn("odd", stacklevel=1) if late(problem) else 0)
    assert len(caught) == count


def test_an_error_keeps_its_cause():
    with pytest.raises(sl.TrialError) as raised:
        sweep(lambda problem, run: 1 / (problem.seed % 50))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("mishap", [lambda: time.sleep(60), lambda: os._exit(1)], ids=["stall", "crash"])
def test_a_copy_that_fails_is_done_without(monkeypatch, mishap):
    monkeypatch.setattr(forks, "_STALLED", 0.3)
    here = os.getpid()
    assert (sweep(lambda problem, run: 1 if os.getpid() == here else mishap()).trials["x"] == 1).sum() == 2 * TRIALS
