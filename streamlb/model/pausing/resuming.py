"""A state between two ranges of a run, and the rules for taking it up again."""

from typing import Any, NamedTuple

from bitarray import bitarray, frozenbitarray

from .._engine.execution import Execution
from .._engine.plan import Plan
from ..context import complain
from ..data.columns import Names
from ..data.samples import Source
from ..errors import InputError
from ..state.layout import Records
from ..validate import MAX_N, whole
from .excerpt import Excerpt


class Place(NamedTuple):
    """A range of samples, from `start` to `stop - 1`, in pass t of a run over N = n samples."""

    t: int
    start: int
    stop: int
    n: int
    n_was_given: bool


class Notes(NamedTuple):
    """What the engine knows of how some bits came about. No hook can read it."""

    after: Place | None = None
    records: Records | None = None
    columns: Names = ()
    excerpt: Excerpt = Excerpt()
    seed: int = 0


class Paused(frozenbitarray):
    """s bits with their notes. It prints and pickles as the plain bits."""

    _notes: Notes

    @classmethod
    def of(cls, bits: bitarray, notes: Notes) -> "Paused":
        """The bits, with these notes."""
        paused = cls(bits)
        paused._notes = notes
        return paused

    def __repr__(self) -> str:
        return repr(frozenbitarray(self))

    def __reduce__(self) -> Any:
        return frozenbitarray(self).__reduce__()


def notes_of(bits: bitarray | None) -> Notes:
    """The notes on some bits, which are blank unless the bits come straight from `advance`."""
    return getattr(bits, "_notes", Notes())


def require_same_run(bits: bitarray | None, n: int) -> None:
    """Refuse bits whose pass was ended early, because their range was taken for the whole of it."""
    after = notes_of(bits).after
    if after is not None and not after.n_was_given and after.n != n:
        raise InputError(
            f"these bits come from a call with no n=, which took its {after.n:,} samples for a whole pass, and now "
            f"N is {n:,}; give n= in every call"
        )


def next_place(bits: bitarray | None, count: int, t: int, start: int, n: int | None) -> Place:
    """Where the `count` samples after these bits lie in their run. They may not begin or end a pass by accident."""
    t, start, after = whole("t", t, 0), whole("start", start, 0), notes_of(bits).after
    if n is None and (start > 0 or (t == 0 and bits is not None)):
        raise InputError(
            f"the range from sample {start:,} of pass {t} goes on from earlier ones, so it may or may not end the "
            "pass; give n=, the number of samples in the whole run, and start=, in every call"
        )
    stop = start + count
    place = Place(t, start, stop, stop if n is None else whole("n", n, stop, MAX_N), n is not None)
    require_same_run(bits, place.n)
    if after is not None and start == 0 and after.stop < after.n:
        raise InputError(
            f"these bits stopped before sample {after.stop:,} of pass {after.t}, and the range would begin a pass; "
            f"give t={after.t} and start={after.stop}"
        )
    return place


class Handover:
    """Does what successive calls of `algorithm.advance` do, with the plan and the checks made once.

    The bits that are handed in replace every field, so only the audit of rounding outlasts a range.
    """

    def __init__(self, algorithm: Any, source: Source, seed: int, engine: str) -> None:
        self._source = source
        self._execution = Execution(Plan.of(algorithm, source.sample_shape, source.n), seed, engine)

    def advance(self, bits: bitarray | None, t: int, start: int, stop: int) -> frozenbitarray:
        """Take s bits through samples start to stop - 1 of pass t. The ranges come in order, and the first has None."""
        execution = self._execution
        plan, memory = execution.plan, execution.memory
        if bits is not None:
            plan.layout.codec.unpack(bits, memory.words)
        execution.advance(self._source.shard(start, stop), t, start, vetted=t > 0)
        if stop == plan.n and t + 1 == plan.passes:
            complain(*execution.complaints(execution.report()))
        return memory.pack()
