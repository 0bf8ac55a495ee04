"""A finished board, apart from the code that wrote it, and its stored form, which docs/stored-formats.md specifies."""

import dataclasses
import os
from array import array
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bitarray import bitarray, frozenbitarray

from streamlb.model import (
    MAX_N,
    Bits,
    BlockFloat,
    Fixed,
    Float,
    InputError,
    Int,
    Layout,
    Sealed,
    States,
    stored_shape,
    whole,
)

from .board import TURN_BYTES, Record, Turns
from .errors import TranscriptError


@dataclass(frozen=True)
class BlackboardParameters:
    """The parameters of Definition 2: m machines, n samples on each, and b bits written by each."""

    m: int
    n: int
    b: int


@dataclass(frozen=True, eq=False)
class Transcript:
    """All m·b bits of a run, with who wrote them and how to decode them."""

    protocol: str
    """The protocol and its parameters, as text for people to read."""
    parameters: BlackboardParameters
    shape: tuple[int, ...]
    """The shape of one sample."""
    seed: int
    estimate_text: str
    """A shortened print of the estimate. `protocol.estimate_from(transcript)` gives the estimate itself."""
    _record: Record = field(repr=False)
    ending: str = ""
    """What the protocol has to say of its last message."""
    bits_sent: int | None = None
    """The bits before the zeros that follow `DONE`; None if a stored transcript does not say."""

    @property
    def bits(self) -> frozenbitarray:
        """The board."""
        assert isinstance(self._record.bits, frozenbitarray)
        return self._record.bits

    @property
    def turns(self) -> Turns:
        """Who wrote which bits."""
        return Turns(self._record)

    @property
    def layout(self) -> Layout | None:
        """The fields of a message, if the protocol declared them."""
        return self._record.layout

    @property
    def speakers(self) -> np.ndarray:
        """The machine of each turn."""
        return np.array(self._record.machines, np.int64)

    @property
    def lengths(self) -> np.ndarray:
        """The number of bits in each turn."""
        return np.diff(np.array(self._record.starts, np.int64), append=self._record.length)

    def matches(self, record: Record) -> bool:
        """Whether a referee's record has the same bits, turns and layout."""
        ours, theirs = (
            (r.bits, r.machines, r.starts, r.layout and [*r.layout.formats.items()]) for r in (self._record, record)
        )
        return bool(ours == theirs)


_FORMATS: dict[str, Any] = {kind.__name__: kind for kind in (Fixed, Float, BlockFloat, Int, Bits, States)}


def _body_size(header: Any) -> int:
    m, b, turns = whole("m", header["m"], 1, MAX_N), *(whole(name, header[name], 0, MAX_N) for name in ("b", "turns"))
    return TURN_BYTES * turns + -(-m * b // 8)


_FILE = Sealed("transcript", 1, TranscriptError, "result.save(path)", _body_size)


def _describe(layout: Layout) -> list[dict[str, Any]]:
    fields = []
    for name, declared in layout.formats.items():
        if type(declared) not in _FORMATS.values():
            raise InputError(f"field '{name}' has a {type(declared).__name__}; only {', '.join(_FORMATS)} are stored")
        options = {f.name: getattr(declared, f.name) for f in dataclasses.fields(declared) if f.init and f.repr}
        fields.append({"name": name, "format": type(declared).__name__, **options})
    return fields


def save_transcript(transcript: Transcript, path: str | os.PathLike[str]) -> None:
    """Store a transcript in the current version of the format."""
    header = {
        "protocol": transcript.protocol,
        **dataclasses.asdict(transcript.parameters),
        "turns": len(transcript.turns),
        "shape": transcript.shape,
        "seed": transcript.seed,
        "estimate": transcript.estimate_text,
        **({"ending": transcript.ending} if transcript.ending else {}),
        "bits_sent": transcript.bits_sent,
        "layout": None if transcript.layout is None else _describe(transcript.layout),
    }
    tables = (table.astype("<i8").tobytes() for table in (transcript.speakers, transcript.lengths))
    _FILE.write(path, header, *tables, transcript.bits.tobytes())


def _layout(fields: Any) -> Layout | None:
    if fields is None:
        return None
    formats = {}
    for described in fields:
        options = dict(described)
        name, kind = options.pop("name"), _FORMATS[options.pop("format")]
        formats[name] = kind(**options | {"shape": stored_shape(options["shape"])})
    if len(formats) != len(fields):
        raise ValueError("two fields have one name")
    return Layout(formats)


def _record(body: memoryview, turns: int, m: int, b: int, layout: Layout | None) -> Record:
    speakers, lengths = np.frombuffer(body, "<i8", 2 * turns).astype(np.int64).reshape(2, turns)
    if (b and m > turns) or ((speakers < 0) | (speakers >= m) | (lengths < 1) | (lengths > b)).any():
        raise ValueError("its turns have a speaker or a length out of range")
    if (np.bincount(speakers, lengths, m if b else 0) != b).any():
        raise ValueError(f"not every machine writes b = {b} bits")
    bits = bitarray(endian="big")
    bits.frombytes(body[TURN_BYTES * turns :])  # type: ignore[arg-type]
    del bits[m * b :]
    record = Record(layout, left=[])
    record.bits, record.length, record.turns = frozenbitarray(bits), m * b, turns
    record.machines, record.starts = array("q", speakers.tobytes()), array("q", (lengths.cumsum() - lengths).tobytes())
    return record


def printable(text: object) -> str:
    """Someone else's text, in a form that cannot move a terminal's cursor or break a line."""
    return "".join(c if c.isprintable() else "\ufffd" for c in str(text))


def _transcript(header: Any, body: bytes) -> Transcript:
    m, b, turns, n = int(header["m"]), int(header["b"]), int(header["turns"]), whole("n", header["n"], 1, MAX_N)
    protocol, estimate, ending = map(printable, (header["protocol"], header["estimate"], header.get("ending", "")))
    record = _record(memoryview(body), turns, m, b, _layout(header["layout"]))
    shape, seed = stored_shape(header["shape"]), whole("seed", header["seed"], 0)
    sent = None if header.get("bits_sent") is None else whole("bits_sent", header["bits_sent"], 0, m * b)
    return Transcript(protocol, BlackboardParameters(m, n, b), shape, seed, estimate, record, ending, sent)


def load_transcript(path: str | os.PathLike[str]) -> Transcript:
    """Read what `result.save` stored. It runs no code, and needs time and memory in step with the file's size."""
    return _FILE.read(path, _transcript)
