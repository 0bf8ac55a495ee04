"""A state's declared fields, and the memory that holds their values during a run."""

import math
from collections.abc import Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from bitarray import bitarray, frozenbitarray

from .._numba.jit import kernel
from ..coins import Coins
from ..errors import InputError, MemoryBudgetError
from ..validate import fits_in_memory, whole
from . import audit
from .audit import TALLY
from .formats import Bits, Format, RealFormat, States
from .packing import Codec
from .rounding import rounding_key
from .settling import coerce, settle

LINE = 8  # words in a cache line; vector loads are faster when each field starts on one


class Records(NamedTuple):
    """What a memory has recorded about its fields."""

    layout: "Layout"
    tally: np.ndarray
    ledgers: np.ndarray


@kernel(inline=True)
def to_line(words: np.ndarray) -> int:
    """The index of the first word that starts a cache line."""
    return -(np.int64(words.ctypes.data) >> 3) & (LINE - 1)  # type: ignore[return-value]


def padded(words: int) -> int:
    """The words of as many whole cache lines as hold these."""
    return -(-words // LINE) * LINE


class Layout(Mapping[str, int]):
    """The fields of a state, in order. As a mapping it gives each field's bits; `s` is their sum.

    >>> import streamlb as sl
    >>> sl.Layout({"u": sl.Fixed(3, bits=8, limit=1.0), "count": sl.Int((), bits=5)})
    u      24 bits  Fixed((3,), bits=8, limit=1.0)
    count   5 bits  Int((), bits=5)
    s      29 bits
    """

    def __init__(self, formats: Mapping[str, Format]) -> None:
        if not isinstance(formats, Mapping):
            raise InputError(f"the layout is {formats!r}; return a dict from each field's name to its format")
        self.formats = dict(formats.items())
        for name, declared in self.formats.items():
            if not (isinstance(name, str) and name.isidentifier() and not name.startswith("_")):
                raise InputError(f"{name!r} cannot name a field; use a Python name that does not start with '_'")
            if not isinstance(declared, Format):
                kinds = "Fixed, Float, BlockFloat, Int, Bits or States"
                raise InputError(f"field '{name}' is declared as {declared!r}; use {kinds}")
        self.s = sum(self.values())
        # Fields that change with each sample come first, so that they can be saved with one copy.
        self.offsets: dict[str, int] = {}
        self.words = self.changing_words = padded(TALLY * len(formats))
        for name, declared in sorted(self.formats.items(), key=lambda item: item[1].per_pass):
            self.offsets[name] = self.words
            self.words += padded(declared.size)
            if not declared.per_pass:
                self.changing_words = self.words

    @property
    def states(self) -> int | None:
        """The number of states, if a field is declared as `States` and s is below 64. Others count 2**bits."""
        formats = self.formats.values()
        if self.s >= 64 or not any(isinstance(declared, States) for declared in formats):
            return None
        return math.prod(f.count**f.size if isinstance(f, States) else 2**f.total_bits for f in formats)

    @cached_property
    def codec(self) -> Codec:
        return Codec([*self.formats.values()], [self.offsets[name] for name in self.formats])

    @cached_property
    def has_bits(self) -> bool:
        """Whether a field holds single bits, which its author may take for booleans."""
        return any(isinstance(declared, Bits) for declared in self.formats.values())

    @cached_property
    def ledgers(self) -> dict[str, slice]:
        """The words of each real field's ledger. They follow the fields, and are never rolled back with them."""
        places, start = {}, self.words
        for name, declared in self.formats.items():
            if isinstance(declared, RealFormat):
                never_rounds = declared.width == 64
                size = audit.ledger_size(1 if declared.as_whole or never_rounds else declared.size)
                places[name], start = slice(start, start + size), start + size
        return places

    @cached_property
    def all_words(self) -> int:
        """The words of a memory, with its ledgers."""
        fits_in_memory("simulating this state", self.words, "declare fewer entries")
        return max((place.stop for place in self.ledgers.values()), default=self.words)

    @cached_property
    def blank_tally(self) -> np.ndarray:
        """The fields' tallies as a run begins."""
        tally = np.zeros((len(self), TALLY))
        for row, name in zip(tally, self, strict=True):
            if place := self.ledgers.get(name):
                row[[audit.LEDGER_START, audit.LEDGER_SIZE]] = place.start, place.stop - place.start
        return tally

    def __getitem__(self, name: str) -> int:
        return self.formats[name].total_bits

    def __iter__(self) -> Any:
        return iter(self.formats)

    def __len__(self) -> int:
        return len(self.formats)

    def __repr__(self) -> str:
        rows = [(name, self[name], repr(declared)) for name, declared in self.formats.items()] + [("s", self.s, "")]
        left, right = max(len(row[0]) for row in rows), len(f"{self.s:,}")
        return "\n".join(f"{name:<{left}}  {bits:>{right},} bits  {text}".rstrip() for name, bits, text in rows)

    def require_within(self, memory: int | None) -> None:
        """Raise `MemoryBudgetError` if s is above `memory` bits."""
        if memory is not None and self.s > whole("memory", memory, 0):
            parts = ", ".join(f"{name}: {bits:,}" for name, bits in self.items())
            raise MemoryBudgetError(
                f"the state takes {self.s:,} bits ({parts}), over the budget of {int(memory):,}; "
                "use fewer bits or entries, or raise memory="
            )

    def pack(self, fields: dict[str, Any], coins: Coins | None = None) -> frozenbitarray:
        """Round a value for each field onto its grid, and return exactly s bits. Stochastic rounding needs `coins`."""
        if not isinstance(fields, dict) or fields.keys() != self.formats.keys():
            given = f"the fields {list(fields)}" if isinstance(fields, dict) else f"type {type(fields).__name__}"
            raise InputError(f"the message has {given}; give a dict with a value for each of {list(self)}")
        if coins is None and any(declared.is_stochastic for declared in self.formats.values()):
            raise InputError("the layout rounds stochastically, and no coins were given; pass coins=turn.coins")
        memory = Memory(self)
        for index, (name, declared) in enumerate(self.formats.items()):
            key = np.uint64(0 if coins is None else rounding_key(coins.key, index))
            value = coerce(name, declared, fields[name])
            memory.fields[name][:], _ = settle(name, declared, value, key, "a message")
        return memory.pack()

    def unpack(self, bits: bitarray) -> SimpleNamespace:
        """The fields that s bits stand for, as attributes."""
        return Memory(self, bits).snapshot()


class Memory:
    """The values of a state's fields, which always lie on their grids, starting from `bits` or from zeros."""

    def __init__(self, layout: Layout, bits: bitarray | None = None, records: Records | None = None) -> None:
        room = np.zeros(layout.all_words + LINE, np.int64)
        start = to_line(room)
        self.layout, self.words = layout, room[start : start + layout.all_words]
        self._reals = self.words.view(np.float64)
        self.tally = np.ndarray((len(layout.formats), TALLY), np.float64, self._reals)
        """A row of bookkeeping for each field. No hook can read it."""
        if records is not None and (records.layout, records.layout.ledgers) == (layout, layout.ledgers):
            self.tally[:], self._reals[layout.words :] = records.tally, records.ledgers
        else:
            self.tally[:] = layout.blank_tally
        if bits is not None:
            layout.codec.unpack(bits, self.words)

    def ledger(self, name: str) -> np.ndarray:
        """Where a real field's audits are entered."""
        return self._reals[self.layout.ledgers[name]]

    def records(self) -> Records:
        """The tallies and ledgers, for a memory that takes over from this one."""
        return Records(self.layout, self.tally, self._reals[self.layout.words :])

    def losses(self) -> dict[str, audit.Loss]:
        """The worst that rounding has done to each real field that has changed."""
        real = {name: declared for name, declared in self.layout.formats.items() if isinstance(declared, RealFormat)}
        judged = {name: audit.judge(self.fields[name], self.ledger(name), real[name]) for name in real}
        return {name: loss for name, loss in judged.items() if loss is not None}

    def saturations(self) -> dict[str, int]:
        """How many values each saturating field has clipped."""
        counts = zip(self.layout.formats.items(), self.tally[:, audit.SATURATED], strict=True)
        return {name: int(count) for (name, declared), count in counts if declared.overflow == "saturate"}

    @cached_property
    def fields(self) -> dict[str, np.ndarray]:
        """A flat view of each field."""
        offsets, formats = self.layout.offsets, self.layout.formats
        return {name: self.words[offsets[name] :][: d.size].view(d.dtype) for name, d in formats.items()}

    def pack(self) -> frozenbitarray:
        """The state as exactly s bits."""
        return self.layout.codec.pack(self.words)

    def copy_of(self, name: str) -> Any:
        """A field's value, sharing nothing with the state."""
        declared, flat = self.layout.formats[name], self.fields[name]
        if declared.shape:
            return flat.reshape(declared.shape).copy()
        return flat[0] if declared.dtype is np.float64 else int(flat[0])

    def snapshot(self) -> SimpleNamespace:
        """Copies of all the fields, as attributes."""
        return SimpleNamespace(**{name: self.copy_of(name) for name in self.fields})
