"""Running a protocol turn by turn, holding each machine to b bits and guarding against side channels."""

import math
from typing import Any, NamedTuple

import numpy as np
from bitarray import bitarray, frozenbitarray

from streamlb import Coins, InputError, Source, StreamlbError
from streamlb.model.coins import root_key
from streamlb.model.context import raise_if_stopped, serial_blas
from streamlb.model.guard import Guard
from streamlb.model.validate import MAX_ARRAY_BYTES, one_of, size_text, whole

from .board import Board, Record, Turns
from .result import BlackboardParameters, ProtocolRun

_HOOKS = ("budget", "lookback", "speaker", "length", "write", "estimate")


class ProtocolError(StreamlbError):
    """A protocol broke a rule of Definition 2."""


class Turn(NamedTuple):
    """What a hook is told besides the board. All of it is public."""

    index: int  # type: ignore[assignment]
    """The number of turns so far."""
    machine: int
    """The speaker; -1 in `speaker` and `estimate`."""
    left: int
    """The bits that the speaker may still write."""
    m: int
    n: int
    b: int
    shape: tuple[int, ...]
    """The shape of one sample."""
    seed: int
    shared: Coins
    """Public coins that are the same all through the run."""

    @property
    def coins(self) -> Coins:
        """Public coins that are new for each turn. They are `shared.child(index)`, so any hook can recall them."""
        return self.shared.child(self.index)


def _nearest_divisors(total: int, wanted: int) -> list[int]:
    """The divisors on either side of `wanted`, as far as a short search finds them."""
    small = [m for m in range(1, min(math.isqrt(total), 10**6) + 1) if total % m == 0]
    divisors = {*small, *(total // m for m in small)}
    above = [m for m in divisors if m > wanted]
    return [max(m for m in divisors if m < wanted), *([min(above)] if above else [])]


def _as_bits(written: Any, where: str) -> bitarray:
    if isinstance(written, bitarray):
        return written
    values = np.asarray(list(map(int, written)) if isinstance(written, str) and written.isdigit() else written)
    if values.dtype.kind not in "biuf" or not np.isin(values, (0, 1)).all():
        raise ProtocolError(f"{where} returned {written!r}; return a bitarray, 0s and 1s, or booleans")
    return bitarray(values.astype(bool).ravel().tolist())


def simulate(protocol: Any, source: Source, seed: int, transcript: str) -> ProtocolRun:
    """Run `protocol` on `source`."""
    m, shape = whole("machines", protocol.machines), source.sample_shape
    if source.n % m:
        nearest = " or ".join(map(str, _nearest_divisors(source.n, m)))
        raise InputError(f"machines={m} does not divide N = {source.n:,}; use {nearest} machines")
    n, guard = source.n // m, Guard(protocol, _HOOKS, "write on the board anything that must be remembered")
    b = whole("the budget b", guard.call("budget", protocol.budget, shape, n), 0)
    keeping = one_of("transcript", transcript, ("keep", "discard")) == "keep"
    record = Record(None if keeping else guard.call("lookback", protocol.lookback, shape, n))
    if record.keep is None and m * (b // 8 + 24) > MAX_ARRAY_BYTES:
        remedy = "pass transcript='discard'" if keeping else "give the protocol a lookback()"
        raise InputError(
            f"the transcript of {m * b:,} bits and its turns would take {size_text(m * (b / 8 + 24))}, past the limit "
            f"of {size_text(MAX_ARRAY_BYTES)}; use fewer machines, or {remedy}"
        )
    board, left, bits = Board(record), [b] * m, bitarray()
    public = (m, n, b, shape, seed, Coins(root_key(seed, "protocol coins")))
    with serial_blas:
        while record.length < m * b:
            raise_if_stopped()
            index = record.turns
            thorough = index & (index + 1) == 0
            chosen = guard.call(
                f"speaker at turn {index}",
                protocol.speaker,
                board,
                Turn(index, -1, 0, *public),
                thorough=thorough,
            )
            machine = whole("the speaker", chosen, 0, m - 1)
            turn = Turn(index, machine, left[machine], *public)
            length = guard.call(f"length at turn {index}", protocol.length, board, turn, thorough=thorough)
            if not turn.left or whole("a turn's length", length) > turn.left:
                raise ProtocolError(
                    f"machine {machine} would write bit {b + 1} at turn {index}, past its budget b = {b}; "
                    "raise the budget, or choose a speaker with bits left"
                )
            where, shard = f"write at turn {index}", source.shard(machine * n, (machine + 1) * n)
            bits = _as_bits(guard.call(where, protocol.write, shard, board, turn, thorough=thorough), where)
            if len(bits) != length:
                raise ProtocolError(
                    f"machine {machine} wrote {len(bits)} bits at turn {index}, where the turn has {length} and its "
                    f"budget is b = {b}; write exactly that many, or set each turn's bits in length()"
                )
            record.append(machine, bits)
            left[machine] -= len(bits)
        estimate = guard.call("estimate", protocol.estimate, board, Turn(record.turns, -1, 0, *public))
    if keeping:
        record.bits = frozenbitarray(record.bits)
    else:
        record.keep, record.bits = 0, bitarray()
    kept = record.bits if isinstance(record.bits, frozenbitarray) else None
    return ProtocolRun(estimate, BlackboardParameters(m, n, b), kept, Turns(record), frozenbitarray(bits))
