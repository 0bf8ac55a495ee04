"""A state between two ranges of a run, and the rules for taking it up again."""

from typing import Any, NamedTuple

from bitarray import bitarray, frozenbitarray

from ..data.columns import Names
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
    n_was_given: bool = True


class Notes(NamedTuple):
    """What the engine knows of how some bits came about. No hook can read it."""

    after: Place | None = None
    records: Records | None = None
    columns: Names = ()
    excerpt: Excerpt = Excerpt()


_BLANK = Notes()


class Paused(frozenbitarray):
    """s bits with their notes. It prints and pickles as the plain bits."""

    _notes = _BLANK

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
    return bits._notes if isinstance(bits, Paused) else _BLANK


def require_same_run(bits: bitarray | None, n: int) -> None:
    """Refuse bits whose pass was ended early, because their range was taken for the whole of it."""
    after = notes_of(bits).after
    if after is not None and not after.n_was_given and after.n != n:
        raise InputError(
            f"these bits come from a call with no n=, which took its {after.n:,} samples for a whole pass, and now "
            f"N is {n:,}; give n= in every call"
        )


def _needs_n(t: int, start: int) -> InputError:
    return InputError(
        f"the range from sample {start:,} of pass {t} goes on from earlier ones, so it may or may not end the pass; "
        "give n=, the number of samples in the whole run, and start=, in every call"
    )


def place_of(count: int, t: int, start: int, n: int | None) -> Place:
    """Where `count` samples lie in their run. Without `n` they must be a whole pass."""
    t, start = whole("t", t, 0), whole("start", start, 0)
    if n is None and start > 0:
        raise _needs_n(t, start)
    stop = start + count
    return Place(t, start, stop, stop if n is None else whole("n", n, stop, MAX_N), n is not None)


def require_sequel(bits: bitarray | None, place: Place) -> None:
    """Refuse a range that would begin or end a pass by accident."""
    if bits is not None and place.t == 0 and not place.n_was_given:
        raise _needs_n(place.t, place.start)
    require_same_run(bits, place.n)
    after = notes_of(bits).after
    if after is not None and place.start == 0 and after.stop < after.n:
        raise InputError(
            f"these bits stopped before sample {after.stop:,} of pass {after.t}, and the range would begin a pass; "
            f"give t={after.t} and start={after.stop}"
        )
