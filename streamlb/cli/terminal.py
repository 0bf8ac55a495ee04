"""Results and progress in a terminal, with the symbols spelt out that it cannot encode."""

import codecs
import io
import math
import sys
import textwrap
import unicodedata
from collections.abc import Container
from typing import TYPE_CHECKING, Any

import click

from ..presentation.section import Section

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 110
_SECONDS_BETWEEN_LINES = 10
_SPELLINGS = {
    **{"≥": ">=", "≤": "<=", "≠": "!=", "≈": "~", "≳": ">~", "≲": "<~", "→": "->", "‖": "||", "⟨": "<", "⟩": ">"},
    **{"−": "-", "–": "-", "·": "*", "×": "x", "±": "+-", "√": "sqrt", "∞": "inf", "⊗": "(x)"},
    **{"λ": "lambda", "Λ": "Lambda"},  # Unicode's own name for it is `lamda`
}


def _spelling(character: str) -> str:
    name, plain = unicodedata.name(character, ""), unicodedata.normalize("NFKC", character)
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if name.startswith("GREEK") and name.split()[-2] == "LETTER":
        return name.split()[-1].lower() if character.islower() else name.split()[-1].title()
    if plain != character:
        return ("^" if "SUPERSCRIPT" in name else "") + "".join(map(_spelling, plain))
    return character.encode("ascii", "backslashreplace").decode()


def _spell_out(error: Any) -> tuple[str, int]:
    return "".join(map(_spelling, error.object[error.start : error.end])), error.end


def spell_out_symbols() -> None:
    """Have stdout and stderr write `lambda` for a λ that their encoding lacks, as most Windows code pages do."""
    codecs.register_error("streamlb", _spell_out)
    for stream, usual in (sys.stdout, ("strict", "surrogateescape")), (sys.stderr, ("backslashreplace",)):
        if isinstance(stream, io.TextIOWrapper) and stream.errors in usual and "utf" not in stream.encoding.lower():
            stream.reconfigure(errors="streamlb")


def table(frame: "pd.DataFrame", left: Container[int] = ()) -> None:
    """A table of text. The columns `left` are aligned to the left."""
    rows = [[str(cell) for cell in row] for row in (frame.columns, *frame.itertuples(index=False, name=None))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = [cell.ljust(widths[at]) if at in left else cell.rjust(widths[at]) for at, cell in enumerate(row)]
        click.secho("  " + "   ".join(cells).rstrip(), dim=number == 0)


def section(part: Section, left: Container[int] = (0,)) -> None:
    """A section, without its figure."""
    click.echo()
    click.secho(part.title, bold=True)
    if part.table is not None:
        table(part.table, left)
    for text in part.paragraphs:
        click.echo(textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="    "))


def show(result: Any) -> None:
    """A result's table, with the lines that go under it."""
    from ..presentation import conclusions, display, wording

    title = textwrap.fill(wording.title(result), _WIDTH, subsequent_indent="  ")
    section(Section(title, conclusions.summary(result), display.shown(result)), left=())


def progress(label: str) -> Any:
    """The `progress` option: a bar in a terminal, and in a log a line now and then."""
    if sys.stderr.isatty():
        return True
    last = -math.inf

    def line(state: Any) -> None:
        nonlocal last
        if state.seconds >= last + _SECONDS_BETWEEN_LINES:
            last = state.seconds
            done = f"{state.done} of {state.cells} cells done, {state.trials:,} trials"
            click.echo(f"{label}{': ' if label else ''}{done}, {state.seconds:.0f} s", err=True)

    return line
