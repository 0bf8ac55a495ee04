"""Results and progress in a terminal."""

import math
import sys
import textwrap
from collections.abc import Container
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

    from ..presentation.section import Section

_WIDTH = 110
_SECONDS_BETWEEN_LINES = 10


def heading(text: str) -> None:
    """A bold line, after an empty one."""
    click.echo()
    click.secho(text, bold=True)


def paragraph(text: str) -> None:
    """Text, wrapped and indented under a heading."""
    click.echo(textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="    "))


def table(frame: "pd.DataFrame", left: Container[int] = ()) -> None:
    """A table of text. The columns `left` are aligned to the left."""
    rows = [[str(cell) for cell in row] for row in (frame.columns, *frame.itertuples(index=False, name=None))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = [cell.ljust(widths[at]) if at in left else cell.rjust(widths[at]) for at, cell in enumerate(row)]
        click.secho("  " + "   ".join(cells).rstrip(), dim=number == 0)


def show(result: Any) -> None:
    """A result's table, with the lines that go under it."""
    from ..presentation import conclusions, display, wording

    heading(textwrap.fill(wording.title(result), _WIDTH, subsequent_indent="  "))
    table(display.shown(result))
    for line in conclusions.summary(result):
        paragraph(line)


def section(part: "Section") -> None:
    """A section, without its figure."""
    heading(part.title)
    if part.table is not None:
        table(part.table, left=[0])
    for text in part.paragraphs:
        paragraph(text)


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
