"""Messages: bits on the board, and the numbers that they stand for under a layout."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bitarray import bitarray, frozenbitarray

from streamlb.model import Coins, Format, InputError, Layout, Paused

from .errors import ProtocolError

Formats = Mapping[str, Format] | Layout

_ONE_BIT = (frozenbitarray("0", "big"), frozenbitarray("1", "big"))


def as_layout(formats: Formats) -> Layout:
    """A `Layout`, from itself or from a dict of formats."""
    return formats if isinstance(formats, Layout) else Layout(formats)


def encode(layout: Formats, fields: dict[str, Any], coins: Coins | None = None) -> frozenbitarray:
    """Round each field onto its format's grid, and return exactly the layout's bits.

    >>> import protocols, streamlb as sl
    >>> layout = {"index": sl.Int((), bits=3, signed=False), "value": sl.Fixed((), bits=4, limit=7.0)}
    >>> bits = protocols.encode(layout, {"index": 5, "value": -2.2})
    >>> bits.to01(), float(protocols.decode(layout, bits).value)
    ('1011110', -2.0)

    Args:
        layout: a dict from each field's name to its format, as for an algorithm's state.
        fields: a value for every field.
        coins: what stochastic rounding draws on, such as `turn.coins`.
    """
    return as_layout(layout).pack(fields, coins)


def decode(layout: Formats, bits: bitarray) -> Any:
    """The fields that `bits` stands for, as attributes."""
    return as_layout(layout).unpack(bits)


def as_bits(written: Any, turn: int) -> frozenbitarray:
    """What a `write` hook returned, as bits that it can no longer change."""
    if type(written) in (frozenbitarray, Paused) and written.endian == "big":
        return written
    if isinstance(written, int | np.bool_ | np.integer) and 0 <= written <= 1:
        return _ONE_BIT[int(written)]
    if isinstance(written, bitarray) or (isinstance(written, str) and not written.strip("01")):
        return frozenbitarray(written, "big")
    values = np.asarray(written, dtype=None if isinstance(written, np.ndarray) else object)
    if values.dtype != bool and not ((values == 0) | (values == 1)).all():
        raise ProtocolError(
            f"write at turn {turn} returned {reprlib.repr(written)}; return a bitarray, 0s and 1s, or booleans. "
            "To write numbers, declare their formats in layout() and return a dict"
        )
    bits = bitarray(endian="big")
    bits.pack(values.astype(bool).tobytes())
    return frozenbitarray(bits)


@dataclass(frozen=True, slots=True)
class Message:
    """The bits that one machine wrote in one turn, and the place of the first on the board."""

    machine: int
    start: int
    bits: frozenbitarray
    _layout: Layout | None = field(default=None, repr=False, compare=False)

    @property
    def fields(self) -> Any:
        """The bits decoded with the protocol's `layout`, as attributes."""
        if self._layout is None:
            raise InputError("this protocol has no layout(), so a message has no fields; read its .bits")
        return self._layout.unpack(self.bits)
