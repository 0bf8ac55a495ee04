"""Samples whose entries have names, which are matched by name and not by position."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError

Names = tuple[str, ...]
"""Those of a sample's entries, in order. It is empty if they have none."""

_SCALARS = (float, int, str, np.number)
_ATTRIBUTES = ("column_names", "columns", "_fields")  # Arrow's `columns` are its data, so its names come first


def _may_have_names(kind: type) -> bool:
    return issubclass(kind, Mapping | np.void) or any(hasattr(kind, name) for name in ("iloc", *_ATTRIBUTES))


def _has_named_rows(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and any(map(_may_have_names, set(map(type, rows))))


def _own_names(held: Any) -> Names:
    """Those of a table's columns, or of the entries of one sample."""
    if isinstance(held, Mapping):
        return tuple(map(str, held))
    if hasattr(held, "iloc"):
        return tuple(map(str, held.axes[-1]))
    offered = getattr(getattr(held, "dtype", None), "names", None), *(getattr(held, at, None) for at in _ATTRIBUTES)
    names = tuple(map(str, next((labels for labels in offered if isinstance(labels, Iterable)), ())))
    if isinstance(held, tuple | np.recarray | np.record) and names[:1] in (("Index",), ("index",)):
        raise InputError(
            f"the samples' first field is {names[0]!r}, which is how pandas adds the rows' labels; "
            "pass index=False to itertuples or to_records, or rename the field if it is data"
        )
    return names


def names_in(samples: Any) -> Names:
    """The names of a table's columns, or those of the first sample in a list that has any."""
    if not isinstance(samples, list | tuple):
        return _own_names(samples)
    return next(filter(None, map(_own_names, samples)), ()) if _has_named_rows(samples) else ()


def positions(found: Names, wanted: Names, row: int, movable: bool = True) -> list[int]:
    """Where each wanted name lies among those that were found in a row."""
    places = {name: at for at, name in enumerate(found)}
    if movable and len(found) == len(wanted) == len(places) and places.keys() == set(wanted):
        return [places[name] for name in wanted]
    missing, extra = sorted(set(wanted) - places.keys())[:8], sorted(places.keys() - set(wanted))[:8]
    differences = [f"lacks the columns {missing}"] * bool(missing) + [f"has the new columns {extra}"] * bool(extra)
    raise InputError(
        f"row {row} {' and '.join(differences) or 'has its columns in another order, or one of them twice'}; give "
        "every sample the same named columns, or give plain arrays, which are matched by position"
    )


def _entries(sample: Any, wanted: Names, row: int) -> Any:
    if not (_may_have_names(type(sample)) and (found := _own_names(sample))):
        return sample
    is_table = getattr(sample, "ndim", 1) > 1
    entries = sample if is_table else list(sample.values() if isinstance(sample, Mapping) else sample)
    if found == wanted or not wanted:
        return entries
    return [entries[at] for at in positions(found, wanted, row, movable=not is_table)]


def unnamed(rows: Any, names: Names, first: int) -> Any:
    """Some samples, numbered from `first`, in a form that NumPy reads with their entries in the order of `names`."""
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return rows.tolist()  # a common type for the fields might round large integers
    return [_entries(sample, names, row) for row, sample in enumerate(rows, first)] if _has_named_rows(rows) else rows


def _snapshot(sample: Any) -> Any:
    """A copy that keeps its names, and shares no buffer that could be refilled."""
    if isinstance(sample, np.ndarray):
        return _snapshot(sample.tolist()) if sample.dtype.kind == "O" else sample.copy()
    if isinstance(sample, _SCALARS):
        return sample
    if type(sample) in (list, tuple) and {float, int}.issuperset(map(type, sample)):
        return sample[:]
    if isinstance(sample, Mapping):
        return {name: _snapshot(entry) for name, entry in sample.items()}
    if isinstance(sample, Sequence) and not isinstance(sample, memoryview | bytes):
        return getattr(type(sample), "_make", list)(map(_snapshot, sample))
    return sample.copy() if hasattr(sample, "copy") else np.array(sample)


def take_copies(samples: Iterator[Any], count: int) -> list[Any]:
    """The next samples, each copied as it comes, since an iterator may refill its buffers."""
    return [
        sample.copy() if type(sample) is np.ndarray and not sample.dtype.hasobject else _snapshot(sample)
        for sample in itertools.islice(samples, count)
    ]
