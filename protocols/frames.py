"""What there is to show of each turn. The terminal view and the HTML replay both draw these."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlb.model import InputError

from .transcript import Transcript

SHOWN_BITS = 256
SHOWN_VALUES = 32
SHOWN_MACHINES = 8


class Field(NamedTuple):
    """The first entries of one decoded field."""

    name: str
    size: int
    text: str
    """The entries, with a space between."""
    changed: bool
    """Whether any entry differs from the message before."""


class Frame(NamedTuple):
    """One turn. Long messages and fields are cut short, and of many machines only those near the speaker appear."""

    turn: int
    machine: int
    start: int
    length: int
    bits: str
    first_machine: int
    left: list[int]
    """The bits left after this turn, for machines `first_machine`, `first_machine + 1`, ..."""
    fields: list[Field]


def choose_turns(count: int, most: int, wanted: slice | None = None) -> list[int]:
    """The wanted turns, or if there are more than `most`, the first and last of them."""
    if wanted is not None and not isinstance(wanted, slice):
        raise InputError(f"turns={wanted!r} is not allowed; give a slice, such as slice(100, 200)")
    turns = range(count)[wanted or slice(None)]
    if count and (not turns or turns.step < 0):
        raise InputError(f"turns={wanted!r} is empty or backwards; the run has turns 0 to {count - 1}")
    return list(turns) if len(turns) <= most else [*turns[: most - most // 2], *turns[len(turns) - most // 2 :]]


def _decoded(transcript: Transcript, turn: int) -> dict[str, Any]:
    """A turn's fields. Bits that were written by hand may stand for none."""
    if turn >= 0 and transcript.layout is not None and transcript.layout.s == len(transcript.turns[turn].bits):
        with contextlib.suppress(InputError):
            return vars(transcript.turns[turn].fields)
    return {}


def _field(name: str, value: np.ndarray, before: Any) -> Field:
    first = value.reshape(-1)[:SHOWN_VALUES].tolist()
    texts = [f"{entry:.4g}" if isinstance(entry, float) else str(entry) for entry in first]
    return Field(name, value.size, " ".join(texts), not np.array_equal(value, before))


def frames(transcript: Transcript, turns: Sequence[int]) -> Iterator[Frame]:
    """The frames of the given turns, which are in increasing order."""
    speakers, lengths = transcript.speakers, transcript.lengths
    left, counted = np.full(speakers.max(initial=0) + 1, transcript.parameters.b), 0
    for turn in turns:
        np.subtract.at(left, speakers[counted : turn + 1], lengths[counted : turn + 1])
        message, counted = transcript.turns[turn], turn + 1
        first = message.machine - message.machine % SHOWN_MACHINES
        now, before = _decoded(transcript, turn), _decoded(transcript, turn - 1)
        fields = [_field(name, np.asarray(value), before.get(name)) for name, value in now.items()]
        bits, near = message.bits[:SHOWN_BITS].to01(), left[first : first + SHOWN_MACHINES].tolist()
        yield Frame(turn, message.machine, message.start, len(message.bits), bits, first, near, fields)
