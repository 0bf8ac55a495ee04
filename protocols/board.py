"""The blackboard, and the record of who wrote what on it."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Any

from bitarray import bitarray, frozenbitarray

from streamlb.model import InputError, Layout, whole

from .messages import Message

TURN_BYTES = 16
"""What the record of one turn takes, besides its bits."""


class Record:
    """The referee's side of the board. With `keep`, only that many of the latest bits are held, and no turns."""

    def __init__(self, layout: Layout | None, left: list[int], keep: int | None = None) -> None:
        self.layout, self.left, self.keep = layout, left, keep
        self.bits = bitarray(endian="big")
        self.length = self.turns = 0
        self.machines, self.starts = array("q"), array("q")
        self.last: tuple[int, int, frozenbitarray] | None = None
        self.unpadded: Record | None = None
        """The turns as they stood when the protocol was done, if zeros were written after that."""

    def append(self, machine: int, bits: frozenbitarray) -> None:
        self.last, length = (machine, self.length, bits), len(bits)
        self.left[machine] -= length
        self.length += length
        self.turns += 1
        if self.keep is None:
            self.bits += bits
            self.machines.append(machine)
            self.starts.append(self.length - length)
        elif self.keep:
            self.bits += bits
            if len(self.bits) > 2 * self.keep:
                del self.bits[: -self.keep]


class Turns(Sequence[Message]):
    """The messages on a board, in order."""

    __slots__ = ("_record",)

    def __init__(self, record: Record) -> None:
        self._record = record

    def __len__(self) -> int:
        return self._record.turns

    def __getitem__(self, index: Any) -> Any:
        record, found = self._record, range(len(self))[index]
        if isinstance(found, range):
            return [self[at] for at in found]
        if found == record.turns - 1 and record.last is not None:
            return Message(*record.last, record.layout)
        if record.keep is not None:
            raise InputError("all turns but the last were discarded, and only counted; run with transcript='keep'")
        start, stop = record.starts[found], record.starts[found + 1] if found + 1 < record.turns else record.length
        return Message(record.machines[found], start, frozenbitarray(record.bits[start:stop]), record.layout)

    def __repr__(self) -> str:
        return f"<{len(self):,} turns>"


class Board:
    """The bits written so far, read-only. An index gives 0 or 1, and a slice gives a `frozenbitarray`."""

    __slots__ = ("_record",)

    def __init__(self, record: Record) -> None:
        self._record = record

    def __len__(self) -> int:
        return self._record.length

    def __getitem__(self, index: int | slice) -> Any:
        record = self._record
        if record.keep is None:
            found = record.bits[index]
            return found if isinstance(found, int) else frozenbitarray(found)
        places = range(record.length)[index]
        if isinstance(places, int):
            return self[places : places + 1][0]
        if not places:
            return frozenbitarray()
        low, high = min(places[0], places[-1]), max(places[0], places[-1]) + 1
        if low < record.length - record.keep:
            raise InputError(f"the protocol read further back than its lookback of {record.keep} bits; raise that")
        dropped = record.length - len(record.bits)
        return frozenbitarray(record.bits[low - dropped : high - dropped][:: places.step])

    def __iter__(self) -> Iterator[int]:
        return iter(self[:])

    def count(self, bit: int = 1) -> int:
        """How many of the bits are 1, or 0."""
        return int((self._record.bits if self._record.keep is None else self[:]).count(bit))

    def left(self, machine: int) -> int:
        """The bits that a machine may still write."""
        return self._record.left[whole("machine", machine, 0, len(self._record.left) - 1)]

    @property
    def turns(self) -> Turns:
        """The messages so far. Who wrote each, and how long it is, follow from the bits before it.

        The zeros that fill the board after `DONE` are no messages.
        """
        return Turns(self._record.unpadded or self._record)

    @property
    def last(self) -> Message:
        """The latest message. It can be read whatever the `lookback`."""
        record = self._record.unpadded or self._record
        if record.last is None:
            raise InputError("the board is empty, so it has no last message; test `turn.index > 0` first")
        return Message(*record.last, record.layout)

    def __repr__(self) -> str:
        return f"<Board: {len(self):,} bits>"
