"""Reading a CSV or TSV file of samples. Every row is used, reported as skipped, or named in an error."""

import array
import decimal
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..model import InputError
from ..model.validate import size_text

MAX_TABLE_BYTES = 500_000_000
"""A table is held in memory, at up to 8 bytes for every 2 of the file. Larger data belongs in a .npy file."""

# A number however it is punctuated, or a mark for a missing one. A row with such a cell is never taken for a title.
_DATA = re.compile(
    r"[\W_]*\d[\d\W]*(e[-+−]?\d+)?|[-+−]?\d+\.\d{3}.*|[-+]?(nan|inf(inity)?|na|n/a|null)|#[a-z/0]+[!?]|#n/a",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"\b(totals?|sum|mean|average)\b", re.IGNORECASE)

Row = tuple[int, list[str]]
"""A line number, from 1, and the cells there."""


@dataclass(frozen=True)
class Table:
    """The numbers of a file, and in words what was and was not taken from it."""

    values: np.ndarray
    notes: list[str]


def choose_columns(text: str, width: int, headers: list[list[str]]) -> list[int]:
    """The indices meant by a list of names, numbers from 1, and ranges.

    >>> choose_columns("b, 3-", 5, [["a", "B", "c", "d", "e"]])
    [1, 2, 3, 4]
    """
    chosen: list[int] = []
    for part in (part.strip() for part in text.split(",")):
        named = [at for row in headers for at, cell in enumerate(row) if cell == part]
        named = named or [at for row in headers for at, cell in enumerate(row) if cell.casefold() == part.casefold()]
        span = re.fullmatch(r"(\d+)(-(\d*))?", part)
        if span:
            first = int(span[1])
            last = int(span[3] or width) if span[2] else first
            if not 1 <= first <= last <= width:
                raise InputError(f"--columns {part} is out of range; the columns are numbered from 1 to {width}")
            if set(named) - {first - 1}:
                raise InputError(f"--columns {part} is also the name of column {named[0] + 1}; use a range, as in 2-2")
            chosen += range(first - 1, last)
        elif len(set(named)) == 1:
            chosen.append(named[0])
        elif named:
            raise InputError(f"several columns are named {part!r}; choose by number, from 1")
        else:
            names = f"the names are {_listed(headers[-1])}" if headers else "there is no header, so use numbers from 1"
            raise InputError(f"there is no column {part!r}; {names}")
    return chosen


def _listed(items: list[str], most: int = 8) -> str:
    return ", ".join(items if len(items) <= most else [*items[: most - 2], "...", items[-1]])


def _rows(path: Path, skip: int, delimiters: str) -> Iterator[Row]:
    import clevercsv

    with path.open(encoding=clevercsv.encoding.get_encoding(path), errors="replace") as file:
        sample = "".join(itertools.islice(file, skip, skip + 1)) + "".join(file.readlines(2**15))
        # Left to itself, the detector may split numbers at their minus signs.
        dialect = clevercsv.Detector().detect(sample, delimiters=list(delimiters)) if sample else None
        if dialect is None and sample.strip():
            raise InputError("the separator is unclear; give it with --delimiter")
        file.seek(0)
        line = skip + 1
        for cells in clevercsv.reader(itertools.islice(file, skip, None), dialect or "excel"):
            joined = "".join(cells)
            if "\n" in joined and any(re.search(r"\n.*\d", cell) for cell in cells):
                raise InputError(f"line {line} opens a quote that takes in later rows; close it on the same line")
            yield line, [cell.strip() for cell in cells]
            line += 1 + joined.count("\n")


def _number(cell: str, comma: bool, integer: bool) -> Any:
    """The cell's value. Raises ValueError with the remedy."""
    text = cell.replace("−", "-")
    if (comma and "." in text) or (not comma and "," in text and _DATA.fullmatch(text)):
        other = "." if comma else ","
        raise ValueError(f"leave out thousands marks, and give --decimal {other} if that is the decimal mark")
    text = text.replace(",", ".")
    try:
        value = float(text.replace("_", "?"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(
            "it must be a finite number, so mend or delete the row, or leave the column out with --columns"
        )
    if not integer:
        return value
    exact = decimal.Decimal(text)
    if exact != int(exact) or not -(2**63) <= exact < 2**63:
        raise ValueError("this algorithm takes whole numbers that fit in a signed 64-bit integer")
    return int(exact)


def _may_be_names(cells: list[str]) -> bool:
    """Whether a row is 0, 1, 2, ..., as pandas heads unnamed columns, or like `country, 2020, 2021`."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    steps = {b - a for a, b in itertools.pairwise(numbers)}
    if len(steps) != 1 or any(_DATA.fullmatch(cell) and not cell.isdecimal() for cell in cells):
        return False
    return (numbers[0] == 0 and steps == {1}) or (min(steps) > 0 and not cells[0].isdecimal())


def _titles(top: list[Row]) -> int:
    """How many rows like `Exported, 2024` stand above a wider row of names."""
    for count, (_, cells) in enumerate(top):
        if count and not any(map(_DATA.fullmatch, cells)) and all(_used(row) < _used(cells) for _, row in top[:count]):
            return count
        if _DATA.fullmatch(cells[0]):
            break
    return 0


def _top(rows: Iterator[Row], header: bool | None, titles: int) -> tuple[list[Row], Row]:
    """The rows of text above the numbers, and the first row of data."""
    above = list(itertools.islice(rows, titles))
    for line, cells in rows:
        if header is False or (header and above):
            return above, (line, cells)
        if header is None and any(map(_DATA.fullmatch, cells)):
            if not above and _may_be_names(cells):
                raise InputError(f"line {line} ({_listed(cells)}) may be names or data; give --header or --no-header")
            return above, (line, cells)
        above.append((line, cells))
    raise InputError("there is no row of numbers; give one sample to a row, and --delimiter if the separator is rare")


def _is_word(cell: str) -> bool:
    """Whether a cell is a name or an id such as `S01`, and no number with a unit or a remark."""
    return any(map(str.isalpha, cell)) and not re.search(r"(^|\s)\W*\d", cell) and not _DATA.fullmatch(cell)


def _is_summary(table: np.ndarray, labels: list[str]) -> bool:
    """Whether the last row, whose other cells are `labels`, sums or averages the rows above it."""
    if len(table) < 3 or (not labels and table.shape[1] == 1):
        return False
    with np.errstate(all="ignore"):
        last, sums = table[-1], table[:-1].sum(axis=0, dtype=float)
        if any(map(_SUMMARY.search, labels)):
            return bool(np.isclose(last, [sums, sums / (len(table) - 1)], rtol=0.01, atol=0).any())
        # Without a telling label, ask for more than small whole numbers often give by chance.
        stands_out = len(table) > 5 and last.all() and (abs(last) > 2 * abs(table[:-1]).max(axis=0).astype(float)).any()
        return bool(stands_out and np.allclose(last, sums, rtol=1e-6, atol=0))


def _used(cells: list[str]) -> int:
    return max(at + 1 for at, cell in enumerate(cells) if cell)


def _headers(above: list[Row], start: int, first: list[str]) -> list[list[str]]:
    """The rows above the data that have a cell for each column."""
    headers = []
    for line, cells in above:
        if cells[0].startswith("sep="):  # Excel's hint
            continue
        if cells[0].startswith("#"):  # as numpy.savetxt writes it
            cells = cells[1:] if cells[0] == "#" else [cells[0].lstrip("# "), *cells[1:]]
        elif line == start - 1 and len(cells) == _used(first) - 1:
            raise InputError(
                f"line {line} names {len(cells)} of the {len(cells) + 1} columns below it; give --decimal , if "
                f"those are decimal commas, or else --skip {line} (and --columns 2- to drop row labels)"
            )
        if any(cells) and len(cells) >= _used(first):
            headers.append((cells + [""] * len(first))[: len(first)])
    return headers


def _read(rows: Iterator[Row], columns: str | None, header: bool | None, comma: bool, integer: bool) -> Table:
    empty: list[int] = []

    def filled() -> Iterator[Row]:
        for line, cells in rows:
            if any(cells):
                yield line, cells
            else:
                empty.append(line)

    body: Iterator[Row] = filled()
    top = list(itertools.islice(body, 20))
    body = itertools.chain(top, body)
    above, (start, first) = _top(body, header, _titles(top) if header is None else 0)
    width = len(first)
    headers = _headers(above, start, first)
    names = max(headers, key=lambda cells: sum(map(bool, cells)), default=[""] * width)
    if columns is not None:
        chosen, unused = choose_columns(columns, width, headers), []
    else:
        chosen = [at for at in range(width) if first[at] and not _is_word(first[at])] or [0]
        unused = sorted(set(range(width)) - set(chosen))
        if not names[0] and 0 in chosen and width > 1 and all(names[1:]):
            raise InputError(
                "column 1 has no name, so it may hold row labels; give --columns 2- to drop it, or 1- to keep it"
            )
    labels = [repr(names[at]) if names[at] else str(at + 1) for at in range(width)]
    values = array.array("q" if integer else "d")
    for line, cells in itertools.chain([(start, first)], body):
        if len(cells) != width and (any(cells[width:]) or len(cells) <= max(chosen) or columns is not None):
            raise InputError(
                f"line {line} has {len(cells)} cells ({_listed(cells)}), but line {start} has {width}; mend or delete "
                "the row, or pass over lines at the top with --skip"
            )
        for at in unused:
            if at < len(cells) and _DATA.fullmatch(cells[at]):
                raise InputError(
                    f"column {labels[at]} holds {first[at][:40]!r} in line {start}, but {cells[at][:40]!r} in line "
                    f"{line}; mend the one that is wrong, or choose with --columns"
                )
        for at in chosen:
            try:
                values.append(_number(cells[at], comma, integer))
            except ValueError as error:
                hint = "; --skip passes over lines at the top, and --header names the columns" if line == start else ""
                found = f"holds {cells[at][:40]!r}" if cells[at] else "is empty"
                raise InputError(f"line {line}, column {labels[at]} {found}; {error}{hint}") from None
    table = np.frombuffer(values, values.typecode).reshape(-1, len(chosen))
    if _is_summary(table, [cell for cell in cells if not _DATA.fullmatch(cell)]):
        raise InputError(
            f"line {line} ({_listed(cells)}) looks like a total or an average of the rows above; delete it, or move it "
            "up if it is a sample"
        )
    notes = [f"read {len(table):,} rows from line {start} on, in columns {_listed([labels[at] for at in chosen])}"]
    words = [labels[at] for at in unused if first[at] or names[at]]
    notes += [f"left out the columns without numbers: {_listed(words)}"] if words else []
    notes += [f"line {line} is a heading: {_listed(cells)}" for line, cells in above[:5]]
    notes += [f"so are {len(above) - 5} more lines of text above the numbers"] if len(above) > 5 else []
    notes += [f"skipped {len(empty):,} empty rows (lines {_listed([str(at) for at in empty])})"] if empty else []
    return Table(table, notes)


def read_table(
    path: Path,
    columns: str | None = None,
    *,
    header: bool | None = None,
    skip: int = 0,
    delimiter: str | None = None,
    decimal_mark: str = ".",
    integer: bool = False,
) -> Table:
    """One sample for each row of numbers.

    Args:
        columns: as for `choose_columns`; by default, all but those that hold no number.
        header: whether the first row holds names. By default, the rows above the first number do.
        skip: lines to pass over before anything is read.
        integer: read exact 64-bit integers.
    """
    import clevercsv

    if (size := path.stat().st_size) > MAX_TABLE_BYTES:
        limit = size_text(MAX_TABLE_BYTES)
        raise InputError(f"it has {size_text(size)}, past the limit of {limit} for a table; save it as .npy")
    delimiters = delimiter or ",;\t |".replace(decimal_mark, "")
    try:
        return _read(_rows(path, skip, delimiters), columns, header, decimal_mark == ",", integer)
    except clevercsv.Error as error:
        raise InputError(f"it is not a text table ({error}); save it as CSV, TSV or .npy") from None
