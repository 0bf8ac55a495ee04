"""What the compiled loop is told of the pass that it is in."""

from typing import NamedTuple

import numpy as np

from ..data.answers import Law


class Asking(NamedTuple):
    """What the loop needs to call `probe` for each sample, and to have it answered."""

    key: np.uint64
    """From which the probe's coins are made."""
    address: int
    """Of the compiled function that answers."""
    law: Law


class Writing(NamedTuple):
    """What the loop needs to call `predict` for each sample, and to write out what it returns."""

    key: np.uint64
    """From which the hook's coins are made."""
    features: np.ndarray
    """Room for a copy of one sample's features, from which no view can lead to a label."""
    rows: np.ndarray
    first: int
    """The number of the sample whose prediction goes in `rows[0]`."""
    i: int
    """The `step.i` of every row, in a loop that does not update."""


class Pass(NamedTuple):
    """One pass of one run."""

    t: int
    key: np.uint64
    """From which each sample's coins are made."""
    shared: np.uint64
    stride: int
    """The samples from one audit to the next."""
    vetted: bool
    """Whether an earlier pass found the samples finite."""
    asking: Asking | None = None
    writing: Writing | None = None
