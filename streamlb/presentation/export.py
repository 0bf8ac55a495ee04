"""Writing files: text, and CSV that a spreadsheet will not mistake for formulas."""

import csv
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..model.errors import InputError
from ..model.validate import one_of
from ..results import Record


def exported(result: Record, what: str = "table") -> pd.DataFrame:
    """A result's "table", "curves" or "trials", with what was run and its versions and hardware."""
    frame = getattr(result, one_of("what", what, ("table", "curves", "trials")))
    record = {"label": result.label, "problem": result.problem, "algorithm": result.algorithm_text}
    for name in dict.fromkeys(name for place in result.environments for name in place):
        record[name] = " | ".join(dict.fromkeys(str(place.get(name)) for place in result.environments))
    return frame.assign(**{name + "_" if name in frame else name: text for name, text in record.items()})


def tables_of(results: Sequence[Record]) -> list[pd.DataFrame]:
    """The results' exported tables, joined as far as they have the same columns."""
    alike: dict[tuple[str, ...], list[pd.DataFrame]] = {}
    for result in results:
        alike.setdefault(tuple(result.table.columns), []).append(exported(result))
    return [pd.concat(frames, ignore_index=True) for frames in alike.values()]


def _inert(value: Any) -> Any:
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))):
        return "'" + value
    return value


def write_text(text: str, path: str | PathLike[str]) -> Path:
    """Write `text` as UTF-8, in a new folder if need be, and return the file's path."""
    target = Path(path).expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r} ({error.strerror}); choose another path") from None
    return target


def write_csv(frame: pd.DataFrame, path: str | PathLike[str] | IO[bytes]) -> None:
    """Write `frame`. All text is quoted, and text that starts like a formula gets a leading apostrophe."""
    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_inert))
    try:
        safe.rename(columns=_inert).to_csv(path, index=False, encoding="utf-8", quoting=csv.QUOTE_NONNUMERIC)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r} ({error.strerror or error}); choose another path") from None
