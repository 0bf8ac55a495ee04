"""A run of a protocol from its first turn to its last, and what it returns."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bitarray import bitarray, frozenbitarray

from streamlb.model import InputError, Run, one_of, serial_blas, whole

from .board import Turns
from .referee import Referee, Rules, Speak
from .replay import Replay
from .transcript import BlackboardParameters, Transcript, save_transcript

_LONGEST_TEXT = 1000


def _brief(value: Any) -> str:
    with np.printoptions(precision=4, threshold=32, suppress=False):
        text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


@dataclass(frozen=True, eq=False)
class ProtocolRun:
    """The outcome of `Protocol.run`."""

    estimate: Any
    parameters: BlackboardParameters
    bits_sent: int
    """The bits that the machines really wrote: m·b, less the zeros that fill their budgets after `DONE`."""
    transcript: frozenbitarray | None = field(repr=False)
    """All m·b bits, or None if they were discarded."""
    turns: Turns
    """Who wrote which bits. The last turn is kept even if the transcript is not."""
    protocol: Any = field(repr=False)
    shape: tuple[int, ...] = field(repr=False)
    """The shape of one sample."""
    seed: int = field(repr=False)

    # As a `Result`: a protocol has no state to round.
    lost: dict[str, float] = field(default_factory=dict, repr=False)
    swallowed: float = field(default=0.0, repr=False)

    @property
    def report(self) -> dict[str, Any]:
        """What an experiment records of a run, besides its estimate."""
        return {"bits_sent": self.bits_sent}

    @property
    def resources(self) -> dict[str, int]:
        """N, m, n, b, and the total communication m·b as "product"."""
        m, n, b = self.parameters.m, self.parameters.n, self.parameters.b
        return {"N": m * n, "m": m, "n": n, "b": b, "product": m * b}

    @property
    def last_message(self) -> frozenbitarray:
        """The bits of the last turn; none if b = 0. For the relay, they are the algorithm's final state."""
        return self.turns[-1].bits if self.turns else frozenbitarray()

    def to_transcript(self, against: Run | None = None) -> Transcript:
        """The board with all that is needed to read it, and no code. `against` is as in `replay`."""
        if self.transcript is None:
            raise InputError("the transcript was discarded; run with transcript='keep' to save or replay it")
        kind = type(self.protocol)
        name = _brief(repr(self.protocol).replace(kind.__qualname__, kind.__name__, 1))
        ending = kind.last_message_is
        if against is not None:
            if not isinstance(against, Run):
                given = type(against).__name__
                raise InputError(f"against is a {given}; give the result of algorithm.run(samples, seed=seed)")
            verb, remark = ("equals", ", bit for bit") if against.state == self.last_message else ("DIFFERS from", "")
            ending = f"This message {verb} the streaming run's final state{remark}. {ending}"
        estimate, record, ending = _brief(self.estimate), self.turns._record, _brief(ending)
        return Transcript(name, self.parameters, self.shape, self.seed, estimate, record, ending, self.bits_sent)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the transcript, for `protocols.load_transcript`."""
        save_transcript(self.to_transcript(), path)

    def replay(self, turns: slice | None = None, against: Run | None = None) -> Replay:
        """A page that steps through the turns. It displays in Jupyter, and `.save(path)` writes it as HTML.

        Args:
            turns: which turns to show.
            against: a streaming run. The last turn then says whether its message is that run's final state.
        """
        return Replay(self.to_transcript(against), turns)


def simulate(rules: Rules, speak: Speak, transcript: str, needs_board: bool) -> ProtocolRun:
    """A whole run. `needs_board` says that `speak` reads the board, which must then be held until the end."""
    keeping, keep = one_of("transcript", transcript, ("keep", "discard")) == "keep", None
    if not (keeping or needs_board):
        keep = rules.guard.call("lookback", rules.protocol.lookback, rules.shape, rules.n)
    if keep is None:
        turns_each = 1 if "length" in rules.custom else -(-rules.b // max(1, rules.usual_length))
        other = "" if needs_board else ", or pass transcript='discard'" if keeping else ", or write a lookback()"
        rules.require_room(rules.m * turns_each, f"use fewer machines or bits{other}")
    referee = Referee(rules, None if keep is None else whole("lookback", keep, 0))
    with serial_blas:
        record, estimate = referee.play(speak), referee.estimate()
    if keeping:
        record.bits = frozenbitarray(record.bits)
    else:
        record.keep, record.bits = 0, bitarray()
        del record.machines[:], record.starts[:]
    return ProtocolRun(
        estimate=estimate,
        parameters=BlackboardParameters(rules.m, rules.n, rules.b),
        bits_sent=(record.unpadded or record).length,
        transcript=record.bits if isinstance(record.bits, frozenbitarray) else None,
        turns=Turns(record),
        protocol=rules.protocol,
        shape=rules.shape,
        seed=rules.seed,
    )
