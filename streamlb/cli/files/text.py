"""A text file as a grid of cells. CleverCSV finds the encoding, and pandas reads a large, clean table at once."""

import csv
import mmap
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from ...model import InputError
from .grid import Row, is_number, is_several, read_grid
from .options import TableOptions

LARGE_BYTES = 2**20
"""A smaller table is read row by row in less time than it takes to import pandas."""

_COMMENT = re.compile(r"\s*#(\t|#*( |$)|[^,;|\t]* [a-z][^,;|\t]*$)|sep=.$")  # but not `#N/A` or `#ff0000,1`
_REMARK = re.compile(r"(?<=\d)\s+#\s[^,;|\t\"\n]*$")  # a comment after a row's last number
_SINGLY_QUOTED = re.compile(r"'(?<![^\s,;|]')[^'\n]*'(?![^\s,;|])")


def _tidy(text: str, spaced: bool) -> str:
    if "#" in text:
        text = text.lstrip("# \t").replace('"', "") if _COMMENT.match(text) else _REMARK.sub("", text)
    return " ".join(text.split()) + "\n" if spaced else text


def _filled(lines: list[str]) -> list[str]:
    return [text for text in lines if text.strip() and not _COMMENT.match(text)]


def _delimiter(lines: list[str], decimal: str) -> str:
    """The mark that sets apart the most numbers in a typical line. Dates and labels hold spaces, so these come last."""

    def numbers(mark: str, line: str) -> int:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True))]
        is_split = len(cells) > 1 and mark != " " and not (mark == "\t" and any(map(is_several, cells)))
        return sum(1 for cell in cells if is_number(cell)) if is_split else 0

    return max(" \t;|,".replace(decimal, ""), key=lambda mark: median(numbers(mark, line) for line in lines))


def _rows(top: list[str], rest: Iterator[str], delimiter: str, first_line: int) -> Iterator[Row]:
    quote = "'" if _SINGLY_QUOTED.search(start := "".join(_filled(top))) and '"' not in start else '"'

    def split(lines: Iterable[str]) -> Iterator[list[str]]:
        tidied = (_tidy(text, delimiter == " ") for text in lines)
        return csv.reader(tidied, delimiter=delimiter, quotechar=quote, skipinitialspace=True)

    # R's write.table starts each row with a quoted label, for which its line of names has no cell.
    names, first, *_ = (*map(len, split(_filled(top)[:2])), 0, 0)
    labelled = first == names + 1 and re.match(r'".*\n".*[\s,;]-?\d', start) is not None
    source, texts = tee(chain(top, rest))
    numbered = enumerate(texts, first_line)
    for cells in split(source):
        (line, text), *further = islice(numbered, 1 + "".join(cells).count("\n"))
        if further and any(re.search(r"\n.*\d", cell) for cell in cells):
            raise InputError(f"line {line} opens a quote that takes in later rows; close it on the same line")
        label = labelled and text.startswith('"') and len(cells) > names
        yield Row(line, list(map(str.strip, cells[label:])), bool(_COMMENT.match(text)))


def _frame(path: Path, delimiter: str, decimal: str, first: Row, texts: list[int]) -> Any:
    """A `ReadFrame` with exactly one row for each line, since it takes no notice of quotes."""
    import pandas as pd

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(b"\0") >= 0:  # pandas would end a number there
            return None
    try:
        with warnings.catch_warnings(action="ignore"):  # pandas 3.1 is always exact, and deprecates asking for it
            frame = pd.read_csv(
                path,
                sep=r"\s+" if delimiter == " " else delimiter,
                header=None,
                skiprows=first.line - 1,
                skip_blank_lines=False,
                quoting=csv.QUOTE_NONE,
                dtype={at: object if at in texts else float for at in range(len(first.cells))},
                decimal=decimal,
                float_precision="round_trip",
                encoding_errors="replace",
                compression=None,
            )
    except ValueError:
        return None
    return frame if frame.shape[1] == len(first.cells) else None


def read_text(path: Path, options: TableOptions, integer: bool) -> tuple[np.ndarray, list[str]]:
    """What `read_grid` makes of the rows below the lines to be skipped."""
    from clevercsv.encoding import get_encoding

    with path.open(encoding=get_encoding(path), errors="replace") as file:
        top = [*islice(file, options.skip, options.skip + 1), *file.readlines(2**15)]
        if "\0" in "".join(top):
            raise InputError("it holds zero bytes, so it is not a text table; save it as CSV")
        sample = [_tidy(text, False) for text in _filled(top) if re.search(r"\d", text)][-15:] or ["0"]
        by_number = re.search(r"(^|,) *\d", options.columns or "") and not options.delimiter
        if by_number and all(re.search(r"\S\t\t+\S", text) for text in _filled(top) or ["0"]):
            raise InputError("two tabs may be one gap or an empty column; give --delimiter ' ' or --delimiter tab")
        try:
            delimiter = options.delimiter or _delimiter(sample, options.decimal)
            rows = _rows(top, file, delimiter, options.skip + 1)
            frame_from = partial(_frame, path, delimiter, options.decimal)
            return read_grid(rows, options, integer, frame_from if path.stat().st_size > LARGE_BYTES else None)
        except csv.Error as error:
            raise InputError(f"it is not a text table ({error}); save it as CSV") from None
