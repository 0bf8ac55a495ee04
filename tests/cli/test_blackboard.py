"""`streamlb blackboard`."""

from pathlib import Path

import pytest

import protocols

MINE = """
import protocols

class Mine(protocols.Protocol):
    bits_per_turn = 1
    def budget(self, shape, n):
        return 2
    def write(self, shard, board, turn):
        return shard[turn.round] > 0
    def estimate(self, board, turn):
        return board.count()
"""


@pytest.mark.slow
def test_with_no_arguments_it_relays_and_checks_fact_1(cli):
    shown = cli("blackboard", "--save", "run.transcript").stdout
    transcript = protocols.load_transcript("run.transcript")
    assert len(transcript.turns) == shown.count("partial_sum = ") == 12
    assert all(message.bits.to01() in "".join(shown.split()) for message in transcript.turns)
    assert "the last message equals the streaming state (s = 88 bits)" in shown


def test_a_users_protocol_on_a_file_then_loaded_again(cli):
    Path("mine.py").write_text(MINE)
    Path("data.csv").write_text("x\n1\n-2\n3\n4\n")
    shown = cli("blackboard", "mine.py:Mine", "-m", 2, "--data", "data.csv", "--save", "run", "--step").stdout
    assert shown.splitlines()[3:7] == [
        "turn 0  machine 0  [#####.....] 1 left  writes 1",
        "turn 1  machine 1  [#####.....] 1 left  writes 1",
        "turn 2  machine 0  [..........] 0 left  writes 0",
        "turn 3  machine 1  [..........] 0 left  writes 1",
    ]
    again = cli("blackboard", "--load", "run", "--html", "replay.html").stdout
    assert again.splitlines()[:-1] == shown.splitlines()[:-1]
    assert "Mine(machines=2)" in Path("replay.html").read_text("utf-8")


def test_a_long_run_shows_its_ends(cli):
    problem = ("--problem", "TensorPCA(d=16, k=4)", "-n", 800)
    shown = cli("blackboard", "DistributedTensorPower(machines=8)", *problem, "--turns", 4).stdout
    assert "92 turns left out" in shown
    assert "turn 95  machine 7" in shown


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-m", 5], 1, "use 4 or 6 machines"),
        (["SignVote"], 2, "--problem"),
        (["SignVote(machines=2)", "-m", 3], 2, "twice"),
        (["--load", "data.csv"], 1, "not a streamlb transcript"),
        (["--load", "data.csv", "-n", 3], 2, "runs nothing"),
        (["SignVote", "--data", "data.csv", "--save", "./data.csv"], 2, "overwrite"),
        (["--html", "absent/replay.html"], 2, "folder"),
    ],
)
def test_mistakes(cli, arguments, code, message):
    Path("data.csv").write_text("1\n2\n3\n4\n")
    assert message in cli("blackboard", *arguments, code=code).stderr
    assert Path("data.csv").read_text() == "1\n2\n3\n4\n"


def test_choosing_the_turns(cli, tmp_path):
    arguments = "blackboard", "SignVote", "-m", 40, "--problem", "TensorPCA(d=2, k=2)", "-n", 40, "--html", "r.html"
    assert "... 30 turns left out" in cli(*arguments, "--keep", "30:33").stdout
    assert "holds 3 of the 40 turns" in (tmp_path / "r.html").read_text("utf-8")
    assert "START:STOP" in cli(*arguments, "--keep", "30", code=2).stderr
