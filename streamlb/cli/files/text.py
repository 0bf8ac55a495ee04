"""A text file as a grid of cells. CleverCSV finds the encoding and the separator; pandas reads large, clean tables."""

import csv
import mmap
import re
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

import numpy as np

from ...model import InputError
from .grid import Row, read_grid
from .options import TableOptions

LARGE_BYTES = 2**20
"""A smaller table is read row by row in less time than it takes to import pandas."""

_COMMENT = re.compile(r"\s*#(\t|#*( |$)|[^,;|\t]* [a-z][^,;|\t]*$)|sep=.$")  # but not `#N/A` or `#ff0000,1`
_REMARK = re.compile(r"(?<=\d)\s+#\s[^,;|\t\"\n]*$")  # a comment after a row's last number


def _tidy(text: str, spaced: bool) -> str:
    if "#" in text:
        text = text.lstrip("# \t").replace('"', "") if _COMMENT.match(text) else _REMARK.sub("", text)
    return " ".join(text.split()) + "\n" if spaced else text


def _dialect(top: list[str], options: TableOptions) -> tuple[Any, int | None]:
    """How these first lines are split, and the number of names if R's `write.table` has labelled the rows."""
    import clevercsv

    filled = [text for text in top if text.strip() and not _COMMENT.match(text)] or ["0"]
    step = 1 + sum(map(len, filled)) // 2**12  # the detector is slow, so it sees only some of the lines
    some = (text for at, text in enumerate(filled) if at < 2 or at % step == 0 or '"' in text)
    sample = "".join(_tidy(text, "\t" not in text or options.delimiter == " ") for text in some)
    sample = re.sub(r"(?<=[,;|]) +(?=[-+\d])", "", sample)  # or `1, 2` may be split at the space
    # Left to itself, the detector may split numbers at their minus signs.
    delimiters = options.delimiter or ",;\t |".replace(options.decimal, "")
    if "\0" in sample or (dialect := clevercsv.Detector().detect(sample, delimiters)) is None:
        raise InputError("it is not a text table, or its separator is unclear; save it as CSV, or give --delimiter")
    by_number = re.search(r"(^|,) *\d", options.columns or "") and not options.delimiter
    if by_number and all(re.search(r"\S\t\t+\S", text) for text in filled):
        raise InputError("two tabs may be one gap or an empty column; give --delimiter ' ' or --delimiter tab")
    names, first, *_ = (*map(len, clevercsv.reader(sample.splitlines()[:2], dialect)), 0, 0)
    return dialect, names if first == names + 1 and re.match(r'".*\n".*[\s,;]-?\d', sample) else None


def _rows(lines: Iterator[tuple[int, str]], dialect: Any, names: int | None) -> Iterator[Row]:
    import clevercsv

    source, texts = tee(lines)
    for cells in clevercsv.reader((_tidy(text, dialect.delimiter == " ") for _, text in source), dialect):
        (line, text), *further = islice(texts, 1 + "".join(cells).count("\n"))
        if further and any(re.search(r"\n.*\d", cell) for cell in cells):
            raise InputError(f"line {line} opens a quote that takes in later rows; close it on the same line")
        label = names is not None and text.startswith('"') and len(cells) > names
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
                sep={" ": r"\s+", "": "\t"}.get(delimiter, delimiter),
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
    import clevercsv

    with path.open(encoding=clevercsv.encoding.get_encoding(path), errors="replace") as file:
        top = [*islice(file, options.skip, options.skip + 1), *file.readlines(2**15)]
        try:
            dialect, names = _dialect(top, options)
            rows = _rows(enumerate(chain(top, file), options.skip + 1), dialect, names)
            frame_from = partial(_frame, path, dialect.delimiter, options.decimal)
            return read_grid(rows, options, integer, frame_from if path.stat().st_size > LARGE_BYTES else None)
        except clevercsv.Error as error:
            raise InputError(f"it is not a text table ({error}); save it as CSV") from None
