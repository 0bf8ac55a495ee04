"""A text file as a grid of cells. chardet finds the encoding, and pandas reads a large, clean table."""

import csv
import io
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
BLOCK_BYTES = 2**21
_THREADS = 2
_SNIFFED_BYTES = 2**18
_WITH_OWN_DIGITS = ("cp874", "tis-620", "cp864", "cp1006")
"""Thai and Arabic code pages. A wrong guess of one would turn a heading such as `ø` into a number."""

_COMMENT = re.compile(r"\s*#(\t|#*( |$)|[^,;|\t]* [a-z][^,;|\t]*$)|sep=.$")  # but not `#N/A` or `#ff0000,1`
_REMARK = re.compile(r"(?<=\d)\s+#\s[^,;|\t\"\n]*$")  # a comment after a row's last number
_SINGLY_QUOTED = re.compile(r"'(?<![^\s,;|]')[^'\n]*'(?![^\s,;|])")
_COMMA_NUMBER = re.compile(r"(?i)[-+−]?(0|[1-9]\d*),\d+(e[-+]?\d+)?")
_UNLIKE_A_PAIR = re.compile(r"(?i)[-−]0,\d\S*|[-+−]?\d+(,(0\d\S*|\d\d+e\S+))?")
"""`-0,25`, `1,05`, `1,25e-3` or a lone `3`, which no writer of two columns puts among lines such as `1,5`."""
_PAIR_OR_NUMBER = "give --decimal , if each line is one number with a decimal comma, or --delimiter , if it is two"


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


def _decimal_comma_notes(top: list[str], first_line: int) -> list[str]:
    """A note if the lines, like `1,5`, may each be one number or two. It is an error if one is unlike two integers."""
    lines = [_REMARK.sub("", text).strip() for text in top]
    split = [text for text in lines if re.search(",(?! )", text)]  # a header is among these, and prose is not
    if not split or not all(map(_COMMA_NUMBER.fullmatch, split)):
        return []
    for line, text in enumerate(lines, first_line):
        if _UNLIKE_A_PAIR.fullmatch(text):
            raise InputError(f"line {line} ({text[:40]}) suggests one column, and not two; {_PAIR_OR_NUMBER}")
    return [f"took lines such as {split[0][:40]} for two numbers; {_PAIR_OR_NUMBER}"]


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


def _frames(
    path: Path, encoding: str | None, delimiter: str, decimal: str, first: Row, texts: list[int]
) -> Iterator[Any]:
    """A `ReadFrames` with exactly one row for each line, since it takes no notice of quotes.

    pandas gets blocks of lines, a few at once. Given the whole file, it would hold every number twice, and version 2
    would drop the surplus cells of a row that begins one of its own blocks.
    """
    import pandas as pd

    width = len(first.cells)
    size = max(BLOCK_BYTES, 2**11 * width)  # pandas spends time on each column of each block

    def parse(block: str) -> Any:
        frame = pd.read_csv(
            io.BytesIO(block.encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            skip_blank_lines=False,
            quoting=csv.QUOTE_NONE,
            dtype={at: object if at in texts else float for at in range(width)} if texts else float,
            decimal=decimal,
            float_precision="round_trip",
            low_memory=False,
        )
        if frame.shape[1] != width or "\0" in block:  # pandas ends a number at a zero byte
            raise ValueError("these lines are not a plain table")
        return frame

    with path.open(encoding=encoding, errors="replace") as file, ThreadPoolExecutor(_THREADS) as pool:
        for _ in range(first.line - 1):
            file.readline()
        blocks = iter(lambda: file.read(size) + file.readline(), "")
        parsing = deque(pool.submit(parse, block) for block in islice(blocks, _THREADS))
        while parsing:
            parsing.extend(pool.submit(parse, block) for block in islice(blocks, 1))
            yield parsing.popleft().result()


def read_text(path: Path, options: TableOptions, integer: bool) -> tuple[np.ndarray, list[str]]:
    """What `read_grid` makes of the rows below the lines to be skipped."""
    import chardet

    with path.open("rb") as raw:
        encoding = chardet.detect(raw.read(_SNIFFED_BYTES), exclude_encodings=_WITH_OWN_DIGITS)["encoding"]
    with path.open(encoding=encoding, errors="replace") as file:
        top = [*islice(file, options.skip, options.skip + 1), *file.readlines(2**15)]
        if "\0" in "".join(top):
            raise InputError("it holds zero bytes, so it is not a text table; save it as CSV")
        sample = [_tidy(text, False) for text in _filled(top) if re.search(r"\d", text)][-15:] or ["0"]
        by_number = re.search(r"(^|,) *\d", options.columns or "") and not options.delimiter
        if by_number and all(re.search(r"\S\t\t+\S", text) for text in _filled(top) or ["0"]):
            raise InputError("two tabs may be one gap or an empty column; give --delimiter ' ' or --delimiter tab")
        try:
            delimiter = options.delimiter or _delimiter(sample, options.decimal)
            guessed_comma = delimiter == "," and not options.delimiter
            doubts = _decimal_comma_notes(top, options.skip + 1) if guessed_comma else []
            rows = _rows(top, file, delimiter, options.skip + 1)
            is_large = path.stat().st_size > LARGE_BYTES
            frames_from = partial(_frames, path, encoding, delimiter, options.decimal) if is_large else None
            with warnings.catch_warnings(action="ignore"):  # pandas 3.1 is always exact, and deprecates asking for it
                table, notes = read_grid(rows, options, integer, frames_from)
        except csv.Error as error:
            raise InputError(f"it is not a text table ({error}); save it as CSV") from None
    return table, [*notes, *doubts]
