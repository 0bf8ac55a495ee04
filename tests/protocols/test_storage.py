"""The stored form of a transcript."""

import hashlib
import json
import random
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import protocols
import streamlb as sl
from protocols import TranscriptError
from protocols.frames import frames

HEADER = {
    "protocol": "SignVote(machines=2, bits=None, finish=None)",
    "m": 2,
    "n": 1,
    "b": 3,
    "turns": 2,
    "shape": [3],
    "seed": 0,
    "estimate": "[0. 0. 1.]",
    "bits_sent": 6,
    "layout": [{"name": "positive", "format": "Bits", "shape": [3], "per_pass": False, "overflow": "error"}],
}


def by_the_book(header=HEADER, table=(0, 1, 3, 3), bits=b"\xac"):
    """A file made from docs/stored-formats.md alone."""
    line = header if isinstance(header, bytes) else json.dumps(header).encode()
    content = b"streamlb transcript 1\n" + line + b"\n" + struct.pack(f"<{len(table)}q", *table) + bits
    return content + hashlib.sha256(content).digest()


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "file"

    def load(content):
        path.write_bytes(content)
        return protocols.load_transcript(path)

    return load


def test_version_1_is_as_documented(load, tmp_path):
    protocols.SignVote(machines=2).run([[1, -1, 1], [-1, 1, 1]]).save(tmp_path / "run")
    assert (tmp_path / "run").read_bytes() == by_the_book()
    transcript = load(by_the_book())
    assert (transcript.bits.to01(), transcript.turns[1].fields.positive.tolist()) == ("101011", [0, 1, 1])


@pytest.mark.parametrize(
    "protocol",
    [
        protocols.StateRelay(machines=3, algorithm=sl.PartialTrace(passes=2), engine="python"),
        protocols.DistributedPowerPCA(machines=2),
        protocols.SparseSearch(machines=6, bits=3),
        protocols.WriteData(machines=1),
    ],
)
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_a_stored_run_gives_the_same_turns_and_estimate(protocol, tmp_path):
    result = protocol.run(sl.TensorPCA(d=2, k=2).stream(6), seed=2**70)
    result.save(tmp_path / "run")
    transcript = protocols.load_transcript(tmp_path / "run")
    assert (transcript.bits, list(transcript.turns)) == (result.transcript, list(result.turns))
    assert (transcript.parameters, transcript.seed) == (result.parameters, 2**70)
    np.testing.assert_array_equal(protocol.estimate_from(transcript), result.estimate)
    assert protocols.Replay(transcript).html == result.replay().html


def test_another_protocols_transcript_is_refused(load):
    with pytest.raises(TranscriptError, match="b = 3"):
        protocols.QuantizedAverage(machines=2).estimate_from(load(by_the_book()))
    with pytest.raises(TranscriptError, match="turns"):
        protocols.SignVote(machines=2).estimate_from(load(by_the_book(table=(1, 0, 3, 3))))


def test_every_truncation_and_every_changed_byte_is_refused(load):
    good = by_the_book()
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], good[:at] + b" " + good[at:]):
            with pytest.raises(TranscriptError):
                load(bad)


numbers = st.sampled_from([0, 1, 2, 3, 4, -1, 10**9, 2**62, 2**63, 10**400, 1e308, 2.5, float("nan")])
anything = st.recursive(
    st.none() | st.booleans() | numbers | st.text(st.characters(), max_size=4) | st.sampled_from(["Fixed", "Int"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "shape"]), inner),
    max_leaves=4,
)
field_changes = st.dictionaries(st.sampled_from([*HEADER["layout"][0], "bits", "limit"]), anything, max_size=2)
table_entries = st.sampled_from([0, 1, 2, 3, -1, 2**40, 2**63 - 1])


@settings(max_examples=400)
@given(
    changes=st.dictionaries(st.sampled_from(list(HEADER)), anything, max_size=2),
    field=field_changes,
    table=st.just((0, 1, 3, 3)) | st.tuples(*[table_entries] * 4),
)
def test_a_file_with_a_good_checksum_is_refused_or_fully_usable(load, changes, field, table):
    content = by_the_book(HEADER | {"layout": [HEADER["layout"][0] | field]} | changes, table)
    try:
        transcript = load(content)
    except TranscriptError:
        return
    assert len(transcript.bits) == transcript.parameters.m * transcript.parameters.b == 6
    assert "slb-replay" in protocols.Replay(transcript).html.encode().decode()


@given(st.binary(max_size=200))
def test_arbitrary_bytes_are_refused(load, noise):
    for content in (noise, b"streamlb transcript 1\n" + noise, by_the_book(noise)):
        with pytest.raises(TranscriptError):
            load(content)


@pytest.mark.parametrize(
    "header",
    [HEADER | {"turns": 10**8}, HEADER | {"m": 10**9}, b"[" * 10**5, b"9" * 10**5, b" " * 2**23],
    ids=["turns", "machines", "nesting", "digits", "length"],
)
def test_a_header_cannot_make_the_reader_allocate(tmp_path, header):
    (tmp_path / "file").write_bytes(by_the_book(header))
    tracemalloc.start()
    with pytest.raises(TranscriptError, match="damaged"):
        protocols.load_transcript(tmp_path / "file")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def test_later_versions_and_bad_paths(load, tmp_path):
    with pytest.raises(TranscriptError, match="version 2.*upgrade"):
        load(b"streamlb transcript 2\n")
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(TranscriptError, match="not a file"):
            protocols.load_transcript(path)
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "folder", tmp_path / "absent" / "run"):
        with pytest.raises(sl.InputError, match="cannot write"):
            protocols.save_transcript(load(by_the_book()), path)
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


FIELDS = [
    {"name": "a", "format": "Fixed", "shape": [1], "bits": 3, "limit": 1.0},
    {"name": "a", "format": "Float", "shape": [], "exponent": 2, "mantissa": 1},
    {"name": "a", "format": "BlockFloat", "shape": [2], "bits": 2},
    {"name": "a", "format": "Int", "shape": [3, 1], "bits": 1, "signed": True},
]
ODD_VALUES = [
    0,
    1,
    2,
    -1,
    64,
    10**9,
    2**62,
    10**400,
    1e-320,
    1e308,
    float("inf"),
    None,
    True,
    "",
    "__class__",
    "\ud800",
]
ODD_VALUES += [{}, [], [[]], [0], [2**31], [2**62] * 64, [1] * 64, "stochastic", "saturate"]


def test_seeded_fuzz_of_well_signed_files_stays_within_small_memory(load):
    """Any layout, any cut of the board into turns and any bits, then a few odd values; the checksum is right."""
    rng, accepted = random.Random(0), 0
    protocols.Replay(load(by_the_book())).html  # noqa: B018  (imports are not the reader's memory)
    tracemalloc.start()
    for _ in range(600):
        field, b = dict(rng.choice(FIELDS)), rng.choice([3, 4, 15])
        cut = rng.choice([b, rng.randrange(1, b)])
        turns = [(machine, length) for length in (cut, b - cut) for machine in (0, 1) if length]
        header = HEADER | {"b": b, "turns": len(turns), "layout": [field]}
        for target in rng.choices([header, field, field], k=rng.randrange(3)):
            target[rng.choice(list(target))] = rng.choice(ODD_VALUES)
        table = [turn[column] for column in (0, 1) for turn in turns]
        try:
            transcript = load(by_the_book(header, table, rng.randbytes(-(-2 * b // 8))))
        except TranscriptError as error:
            assert len(str(error)) < 500  # noqa: PT017
            continue
        accepted += 1
        assert [(turn.machine, len(turn.bits)) for turn in transcript.turns] == turns
        assert len(list(frames(transcript, range(len(turns))))) == len(turns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 100 < accepted < 500
    assert peak < 2**24


class EveryFormat(protocols.Protocol):
    def layout(self, shape, n):
        formats = sl.Fixed(2, 5, 7.5), sl.Float(2, 4, 3), sl.BlockFloat(2, 6), sl.Int(2, 5), sl.Bits(2)
        return dict(zip("abcde", formats, strict=True))

    def write(self, shard, board, turn):
        return dict.fromkeys("abcd", shard[0]) | {"e": shard[0] > 0}

    def estimate(self, board, turn):
        return [message.fields.c.tolist() for message in board.turns]


def test_a_transcript_of_the_first_release_opens_and_is_written_alike():
    stored, rows = protocols.load_transcript(Path(__file__).parent / "released.transcript"), [[3, -7], [-1, 6]]
    for message, row in zip(stored.turns, rows, strict=True):
        assert [value.tolist() for value in vars(message.fields).values()] == [row] * 4 + [[v > 0 for v in row]]
    assert (EveryFormat(machines=2).estimate_from(stored), stored.bits_sent) == (rows, None)
    assert EveryFormat(machines=2).run(rows).transcript == stored.bits


def test_a_count_of_states_is_stored(tmp_path):
    class Level(protocols.Protocol):
        def layout(self, shape, n):
            return {"level": sl.States(5)}

        def write(self, shard, board, turn):
            return {"level": int(shard[0])}

        def estimate(self, board, turn):
            return int(board.last.fields.level)

    Level(machines=2).run([1, 4]).save(tmp_path / "run")
    stored = protocols.load_transcript(tmp_path / "run")
    assert (stored.layout.formats, Level(machines=2).estimate_from(stored)) == ({"level": sl.States(5)}, 4)


def test_a_transcript_is_read_only_by_a_class_that_writes_alike():
    class Doubled(protocols.SignVote):
        def estimate(self, board, turn):
            return 2 * super().estimate(board, turn)

    class Flipped(protocols.SignVote):
        def write(self, shard, board, turn):
            return super().write(-shard[:], board, turn)

    result = protocols.SignVote(machines=3).run(np.ones((3, 2)))
    np.testing.assert_array_equal(Doubled(machines=3).estimate_from(result.to_transcript()), 2 * result.estimate)
    with pytest.raises(protocols.TranscriptError, match="written by SignVote"):
        Flipped(machines=3).estimate_from(result.to_transcript())
