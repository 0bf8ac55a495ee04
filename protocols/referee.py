"""The rules of Definition 2, applied one turn at a time.

A referee holds only what is public. So a local run, each Dask worker, the exact calculation of information and the
reader of a stored transcript can all follow a run with one, and they agree.
"""

import copy
import math
import numbers
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from bitarray import bitarray, frozenbitarray

from streamlb.model import (
    MAX_ARRAY_BYTES,
    Coins,
    Guard,
    InputError,
    Source,
    fits_in_memory,
    raise_if_stopped,
    root_key,
    size_text,
    under_rules,
    whole,
)

from .board import TURN_BYTES, Board, Record
from .errors import ProtocolError
from .messages import as_bits, as_layout, encode
from .shard import Shard
from .turn import DONE, Origin, Turn, frozen

_HOOKS = ("layout", "count_rounds", "budget", "lookback", "speaker", "length", "write", "summarize", "estimate")
_recent = threading.local()

Speak = Callable[["Referee", Turn], frozenbitarray]
"""Gets one turn's bits from the machine whose turn it is."""


def _guard_of(protocol: Any) -> Guard:
    """This thread's latest guard if it still holds, since making one costs as much as dozens of turns."""
    known, guard = getattr(_recent, "guarded", (None, None))
    if guard is None or known is not protocol or guard.changed():
        guard = Guard(protocol, _HOOKS, "write on the board anything that must be remembered")
        _recent.guarded = protocol, guard
    return guard


class Rules:
    """A protocol made ready for one sample shape, one n and one seed. It holds nothing of any run."""

    def __init__(self, protocol: Any, shape: tuple[int, ...], n: int, seed: int) -> None:
        self.protocol, self.m, self.n, self.shape = protocol, whole("machines", protocol.machines), n, shape
        self.seed, self.dtype = whole("seed", seed, 0), np.dtype(protocol.sample_dtype).type
        if self.dtype not in (np.float64, np.int64):
            raise InputError(f"sample_dtype={protocol.sample_dtype!r} is not allowed; use np.float64 or np.int64")
        fits_in_memory(f"the budgets of {self.m:,} machines", self.m, "use fewer machines")
        self.guard = guard = _guard_of(protocol)
        formats = guard.call("layout", protocol.layout, shape, n)
        self.layout = None if formats is None else as_layout(formats)
        self.b = whole("the budget b", guard.call("budget", protocol.budget, shape, n), 0)
        self.hooks = {name: getattr(protocol, name) for name in _HOOKS}
        # The referee knows what the base class's own hooks would answer, and so need not call them.
        self.custom = {name for name in _HOOKS if getattr(self.hooks[name], "__module__", "") != "protocols.protocol"}
        if self.dtype is np.int64:  # whole numbers are exact or overflow, as they are in an algorithm
            self.hooks = {name: under_rules(hook) for name, hook in self.hooks.items()}
        self.usual_length = self._usual_length()
        self.public = (self.m, n, self.b, shape, Origin(self.seed), Coins(root_key(seed, "protocol coins")))
        self.rounding = Coins(root_key(seed, "message rounding"))

    def _usual_length(self) -> int:
        if self.protocol.bits_per_turn is not None:
            return whole("bits_per_turn", self.protocol.bits_per_turn)
        if self.layout is not None:
            return self.layout.s
        rounds = whole("rounds", self.guard.call("count_rounds", self.protocol.count_rounds, self.shape, self.n))
        if self.b % rounds and "length" not in self.custom:
            raise ProtocolError(
                f"the budget b = {self.b} cannot be split into {rounds} equal rounds; b counts all that a machine "
                "writes, so return rounds times the bits of one message"
            )
        return max(1, self.b // rounds)

    def require_room(self, turns: int, remedy: str) -> None:
        """Refuse a transcript of this many turns if it is too big to hold."""
        needed = self.m * self.b // 8 + TURN_BYTES * turns
        if needed > MAX_ARRAY_BYTES:
            raise InputError(
                f"the transcript of {self.m * self.b:,} bits in {turns:,} turns would take "
                f"{size_text(min(needed, 10**300))}, past the limit of {size_text(MAX_ARRAY_BYTES)}; {remedy}"
            )


def rules_for(protocol: Any, shape: tuple[int, ...], total: int, seed: int) -> Rules:
    """The protocol's rules when N = `total` samples are dealt out equally."""
    m = whole("machines", protocol.machines)
    if total % m:
        small = [k for k in range(1, min(math.isqrt(total), 10**6) + 1) if total % k == 0]
        divisors = sorted({*small, *(total // k for k in small)})
        nearest = [k for k in divisors if k < m][-1:] + [k for k in divisors if k > m][:1]
        raise InputError(f"machines={m} does not divide N = {total:,}; use {' or '.join(map(str, nearest))} machines")
    return Rules(protocol, shape, total // m, seed)


def locally(source: Source) -> Speak:
    """Machines that take consecutive shards of `source`, in this process."""
    return lambda referee, turn: referee.message(turn, source, turn.machine * turn.n)


class Referee:
    """One run's board and budgets. A turn is `next_turn`, then `message`, then `post`."""

    def __init__(self, rules: Rules, keep: int | None = None) -> None:
        self.rules, self.record = rules, Record(rules.layout, [rules.b] * rules.m, keep)
        self._board = Board(self.record)
        self._summary: Any = None

    def fork(self) -> "Referee":
        """A copy that can go its own way."""
        other, record = copy.copy(self), copy.copy(self.record)
        record.bits, record.left = record.bits.copy(), record.left.copy()
        record.machines, record.starts = record.machines[:], record.starts[:]
        other.record, other._board = record, Board(record)
        return other

    def _ask(self, hook: str, turn: Turn, *shard: Shard) -> Any:
        # Large arrays are compared at turns 0, 1, 2, 3, 4, 7, 8, 15, 16, ...: both parities, at a bounded cost.
        at, rules = turn.index, self.rules
        thorough = at & (at + 1) == 0 or at & (at - 1) == 0
        method = rules.hooks[hook]
        return rules.guard.call(f"{hook} at turn {at}", method, *shard, self._board, turn, thorough=thorough)

    def _between_turns(self) -> Turn:
        return Turn(self.record.turns, -1, 0, 0, self._summary, *self.rules.public)

    def next_turn(self) -> Turn | None:
        """The next turn, decided from the board alone, or None if every machine has written b bits."""
        rules, index = self.rules, self.record.turns
        if self.record.length == rules.m * rules.b:
            return None
        raise_if_stopped()
        machine = index % rules.m
        if "speaker" in rules.custom:
            chosen = self._ask("speaker", self._between_turns())
            if chosen is DONE:
                self._pad()
                return None
            if not (isinstance(chosen, numbers.Integral) and 0 <= int(chosen) < rules.m):
                raise ProtocolError(
                    f"speaker returned {chosen!r} at turn {index}; return a machine from 0 to {rules.m - 1}, "
                    "or protocols.DONE"
                )
            machine = int(chosen)
        left = self.record.left[machine]
        turn = Turn._make((index, machine, left, min(rules.usual_length, left), self._summary, *rules.public))
        if left and "length" in rules.custom:
            length = self._ask("length", turn)
            if not (isinstance(length, numbers.Integral) and int(length) > 0):
                raise ProtocolError(
                    f"length returned {length!r} at turn {index}; return a whole number of at least 1, since a "
                    "protocol with empty turns may never end"
                )
            turn = turn._replace(length=int(length))
        if not 0 < turn.length <= left:
            raise ProtocolError(
                f"machine {machine} would write bit {rules.b + 1} at turn {index}, past its budget b = {rules.b}; "
                "raise the budget, choose a speaker with board.left(machine) > 0, or end with protocols.DONE"
            )
        return turn

    def _pad(self) -> None:
        self.record.unpadded = copy.copy(self.record)
        for machine, left in enumerate(self.record.left):
            if left:
                self.record.append(machine, frozenbitarray(left, "big"))

    def message(self, turn: Turn, samples: Source, start: int) -> frozenbitarray:
        """What the speaker writes if it holds the n samples from `start` on."""
        rules, is_open = self.rules, [True]
        shard = Shard(samples, start, rules.n, turn.machine * rules.n, is_open, rules.dtype)
        try:
            written = self._ask("write", turn, shard)
        finally:
            is_open[0] = False
        if rules.layout is not None and isinstance(written, dict):
            written = encode(rules.layout, written, rules.rounding.child(turn.index))
        bits = as_bits(written, turn.index)
        if len(bits) != turn.length:
            over = f", so bit {rules.b + 1} is past its budget" if len(bits) > turn.left else ""
            raise ProtocolError(
                f"machine {turn.machine} wrote {len(bits)} bits at turn {turn.index}, where the turn has "
                f"{turn.length} and b = {rules.b}{over}; write exactly turn.length bits, or change budget(), rounds, "
                "bits_per_turn or length()"
            )
        return bits

    def post(self, turn: Turn, bits: frozenbitarray) -> None:
        """Put the turn's bits on the board."""
        self.record.append(turn.machine, bits)
        if self.record.keep is None and turn.index & 0xFFFF == 0xFFFF:
            self.rules.require_room(turn.index, "write more bits in each turn")
        if "summarize" in self.rules.custom:
            summary = self._ask("summarize", turn)
            if summary is not self._summary:
                self._summary = frozen(summary)

    def play(self, speak: Speak) -> Record:
        """Take turns until the board is full."""
        while (turn := self.next_turn()) is not None:
            self.post(turn, speak(self, turn))
        return self.record

    def follow(self, bits: bitarray) -> Turn | None:
        """Post bits that were written elsewhere, as far as they make whole turns, and return the next turn."""
        at = 0
        while (turn := self.next_turn()) is not None and at + turn.length <= len(bits):
            self.post(turn, frozenbitarray(bits[at : at + turn.length]))
            at += turn.length
        return turn

    def estimate(self) -> Any:
        """The protocol's answer, from the full board."""
        return self.rules.guard.call("estimate", self.rules.hooks["estimate"], self._board, self._between_turns())
