"""Definition 2: turns, budgets, coins, and the guard against side channels."""

import functools

import numpy as np
import pandas as pd
import pytest
from bitarray import bitarray
from hypothesis import given
from hypothesis import strategies as st

import protocols
import streamlb as sl
from protocols import ProtocolError

DATA = np.array([1.0, 2.0, -3.0, 1.0, 5.0, -1.0])


class Base(protocols.Protocol):
    machines: int = 3
    b: int = 1

    def budget(self, shape, n):
        return self.b

    def write(self, shard, board, turn):
        return [shard[:].sum() > 0] * turn.length

    def estimate(self, board, turn):
        return board[:].to01()


def variant(**members):
    return type("Variant", (Base,), members)


def schedule(result):
    return [(turn.machine, len(turn.bits)) for turn in result.turns]


def test_the_common_schedules_need_one_line_at_most():
    assert schedule(Base(b=4).run(DATA)) == [(0, 4), (1, 4), (2, 4)]
    assert schedule(variant(rounds=2)(b=4).run(DATA)) == [(0, 2), (1, 2), (2, 2)] * 2
    assert schedule(variant(bits_per_turn=1)(b=4).run(DATA)) == [(0, 1), (1, 1), (2, 1)] * 4
    assert variant(bits_per_turn=3)(b=4).run(DATA).estimate == "111000111101"


def test_the_speaker_can_follow_the_board():
    def speaker(self, board, turn):
        order = [0, 1, 2] if not len(board) or board[-1] == 0 else [2, 1, 0]
        return next(machine for machine in order if board.left(machine))

    protocol = variant(speaker=speaker, bits_per_turn=1)(b=2)
    assert [machine for machine, _ in schedule(protocol.run(DATA))] == [0, 2, 2, 1, 0, 1]
    assert [machine for machine, _ in schedule(protocol.run(-DATA))] == [0, 0, 1, 2, 1, 2]


def test_ending_early_still_costs_b_bits_each():
    result = variant(speaker=lambda self, board, turn: protocols.DONE if len(board) else 2, bits_per_turn=1)(b=3).run(
        DATA
    )
    assert (result.estimate, schedule(result)) == ("100000000", [(2, 1), (0, 3), (1, 3), (2, 2)])


def test_no_bits_at_all():
    result = Base(b=0).run(DATA)
    assert (result.estimate, len(result.turns)) == ("", 0)


@pytest.mark.parametrize(
    "bits", ["101", [1, 0, 1], (True, False, True), np.array([1.0, 0, 1]), bitarray("101", "little"), [[1], [0], [1]]]
)
def test_the_forms_of_a_message(bits):
    assert variant(write=lambda *_: bits)(b=3, machines=1).run(DATA).estimate == "101"


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"write": lambda *_: [1, 1, 1]}, "bit 3 is past its budget"),
        ({"write": lambda *_: 1}, "wrote 1 bits at turn 0, where the turn has 2"),
        ({"speaker": lambda *_: 0}, "machine 0 would write bit 3 at turn 1"),
        ({"length": lambda *_: 3}, "would write bit 3"),
        ({"length": lambda *_: 0}, "may never end"),
        ({"speaker": lambda *_: 3}, "from 0 to 2"),
        ({"speaker": lambda *_: -1}, "from 0 to 2"),
        ({"speaker": lambda *_: None}, "speaker returned None"),
        ({"rounds": 3}, "3 equal rounds"),
        ({"budget": protocols.Protocol.budget}, "has no budget"),
        ({"summarize": lambda *_: (1, [])}, "returned a list"),
        *[({"write": lambda *_, v=v: v}, "0s and 1s") for v in (None, 2, [1, -1], [0.5, 1], "1x", {"a": 1}, b"01")],
    ],
)
def test_broken_rules(members, message):
    with pytest.raises(ProtocolError, match=message):
        variant(**members)(b=2).run(DATA)


def test_coins_are_public_and_follow_the_seed():
    class Masked(Base):
        def write(self, shard, board, turn):
            return int(shard[0] > 0) ^ turn.coins.integer(2)

        def estimate(self, board, turn):
            return [bit ^ turn.shared.child(at).integer(2) for at, bit in enumerate(board)]

    data = np.random.default_rng(0).standard_normal(200)
    first, again, other = (Masked(machines=200).run(data, seed=seed) for seed in (1, 1, 2))
    assert first.estimate == other.estimate == list(data > 0)
    assert first.transcript == again.transcript
    assert 70 < (first.transcript ^ other.transcript).count() < 130


@given(keep=st.integers(0, 9), start=st.integers(-12, 12), stop=st.integers(-12, 12), step=st.sampled_from([1, 2, -1]))
def test_a_lookback_gives_the_same_bits_or_an_error(keep, start, stop, step):
    data = np.random.default_rng(keep).standard_normal(30)
    members = {"lookback": lambda *_: keep, "estimate": lambda self, board, turn: board[start:stop:step]}
    protocol, places = variant(**members)(machines=30), range(30)[start:stop:step]
    if places and min(places) < 30 - keep:
        with pytest.raises(sl.InputError, match="lookback"):
            protocol.run(data, transcript="discard")
    else:
        assert protocol.run(data, transcript="discard").estimate == bitarray((data > 0).tolist())[start:stop:step]


def test_a_layout_encodes_and_decodes_messages():
    class Largest(protocols.Protocol):
        rounds = 2

        def layout(self, shape, n):
            return {"index": sl.Int((), 1, signed=False), "value": sl.Fixed((), 4, 7.0)}

        def write(self, shard, board, turn):
            return {"index": shard[:].argmax(), "value": shard[:].max() + 0.2}

        def estimate(self, board, turn):
            return [(message.fields.index, message.fields.value) for message in board.turns[:3]]

    result = Largest(machines=3).run(DATA)
    assert result.estimate == [(1, 2), (1, 1), (0, 5)]
    assert result.transcript.to01() == "100101000100101" * 2
    with pytest.raises(sl.StateOverflowError, match="'value' reached 10.2"):
        Largest(machines=3).run(2 * DATA)


def test_encoding_refuses_missing_fields_and_missing_coins():
    layout = {"x": sl.Fixed(4000, 2, 1.0, rounding="stochastic")}
    with pytest.raises(sl.InputError, match="a value for each"):
        protocols.encode(layout, {})
    with pytest.raises(sl.InputError, match="coins"):
        protocols.encode(layout, {"x": 0.3})
    bits = protocols.encode(layout, {"x": 0.3}, sl.Coins(np.uint64(1)))
    assert protocols.decode(layout, bits).x.mean() == pytest.approx(0.3, abs=0.025)


def run_writing(action, samples=DATA, **members):
    def write(self, shard, board, turn):
        action(self, shard, board, turn)
        return 1

    return variant(write=write, **members)().run(samples)


def test_notes_off_the_board_are_caught():
    shards, table, large = [], {}, np.zeros(10**4)
    for action in (
        lambda self, shard, board, turn: shards.append(shard),
        lambda self, shard, board, turn: table.update(note=shard[0]),
        lambda self, shard, board, turn: large.fill(turn.index == 2),
        lambda self, shard, board, turn: setattr(self, "note", 1),
        lambda self, shard, board, turn: setattr(type(self), "note", 1),
        lambda self, shard, board, turn: setattr(shard, "note", 1),
        lambda self, shard, board, turn: np.random.random(),
    ):
        with pytest.raises(sl.StateLeakError):
            run_writing(action)


def test_a_note_cannot_be_left_on_the_board_object_or_in_the_summary():
    with pytest.raises(AttributeError):
        run_writing(lambda self, shard, board, turn: setattr(board, "note", 1))
    with pytest.raises(sl.StateLeakError, match="read-only"):
        run_writing(
            lambda self, shard, board, turn: turn.index and turn.summary.fill(1), summarize=lambda *_: np.zeros(2)
        )


def test_a_shard_is_closed_after_its_turn():
    @functools.cache
    def hidden():
        return []

    def action(self, shard, board, turn):
        hidden().append(shard.shard(0, 1))
        hidden()[0][:]

    with pytest.raises(sl.StateLeakError, match="earlier turn|changed"):
        run_writing(action)


@pytest.mark.parametrize(
    "action",
    [
        lambda shard: shard[2],
        lambda shard: shard.shard(0, 4),
        lambda shard: shard.feed().read(0, 4),
        lambda shard: shard.feed().read(-1, 1),
        lambda shard: shard.feed().read(0, 2).fill(0),
        lambda shard: setattr(shard, "first", 2),
        lambda shard: setattr(shard, "n", 6),
    ],
)
def test_a_machine_cannot_reach_past_its_shard_or_alter_it(action):
    with pytest.raises(sl.StreamlbError):
        run_writing(lambda self, shard, board, turn: action(shard), DATA.copy())


def test_no_array_from_a_shard_leads_to_other_samples():
    def action(self, shard, board, turn):
        for array in (shard[:], np.asarray(shard), next(shard.blocks()), shard.feed().read(0, 2), shard[:, 0]):
            while isinstance(array.base, np.ndarray):
                array = array.base
            assert array.size <= 4
            assert array.base is None or all(name.startswith("_") for name in dir(array.base))
        assert shard[1, 1] == 4 * turn.machine + 3

    assert run_writing(action, np.arange(12.0).reshape(6, 2)).estimate == "111"


@pytest.mark.parametrize("samples", [DATA, DATA.tolist(), pd.Series(DATA), sl.TensorPCA(d=2, k=2).stream(6)], ids=type)
def test_no_hook_can_read_the_samples_through_a_variable(samples):
    for hook in ("write", "speaker", "estimate"):
        with pytest.raises(sl.StateLeakError, match="reach the samples through .*samples"):
            variant(**{hook: lambda *_: np.sum(samples[:]) > 0})().run(samples)


def test_a_view_of_the_samples_is_refused_and_a_column_beside_them_is_not():
    table = np.arange(12.0).reshape(6, 2)
    inside, beside = table[4:, 0], table[:, 1]
    with pytest.raises(sl.StateLeakError, match="'inside'"):
        variant(estimate=lambda *_: inside.sum())().run(table[:, 0])
    assert variant(estimate=lambda *_: beside.sum())().run(table[:, 0]).estimate == 36


def test_the_seed_that_hooks_see_does_not_lead_to_the_data():
    def guess(self, board, turn):
        assert 12345 not in turn
        return np.random.default_rng(turn.seed).standard_normal(6)

    data = np.random.default_rng(12345).standard_normal(6)
    first, again, other = (variant(estimate=guess)().run(data, seed=seed).estimate for seed in (12345, 12345, 1))
    assert (first == again).all()
    assert (first != data).all()
    assert (first != other).all()


class FirstShared(protocols.Protocol):
    """Two machines compare their keys' low bits, until both have a 1."""

    sample_dtype = np.int64
    bits_per_turn = 1

    def budget(self, shape, n):
        return n

    def speaker(self, board, turn):
        return protocols.DONE if turn.index % 2 == 0 and board[-2:].count() == 2 else turn.index % 2

    def write(self, shard, board, turn):
        assert shard[:].dtype == next(shard.shard(1, 3).blocks()).dtype == shard[[0]].dtype == np.int64
        assert shard.average() == pytest.approx(2**60)
        return shard[turn.round] & 1

    def estimate(self, board, turn):
        return board.count(1)


def test_whole_samples_keep_their_bits_and_padding_is_not_sent(tmp_path):
    keys = 2**60 + np.array([1, 0, 1, 0, 0, 0, 0, 1, 0, 1])
    result = FirstShared(machines=2).run(keys)
    assert (result.transcript.to01(), result.bits_sent, result.resources["product"]) == ("1000110000", 6, 10)
    assert FirstShared(machines=2).run(keys.tolist(), transcript="discard").bits_sent == 6
    result.save(tmp_path / "run")
    assert protocols.load_transcript(tmp_path / "run").bits_sent == 6
    with pytest.raises(sl.InputError, match="whole numbers"):
        FirstShared(machines=2).run(np.full(10, 0.5))


def test_the_zeros_after_done_are_no_messages():
    class FirstLarge(protocols.Protocol):
        def layout(self, shape, n):
            return {"v": sl.Int((), bits=8)}

        def speaker(self, board, turn):
            return protocols.DONE if turn.index and board.last.fields.v > 5 else turn.index

        def write(self, shard, board, turn):
            return {"v": shard[0]}

        def estimate(self, board, turn):
            return board.last.machine, [message.fields.v for message in board.turns], len(board)

    result = FirstLarge(machines=4).run([2, 7, 3, 4])
    assert result.estimate == FirstLarge(machines=4).estimate_from(result.to_transcript()) == (1, [2, 7], 32)


def test_a_protocol_on_integers_never_wraps_them():
    class Hash(protocols.Protocol):
        sample_dtype = np.int64
        whole: bool

        def layout(self, shape, n):
            return {"v": sl.Int((), bits=21)}

        def write(self, shard, board, turn):
            return {"v": (shard[:] * 1000003).sum() % 999983 if self.whole else shard[0] * 1000003 % 999983}

        def estimate(self, board, turn):
            return board.last.fields.v

    assert Hash(machines=1, whole=False).run([10**18]).estimate == 10**18 * 1000003 % 999983
    with pytest.raises(sl.StateOverflowError):
        Hash(machines=1, whole=True).run([10**18])
