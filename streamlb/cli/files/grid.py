"""The samples in a grid of cells. Every row is used, reported as left out, or named in an error."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from itertools import filterfalse, islice, pairwise, takewhile, tee
from typing import Any, NamedTuple

import numpy as np

from ...model import InputError
from .options import TableOptions, choose_columns, listed

_MISSING = r"[-+]?nan|na|#?n/a|<na>|null|(?-i:None)|\?"
_DIGITS = r"(\d+([.,'’\s]\d{3})*([.,]\d*)?|[.,]\d+)([ed][-+− ]?\d+)?"
_NUMBER = rf"[\W_]*{_DIGITS}[\W_]*|[-+]?inf(inity)?|#[a-z/0]+[!?]|=.+"  # or a spoilt one, or a spreadsheet's formula
_is_missing = re.compile(f"(?i)|{_MISSING}").fullmatch
_SEVERAL = r"(?!\d{1,3}( \d{3})+([.,]\d*)?$)(([-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|\?|nan?)(\s+|$)){2,}"
_is_number = re.compile(f"(?i){_NUMBER}|{_MISSING}|{_SEVERAL}").fullmatch
is_several = re.compile(f"(?i){_SEVERAL}").fullmatch
"""Numbers with spaces between them, other than `1 200`."""
_MONTH = r".*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_is_amount = re.compile(rf"(?i)(?!{_MONTH})(?-i:[A-Z]{{3}} |[A-Z]+\$)?\W*{_DIGITS}[^-\d]*").fullmatch
"""`5 kg` or `USD 5`, but not a date, a time, or a label such as `S01` or `Plot 1`."""
_TO_ASCII = str.maketrans("−＋－．，ｅＥ٫", "-+-.,eE.")
"""The minus sign, and the marks that come with full-width and Arabic digits. Python knows the digits themselves."""
_DECIMAL_COMMA = str.maketrans(",.", ".,")


def _in_ascii(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_TO_ASCII)


def is_number(cell: str) -> bool:
    """Whether a cell stands where a number should, even if that is missing or spoilt."""
    return bool(_is_number(_in_ascii(cell)))


class Row(NamedTuple):
    """The cells of a line. A comment has cells too, since `numpy.savetxt` puts the columns' names in one."""

    line: int
    cells: list[str]
    comment: bool = False

    @property
    def is_data(self) -> bool:
        return not self.comment and any(map(is_number, self.cells))

    @property
    def label(self) -> str:
        """The cells before the first number, each with a comma."""
        return "".join(f"{cell}," for cell in takewhile(lambda cell: not is_number(cell), self.cells))

    @property
    def width(self) -> int:
        """How many cells there are, up to the last that is not empty."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell), default=0)

    def error(self, problem: str) -> InputError:
        """An error that shows this row."""
        return InputError(f"line {self.line} ({listed([cell[:40] for cell in self.cells])}) {problem}")


ReadFrames = Callable[[Row, list[int]], Iterator[Any]]
"""Gives the rows from this one on as data frames, with text in these columns and floats in the rest."""


def _head(rows: Iterator[Row]) -> list[Row]:
    """The rows that are not empty, down to the 200th that holds a number."""
    rows, ahead = tee(row for row in rows if any(row.cells))
    end = max((row.line for row in islice((row for row in ahead if row.is_data), 200)), default=0)
    return list(takewhile(lambda row: row.line <= end, rows))


def _below_titles(head: list[Row]) -> list[Row]:
    """The rows of data. A title such as `Run, 7` starts with text, lies above the names, and is unlike the data."""
    data = [row for row in head if row.is_data]
    for count, (above, row) in enumerate(pairwise(data[:20]), 1):
        if is_number(above.cells[0]):
            break
        for names in (names for names in head if above.line < names.line < row.line and names.width >= row.width):
            widths = (names.width, row.width) if names.comment else (names.width,)
            if is_number(row.cells[0]) or all(title.width not in widths for title in data[:count]):
                return data[count:]
    return data


def _may_be_heading(data: list[Row], head: list[Row]) -> bool:
    """Whether the first row is 0, 1, 2, ..., as pandas heads columns, or like `country, 2020, 2021` or `Run 7`."""
    numbers = [cell for cell in data[0].cells if is_number(cell)]
    label, *labels = (re.sub(r"\d+", "0", row.label) for row in data)  # `S01` and `S02` count as one
    if data[0] == head[0] and len(numbers) > 1 and numbers == list(map(str, range(len(numbers)))):
        return True
    return label not in ("", *labels) and (len(numbers) == 1 or "".join(numbers).isdecimal())


def _has_numbers(column: list[str]) -> bool:
    known = partial(filterfalse, _is_missing, column)
    return any(map(is_number, known())) or (any(column) and all(map(_is_amount, known())))


def _layout(head: list[Row], options: TableOptions) -> tuple[Row, list[str], list[int]]:
    """The first row of data, the names of its cells, and the places of those to be read."""
    data = [row for row in head if not row.comment] if options.header is False else _below_titles(head)
    texts = [row for row in head if data and row.line < data[0].line and not any(map(is_number, row.cells))]
    if options.header and data and not any(2 * row.width > data[0].width for row in texts):
        texts = [data.pop(0)]
    if not data or not data[0].is_data:
        raise InputError("there is no row of numbers; give one sample to a row, and --delimiter or --skip if need be")
    first, width = data[0], len(data[0].cells)
    headers = [[name.lstrip("#") or name for name in row.cells] for row in texts if len(row.cells) >= first.width]
    headers = [(names + [""] * width)[:width] for names in headers]
    names = max(headers, key=lambda names: sum(map(bool, names)), default=[""] * width)
    chosen = [at for at in range(width) if _has_numbers([row.cells[at] for row in data if at < len(row.cells)])]
    if options.header is None and not headers and _may_be_heading(data, head):
        raise first.error(f"may be a heading or data; give --header or --no-header, or --skip {first.line}")
    last = texts[-1] if texts else first
    if options.header is None and texts and not last.comment and width == 1 and _is_amount(last.cells[0]):
        raise last.error("may be a heading or a number with a unit; give --header, or mend it")
    short = (last.line, len(last.cells)) == (first.line - 1, first.width - 1) and not last.comment
    if short and 0 in chosen and not ("." in first.cells[0] and "." in first.cells[-1]):
        remedy = f"--skip {last.line} (and --columns 2- to drop row labels), or --decimal , for decimal commas"
        raise last.error(f"is one cell short of the rows below; give {remedy}")
    if options.columns is None and 0 in chosen and not names[0] and width > 1 and all(names[1:]):
        raise InputError("column 1 has no name and may hold row labels; give --columns 2- to drop it, or 1- to keep it")
    return first, names, chosen if options.columns is None else choose_columns(options.columns, width, headers)


def _remedy(cell: str, mark: str) -> str:
    """What to do about a cell that is not a number."""
    if cell.startswith("="):
        return "this formula has no saved value, so open the file in a spreadsheet program and save it"
    if is_several(cell):
        return "if spaces separate the numbers, give --delimiter ' ', and --decimal , for decimal commas"
    if ("," if mark == "." else ".") in cell and is_number(cell):
        may_be_decimal = mark == "." and cell.rfind(",") > cell.rfind(".")
        return "leave out thousands marks" + ", and give --decimal , if that is the decimal mark" * may_be_decimal
    remedy = "give --drop-incomplete to leave out such rows" if _is_missing(cell) else "mend or delete the row"
    return f"it must be a finite number, so {remedy}, or choose with --columns or --skip"


def _number(cell: str, options: TableOptions, integer: bool) -> Any:
    """The cell's value. Raises ValueError with the remedy."""
    text = _in_ascii(cell) if options.decimal == "." else _in_ascii(cell).translate(_DECIMAL_COMMA)
    try:
        value = float(text)
    except ValueError:
        if options.columns and cell.lower() in ("true", "false"):
            return int(cell.lower() == "true")
        value = math.nan
    if "_" in text or not math.isfinite(value):
        raise ValueError(_remedy(cell, options.decimal))
    if integer and not (-(2**63) <= Decimal(text) < 2**63 and Decimal(text) == int(Decimal(text))):
        raise ValueError("this algorithm takes whole numbers that fit in a signed 64-bit integer")
    return int(Decimal(text)) if integer else value


@np.errstate(all="ignore")
def _ends_in_total(table: np.ndarray, labels: list[str]) -> bool:
    """Whether the last row, whose other cells are `labels`, sums or averages the rows above it."""
    last, sums = table[-1], table[:-1].sum(axis=0, dtype=float)
    if any(re.search(r"(?i)\b(totals?|sum|mean|average)\b", label) for label in labels):
        return len(table) > 2 and bool(np.isclose(last, [sums, sums / (len(table) - 1)], rtol=0.01, atol=0).any())
    # Without a telling label, ask for more than small whole numbers often give by chance.
    adds_up = len(table) > 5 and last.all() and np.allclose(last, sums, rtol=1e-6, atol=0)
    return bool(adds_up and len(last) + len(labels) > 1 and (abs(last) / 2 > abs(table[:-1]).max(axis=0)).any())


def _from_frames(frames: Iterator[Any], chosen: list[int], options: TableOptions, integer: bool) -> np.ndarray:
    """The numbers that pandas finds. Raises ValueError if some row needs a closer look, to be left out or refused."""
    values = array("q" if integer else "d")
    for frame in frames:
        block, texts = frame[chosen].to_numpy(), frame.loc[:, frame.dtypes == "object"]
        cells = {cell.strip() for at in texts for cell in texts[at].dropna().unique()}
        if (
            block.dtype != float
            or not np.isfinite(block).all()
            or (integer and not ((block % 1 == 0) & (abs(block) < 2**53)).all())
            or (options.columns and frame.iloc[:, -1].isna().any())  # pandas fills up a row that is too short
            or any(re.search("#|^'(?!.*'$)", cell) or cell.count('"') % 2 or is_number(cell) for cell in cells)
        ):
            raise ValueError("some cell is not plain")
        values.frombytes(block.astype(values.typecode, copy=False).tobytes())
    table = np.frombuffer(values, values.typecode).reshape(-1, len(chosen))
    if _ends_in_total(table, list(map(str, texts.iloc[-1]))):
        raise ValueError("the last row may be a total")
    return table


def read_grid(
    rows: Iterator[Row], options: TableOptions, integer: bool, frames_from: ReadFrames | None = None
) -> tuple[np.ndarray, list[str]]:
    """One sample for each row of numbers, as floats or exact integers; and in words what was and was not read."""
    rows, ahead = tee(rows)
    first, names, chosen = _layout(_head(ahead), options)
    del ahead  # or every row would be kept for it
    width = len(first.cells)
    others = sorted(set(range(width)) - set(chosen))
    unused = [] if options.columns else others
    labels = [repr(names[at]) if names[at] else str(at + 1) for at in range(width)]
    texts = [at for at in others if at in unused or not is_number(first.cells[at])]
    try:
        table = _from_frames(frames_from(first, texts), chosen, options, integer) if frames_from else None
    except ValueError:
        table = None
    values, left_out = array("q" if integer else "d"), defaultdict(list)
    for row in rows if table is None else takewhile(lambda row: row.line < first.line, rows):
        cells = row.cells
        if row.comment and 0 in unused and len(cells) == width and all(is_number(cells[at]) for at in chosen):
            raise row.error("may be a comment or a sample whose label starts with #; delete the line or the #")
        if not any(cells) or row.comment or row.line < first.line:
            left_out["comments" if row.comment else "headings" if any(cells) else "empty rows"].append(str(row.line))
            continue
        if len(cells) != width and (row.width > width or len(cells) <= max(chosen) or options.columns):
            raise row.error(f"has {len(cells)} cells, but line {first.line} has {width}; mend it, or use --skip")
        for at in unused:
            if at < len(cells) and is_number(cells[at]) and not _is_missing(cells[at]):
                raise row.error(f"has a number in column {labels[at]}, unlike the rows above; choose with --columns")
        if options.drop_incomplete and any(_is_missing(cells[at]) for at in chosen):
            left_out["incomplete rows"].append(str(row.line))
            continue
        last = row
        for at in chosen:
            try:
                values.append(_number(cells[at], options, integer))
            except ValueError as error:
                found = f"holds {cells[at][:40]!r}" if cells[at] else "is empty"
                raise InputError(f"line {row.line}, column {labels[at]} {found}; {error}") from None
    if table is None:
        if not values:
            raise InputError("no row has a number in every column; choose fewer with --columns")
        table = np.frombuffer(values, values.typecode).reshape(-1, len(chosen))
        if _ends_in_total(table, [cell for cell in last.cells if not is_number(cell)]):
            raise last.error(
                "looks like a total or an average of the rows above; delete it, or move it up if it is not"
            )
    notes = [f"read {len(table):,} rows from line {first.line} on, in columns {listed([labels[at] for at in chosen])}"]
    if words := [labels[at] for at in unused if names[at] or first.cells[at]]:
        notes.append(f"left out the columns without numbers: {listed(words)}")
    return table, notes + [f"left out {kind}: {len(at):,} (lines {listed(at)})" for kind, at in left_out.items()]
