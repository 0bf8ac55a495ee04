"""Definition 2: distributed estimation on a blackboard."""

from .board import Board, Message
from .protocol import Protocol
from .relay import StateRelay
from .result import BlackboardParameters, ProtocolRun
from .simulator import ProtocolError, Turn

__all__ = [
    "BlackboardParameters",
    "Board",
    "Message",
    "Protocol",
    "ProtocolError",
    "ProtocolRun",
    "StateRelay",
    "Turn",
]
