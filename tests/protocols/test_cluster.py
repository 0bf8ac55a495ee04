"""Protocols on Dask workers, in processes of their own on the loopback interface."""

import contextlib
import os
import signal

import numpy as np
import pandas as pd
import pytest

import protocols
import streamlb as sl
from protocols.cluster import Cluster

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
        parcels = [getattr(v.source._samples, "rows", []) for v in dask_worker.data.values() if hasattr(v, "source")]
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
