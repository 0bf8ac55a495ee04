"""`sl.check` on protocols."""

import os

import numpy as np
import pytest

import protocols
import streamlb as sl

ROWS = np.array([1.0, -2.0, 3.0, -4.0])


class Signs(protocols.Protocol):
    def budget(self, shape, n):
        return 1

    def write(self, shard, board, turn):
        return shard[0] > 0

    def estimate(self, board, turn):
        return board.count(1)


class Whispers(Signs):
    """Each machine passes its sign to the next through the environment, which the guard does not watch."""

    def write(self, shard, board, turn):
        heard = turn.index > 0 and os.getenv("WHISPER") == "True"
        os.environ["WHISPER"] = str(shard[0] > 0)
        return heard


class Forgetful(Signs):
    def lookback(self, shape, n):
        return 1


class Wordy(Signs):
    def write(self, shard, board, turn):
        return "11"


@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_honest_protocols_conform():
    assert sl.check(Signs(machines=4), ROWS).run.transcript.to01() == "1010"
    relay = protocols.StateRelay(algorithm=sl.PartialTrace(passes=2), machines=3, engine="python")
    for protocol in relay, protocols.DistributedTensorPower(machines=3):
        for free in False, True:
            assert len(sl.check(protocol, sl.TensorPCA(d=3, k=4).stream(6, matrix_free=free)).findings) == 5 - free


@pytest.mark.parametrize(
    ("kind", "fault"), [(Whispers, "runs alone"), (Forgetful, "lookback"), (Wordy, "wrote 2 bits")]
)
def test_a_fault_is_found(kind, fault, monkeypatch):
    monkeypatch.setenv("WHISPER", "")
    with pytest.raises(sl.ConformanceError, match=f"FAILED .*{fault}"):
        sl.check(kind(machines=4), ROWS)


def test_a_cap_on_memory_is_not_ignored():
    with pytest.raises(sl.InputError, match="for algorithms"):
        sl.check(Signs(machines=4), ROWS, memory=1)
