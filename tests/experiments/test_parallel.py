"""The same results on threads, processes and a Dask cluster on the loopback interface."""

import multiprocessing
import os
import signal
import sys
import threading
import types
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import streamlb as sl
from streamlb.experiments.running import scheduler
from streamlb.model._leaks import shipping
from tests.experiments.subjects import Signs, Sum, assert_same

NOTEBOOK = """
import numpy as np
import streamlb as sl

GAIN = 1.0

def amplified(x):
    return GAIN * x

class Shift(sl.Problem):
    d: int
    def plant(self, rng):
        return rng.choice([-1.0, 1.0], self.d) / np.sqrt(self.d)
    def draw(self, rng, n):
        return 0.5 * self.truth + rng.standard_normal((n, self.d))

class Total(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"u": sl.Fixed(shape, bits=16, limit=512.0, rounding="stochastic")}
    def update(self, state, x, step):
        for j in range(x.size):
            state.u[j] += amplified(x[j])
    def estimate(self, state, step):
        return state.u

def study(**options):
    options["scores"] = {"first": lambda problem, run: run.estimate[0]}
    return sl.measure(lambda d, seed: Shift(d=d, seed=seed), Total(), d=[6, 12], precision=0.4, **options)
"""


@pytest.fixture(scope="module")
def notebook():
    """A module named __main__ that has no file, so no worker can import its classes."""
    module = types.ModuleType("__main__")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", module)
        exec(NOTEBOOK, vars(module))
        yield module


@pytest.fixture(scope="module")
def alone(notebook):
    return notebook.study(executor=1)


@pytest.fixture(scope="module")
def processes(notebook):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def client(notebook):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2, "silence_logs": 60}
    settings["scheduler_kwargs"] = {"dashboard": False}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.slow
def test_threads(notebook, alone):
    assert_same(notebook.study(executor=2), alone)
    with ThreadPoolExecutor(3) as pool:
        assert_same(notebook.study(executor=pool), alone)
        assert pool.submit(int).result() == 0  # the caller's pool stays open


def test_two_threads_run_trials_at_once():
    barrier = threading.Barrier(2, timeout=60)
    result = sl.sweep(Signs, Sum, {"N": 2}, trials=2, executor=2, scores={"place": lambda *_: barrier.wait()})
    assert set(result.trials.place) == {0, 1}


@pytest.mark.slow
def test_processes(notebook, alone, processes):
    assert_same(notebook.study(executor=processes), alone)


@pytest.mark.slow
def test_workers_that_live_on_run_the_edited_code(notebook, alone, processes, monkeypatch):
    notebook.study(executor=processes, trials=12)
    monkeypatch.setattr(notebook, "GAIN", -1.0)
    edited = notebook.study(executor=processes, trials=12)
    assert_same(edited, notebook.study(trials=12))
    assert edited.trials["first"][0] == pytest.approx(-alone.trials["first"][0], abs=0.04)


def test_a_large_recipe_is_sent_only_when_a_worker_lacks_it(processes, monkeypatch):
    table, sizes, submit = np.arange(50_000.0), [], processes.submit
    monkeypatch.setattr(
        processes, "submit", lambda *order: sizes.append(len(order[2].content if order[2] else "")) or submit(*order)
    )
    options = {"trials": 2, "scores": {"last": lambda *_: table[-1]}, "executor": processes}
    assert set(sl.sweep(Signs, Sum, {"N": range(1, 31)}, **options).trials["last"]) == {49_999}
    assert 1 <= sum(size > table.nbytes for size in sizes) <= 14


def test_blas_has_one_thread_in_a_trial(processes):
    def threads(problem, run):
        return max(pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")

    with threadpoolctl.threadpool_limits(2):
        for executor in 2, processes:
            result = sl.sweep(Signs, Sum, {"N": 2}, trials=4, scores={"blas": threads}, executor=executor)
            assert set(result.trials.blas) == {1}
        assert threads(None, None) == 2


def test_an_error_on_a_worker_brings_its_traceback(processes):
    with pytest.raises(sl.TrialError, match="ZeroDivisionError") as caught:
        sl.sweep(Signs, Sum, {"N": 2}, scores={"bad": lambda *_: 1 / 0}, executor=processes)
    assert "in <lambda>" in caught.value.__notes__[0]


def test_what_cannot_be_sent_is_refused(processes):
    lock = threading.Lock()
    with pytest.raises(sl.InputError, match="cannot be sent to other processes"):
        sl.sweep(Signs, Sum, {"N": 2}, scores={"held": lambda *_: lock.locked()}, executor=processes)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("library_digest", lambda: "another", "different streamlb"),
        ("_PYTHON", "CPython 3.2", "client runs CPython 3.2"),
    ],
)
def test_an_unlike_worker_is_refused(processes, monkeypatch, name, value, message):
    monkeypatch.setattr(shipping, name, value)
    with pytest.raises(shipping.WorkerError, match=f"the worker on .* {message}"):
        sl.sweep(Signs, Sum, {"N": 2}, executor=processes)


@pytest.mark.slow
def test_a_broken_pool_is_an_error(processes):
    with pytest.raises(sl.TrialError, match="BrokenProcessPool.*resumes"):
        sl.sweep(Signs, Sum, {"N": 2}, scores={"end": lambda *_: os._exit(1)}, executor=processes)


@pytest.mark.slow
def test_dask_by_its_scheduler_s_address(notebook, alone, client):
    assert_same(notebook.study(executor=client.scheduler.address), alone)


@pytest.mark.slow
def test_a_lost_dask_worker_changes_nothing(notebook, alone, client, monkeypatch):
    monkeypatch.setattr(scheduler, "_REPORT_SECONDS", 0)
    victims = list(client.run(os.getpid).values())[:1]

    def kill(progress):
        if progress.computed >= 20 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    store = sl.Store()
    assert_same(notebook.study(executor=client, progress=kill, store=store), alone)
    assert (victims, len(store)) == ([], len(alone.trials))
