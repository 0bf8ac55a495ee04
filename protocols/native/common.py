"""What the native protocols share."""

from typing import Any

from streamlb.model import InputError

from ..protocol import Protocol
from ..turn import Turn


class Summarizing(Protocol):
    """A protocol that reads each message once, into its summary, so that a run need not hold the board."""

    def lookback(self, shape: tuple[int, ...], n: int) -> int:
        return 0


def optional_function(name: str, value: Any) -> None:
    """Refuse a parameter that is neither None nor callable."""
    if value is not None and not callable(value):
        raise InputError(f"{name}={value!r} is not allowed; give a function, or None")


def plus_share(total: Any, value: Any, turn: Turn) -> Any:
    """The running mean of a round's messages: `total` (ignored at the round's first turn) plus value / m."""
    return value / turn.m if turn.machine == 0 else total + value / turn.m
