"""Running a protocol from its first turn to its last."""

import math
from collections.abc import Callable
from typing import Any

from bitarray import bitarray, frozenbitarray

from streamlb.model import InputError, Source, one_of, serial_blas, whole

from .board import Turns
from .referee import Referee, Rules
from .result import ProtocolRun
from .transcript import BlackboardParameters
from .turn import Turn

Speak = Callable[[Referee, Turn], frozenbitarray]
"""Gets one turn's bits from the machine whose turn it is."""


def _nearest_divisors(total: int, wanted: int) -> str:
    """The divisors on either side of `wanted`, as far as a short search finds them."""
    small = [m for m in range(1, min(math.isqrt(total), 10**6) + 1) if total % m == 0]
    divisors = {*small, *(total // m for m in small)}
    above = [m for m in divisors if m > wanted]
    return " or ".join(map(str, [max(m for m in divisors if m < wanted), *([min(above)] if above else [])]))


def rules_for(protocol: Any, shape: tuple[int, ...], total: int, seed: int) -> Rules:
    """The protocol's rules when N = `total` samples are dealt out equally."""
    m = whole("machines", protocol.machines)
    if total % m:
        raise InputError(f"machines={m} does not divide N = {total:,}; use {_nearest_divisors(total, m)} machines")
    return Rules(protocol, shape, total // m, seed)


def locally(source: Source) -> Speak:
    """Machines that take consecutive shards of `source`, in this process."""
    return lambda referee, turn: referee.message(turn, source, turn.machine * turn.n)


def play(referee: Referee, speak: Speak) -> Referee:
    """Take turns until the board is full."""
    while (turn := referee.next_turn()) is not None:
        referee.post(turn, speak(referee, turn))
    return referee


def simulate(rules: Rules, speak: Speak, transcript: str, needs_board: bool = False) -> ProtocolRun:
    """A whole run. `needs_board` says that `speak` reads the board, which must then be held until the end."""
    keeping = one_of("transcript", transcript, ("keep", "discard")) == "keep"
    keep = None if keeping or needs_board else rules.lookback()
    if keep is None:
        turns_each = 1 if "length" in rules.custom else -(-rules.b // max(1, rules.usual_length))
        other = "" if needs_board else ", or pass transcript='discard'" if keeping else ", or write a lookback()"
        rules.require_room(rules.m * turns_each, f"use fewer machines or bits{other}")
    with serial_blas:
        referee = play(Referee(rules, keep), speak)
        estimate = referee.estimate()
    record = referee.record
    if keeping:
        record.bits = frozenbitarray(record.bits)
    else:
        record.keep, record.bits = 0, bitarray()
        del record.machines[:], record.starts[:]
    return ProtocolRun(
        estimate=estimate,
        parameters=BlackboardParameters(rules.m, rules.n, rules.b),
        bits_sent=referee.bits_sent,
        transcript=record.bits if isinstance(record.bits, frozenbitarray) else None,
        turns=Turns(record),
        protocol=rules.protocol,
        shape=rules.shape,
        seed=rules.seed,
    )
