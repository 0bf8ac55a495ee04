"""The blackboard, and the record of who wrote what on it."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from bitarray import bitarray, frozenbitarray

from streamlb import InputError


class Message(NamedTuple):
    """The bits that one machine wrote in one turn, and the place of the first on the board."""

    machine: int
    start: int
    bits: frozenbitarray


class Record:
    """The simulator's side of the board. With `keep`, only that many of the latest bits are held."""

    def __init__(self, keep: int | None = None) -> None:
        self.keep = keep
        self.bits = bitarray(endian="big")
        self.length = self.turns = 0
        self.machines, self.starts = array("q"), array("q")

    def append(self, machine: int, bits: bitarray) -> None:
        self.bits.extend(bits)
        if self.keep is None:
            self.machines.append(machine)
            self.starts.append(self.length)
        elif len(self.bits) > 2 * self.keep:
            del self.bits[: len(self.bits) - self.keep]
        self.length += len(bits)
        self.turns += 1


class Turns(Sequence[Message]):
    """The messages on a board, in order."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def __len__(self) -> int:
        return self._record.turns

    def __getitem__(self, index: Any) -> Any:
        record, found = self._record, range(len(self))[index]
        if isinstance(found, range):
            return [self[at] for at in found]
        if record.keep is not None:
            raise InputError("the turns were discarded, and only counted; run with transcript='keep'")
        start, stop = (
            record.starts[found],
            record.starts[found + 1] if found + 1 < len(self) else record.length,
        )
        return Message(record.machines[found], start, frozenbitarray(record.bits[start:stop]))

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
        record, found = self._record, range(len(self))[index]
        dropped = record.length - len(record.bits)
        places = range(found, found + 1) if isinstance(found, int) else found
        if places and record.keep is not None and min(places[0], places[-1]) < record.length - record.keep:
            raise InputError(f"the protocol read further back than its lookback of {record.keep} bits; raise that")
        if isinstance(found, int):
            return record.bits[found - dropped]
        stop = places.stop - dropped
        return frozenbitarray(
            record.bits[places.start - dropped : stop if stop >= 0 else None : places.step] if places else ""
        )

    @property
    def turns(self) -> Turns:
        """The messages so far. Who wrote each, and how long it is, follow from the bits before it."""
        return Turns(self._record)

    def __repr__(self) -> str:
        return f"<Board: {len(self):,} bits>"
