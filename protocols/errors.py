"""The errors of the blackboard model."""

from streamlb.model import InputError, StreamlbError


class ProtocolError(StreamlbError):
    """A protocol broke a rule of Definition 2."""


class TranscriptError(InputError):
    """A transcript is damaged, or does not belong to the protocol that reads it."""


class ClusterError(StreamlbError):
    """A run on Dask workers could not be finished."""
