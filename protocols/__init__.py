"""Definition 2: distributed estimation on a blackboard."""

from . import information, native
from .board import Board
from .errors import ClusterError, ProtocolError, TranscriptError
from .information import *  # noqa: F403
from .messages import Message, decode, encode
from .native import *  # noqa: F403
from .protocol import Protocol
from .relay import StateRelay
from .replay import Replay
from .result import ProtocolRun
from .shard import Shard
from .transcript import BlackboardParameters, Transcript, load_transcript, save_transcript
from .turn import DONE, Turn

__all__ = [
    "DONE",
    "BlackboardParameters",
    "Board",
    "ClusterError",
    "Message",
    "Protocol",
    "ProtocolError",
    "ProtocolRun",
    "Replay",
    "Shard",
    "StateRelay",
    "Transcript",
    "TranscriptError",
    "Turn",
    "decode",
    "encode",
    "load_transcript",
    "save_transcript",
]
__all__ += [*native.__all__, *information.__all__]
