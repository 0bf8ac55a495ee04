"""Protocols on Dask workers, in processes of their own on the loopback interface."""

import contextlib
import importlib
import os
import signal
import sys

import numpy as np
import pandas as pd
import pytest

import protocols
import streamlb as sl
from protocols.cluster import Cluster
from streamlb.model._leaks import shipping

distributed = pytest.importorskip("distributed")

DATA = np.random.default_rng(0).standard_normal((24, 5)) + np.eye(1, 5, 3)
SEARCH = protocols.SparseSearch(machines=12, bits=2)


@contextlib.contextmanager
def workers(count):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 60}
    with distributed.LocalCluster(n_workers=count, **settings) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with workers(2) as client:
        yield client


def before_turn(monkeypatch, index, action):
    speak = Cluster.speak

    def interrupted(self, referee, turn):
        if turn.index == index:
            action(self)
        return speak(self, referee, turn)

    monkeypatch.setattr(Cluster, "speak", interrupted)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_the_transcript_is_the_simulators(client):
    class Adaptive(protocols.Protocol):
        bits_per_turn = 1

        def budget(self, shape, n):
            return 3

        def speaker(self, board, turn):
            able = [machine for machine in range(turn.m) if board.left(machine)]
            return able[board.count() % len(able)] if turn.index < 9 else protocols.DONE

        def write(self, shard, board, turn):
            return shard[:, turn.left].sum() > turn.coins.normal(shard.first)

        def estimate(self, board, turn):
            return board.count()

    relay = protocols.StateRelay(machines=3, algorithm=sl.PartialTrace(passes=2), engine="python")
    cases = [
        (SEARCH, pd.DataFrame(DATA)),
        (Adaptive(machines=4), DATA.tolist()),
        (relay, sl.TensorPCA(d=3, k=4).stream(12)),
    ]
    for protocol, samples in cases:
        remote, local = protocol.run(samples, seed=3, client=client), protocol.run(samples, seed=3)
        assert (remote.transcript, list(remote.turns)) == (local.transcript, list(local.turns))
        np.testing.assert_array_equal(remote.estimate, local.estimate)


def test_each_worker_holds_only_its_own_shards(client, monkeypatch):
    def rows_held(dask_worker):
        parcels = [value.rows for value in dask_worker.data.values() if hasattr(value, "rows")]
        return sorted(row for parcel in parcels for row in np.ravel(parcel).tolist() if row >= 100)

    held = []
    before_turn(monkeypatch, 4, lambda _: held.extend(client.run(rows_held).values()))
    protocols.SignVote(machines=6).run(np.arange(100, 112), client=client)
    assert sorted(held) == [[100, 101, 104, 105], [102, 103, 106, 107]]


def test_errors_come_back_as_they_are(client):
    class Wordy(protocols.SignVote):
        def write(self, shard, board, turn):
            return [1] * (turn.b + 1)

    with pytest.raises(protocols.ProtocolError, match="past its budget"):
        Wordy(machines=2).run(DATA, client=client)
    with pytest.raises(sl.InputError, match="row 17 holds nan"):
        SEARCH.run(np.where(np.arange(24)[:, None] == 17, np.nan, DATA), client=client)
    with pytest.raises(sl.InputError, match="matrix-free"):
        SEARCH.run(sl.TensorPCA(d=2, k=2).stream(12, matrix_free=True), client=client)
    with pytest.raises(sl.InputError, match="distributed.Client"):
        SEARCH.run(DATA, client="local")


MODULES = {
    "mine/late.py": "SIGN = {sign}",
    "mine/helper.py": """
import functools
import mine.study

SIGN = {sign}

@functools.cache
def sign():
    return SIGN
""",
    "mine/study.py": """
import numpy as np
import protocols
import streamlb as sl

def constant():
    return {sign}

def imported():
    from .late import SIGN
    return SIGN

def cached():
    from mine.helper import sign
    return sign()

class Constant(sl.Problem):
    value: object
    def plant(self, rng):
        return np.ones(1)
    def draw(self, rng, n):
        return np.full((n, 1), self.value())

class Vote(protocols.Protocol):
    def budget(self, shape, n):
        return 1
    def write(self, shard, board, turn):
        return shard[:].sum() * constant() > 0
    def estimate(self, board, turn):
        return board.count()
""",
}


def test_a_workers_stale_modules_are_never_used(client, tmp_path, monkeypatch):
    for folder, sign in ("fresh", 1.0), ("stale", -1.0):
        (tmp_path / folder / "mine").mkdir(parents=True)
        for name, text in MODULES.items():
            (tmp_path / folder / name).write_text(text.format(sign=sign))
    client.run(exec, f"import sys; sys.path.append({str(tmp_path / 'stale')!r}); import mine.helper, mine.late", {})
    monkeypatch.syspath_prepend(tmp_path / "fresh")
    study = importlib.import_module("mine.study")
    assert study.Vote(machines=4).run(np.ones(4), client=client).estimate == 4
    for value in study.constant, study.imported, study.cached:
        assert study.Vote(machines=4).run(study.Constant(value=value).stream(4), client=client).estimate == 4


class Named:
    def __reduce__(self):
        return "NAMED"


NAMED = Named()


def test_what_pickles_only_by_name_is_refused():
    with pytest.raises(shipping.WorkerError, match="its own .*NAMED"):
        shipping.Parcel.of(NAMED, "it").open()


def test_a_worker_on_another_python_is_refused(client, monkeypatch):
    monkeypatch.setattr(shipping, "_PYTHON", "CPython 3.2")
    with pytest.raises(shipping.WorkerError, match=rf"runs CPython 3.{sys.version_info.minor}, and the client .* 3.2;"):
        SEARCH.run(DATA, client=client)


def test_the_relay_warns_as_a_run_does(client):
    class Stalls(sl.MemoryBoundedAlgorithm):
        def layout(self, shape, n):
            return {"total": sl.Float((), 5, 10)}

        def update(self, state, x, step):
            state.total += x

        def estimate(self, state, step):
            return state.total

    with pytest.warns(sl.RoundingWarning) as local:
        Stalls().run(np.ones(2600), engine="python")
    with pytest.warns(sl.RoundingWarning) as remote:
        protocols.StateRelay(algorithm=Stalls(), machines=4, engine="python").run(np.ones(2600), client=client)
    assert [str(found.message) for found in remote] == [str(found.message) for found in local]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
@pytest.mark.parametrize("index", [2, 3])  # machine 2 is yet to get its shard; machine 0 already has its own
def test_a_killed_worker_changes_nothing(client, monkeypatch, index):
    client.wait_for_workers(2, timeout=60)
    protocol, pids = protocols.DistributedPowerPCA(machines=3, iterations=6, bits=4), client.run(os.getpid)
    expected = protocol.run(DATA * [1, 1, 1, 9, 1])
    before_turn(monkeypatch, index, lambda cluster: os.kill(pids[min(pids)], signal.SIGKILL))
    assert protocol.run(DATA * [1, 1, 1, 9, 1], client=client).transcript == expected.transcript
    assert min(pids) not in client.nthreads()


def test_losing_every_worker_is_a_clear_error(client, monkeypatch):
    def close_all(_):
        client.cluster.scale(0)
        client.sync(lambda: client.cluster)

    before_turn(monkeypatch, 5, close_all)
    with pytest.raises(protocols.ClusterError, match="no workers"):
        SEARCH.run(DATA, client=client)
