"""What experiments return: each kind of record, with the means to show and to export it."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from ..presentation import display
from ..presentation.export import exported, write_csv, write_text
from ..presentation.methods import methods_of
from ..results import (
    FrontierRecord,
    LeastCurveRecord,
    LeastRecord,
    RatesRecord,
    Record,
    ShrunkRecord,
    StudyRecord,
    ThresholdsRecord,
)


class Sweep(Record):
    """A success rate or a threshold for each cell of a grid. `Record` lists its attributes."""

    @property
    def methods(self) -> list[str]:
        """How the numbers were obtained, in plain sentences."""
        return methods_of(self)

    def to_csv(self, path: str | PathLike[str], what: str = "table") -> None:
        """Write the "table", the "curves" or the "trials", with what was run and its versions and hardware."""
        write_csv(exported(self, what), path)

    def to_latex(
        self, path: str | PathLike[str] | None = None, columns: Sequence[str] | None = None, *, math: bool = False
    ) -> str:
        """A compact LaTeX table with intervals, which is also written to `path` if one is given.

        Args:
            columns: which of the columns that the result shows to include, by their names in `table`.
            math: typeset what labels have between dollar signs. Otherwise all text is printed as it is.
        """
        text = display.as_latex(self, columns, math)
        if path is not None:
            write_text(text, path)
        return text

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the result's main figure, on `ax` if one is given."""
        from ..presentation import plots  # matplotlib is slow to load

        return plots.plot(self, ax=ax, **options)

    def report(self, path: str | PathLike[str], **options: Any) -> Any:
        """Write a self-contained HTML report."""
        from ..presentation.report import write_report

        return write_report(self, path, **options)

    def __repr__(self) -> str:
        return repr(display.as_section(self))

    def _repr_html_(self) -> str:
        return display.as_section(self)._repr_html_()


class Rates(Sweep, RatesRecord):
    """A sweep over a grid that has N."""


class Thresholds(Sweep, ThresholdsRecord):
    """A sweep over a grid without N."""


class Study(Sweep, StudyRecord):
    """Thresholds against one size, with their exponents in `fit` and `slopes`, and the theorem in `bound`."""


class Frontier(Sweep, FrontierRecord):
    """The threshold N for each choice of passes and memory, on one problem, and the `cheapest` of them."""


class Least(Sweep, LeastRecord):
    """The least `value` of a parameter that succeeds at one N, and the success rates of the values that were tried."""


class LeastCurve(Sweep, LeastCurveRecord):
    """The least value of a parameter that succeeds, and the memory that it takes, against N."""


class Shrunk(Sweep, ShrunkRecord):
    """An `algorithm` with the smallest `formats` that fresh trials confirmed, its bits `s`, and its success `rate`."""


KINDS: dict[str, type[Sweep]] = {cls.kind: cls for cls in Sweep.__subclasses__()}
"""The classes, by the name under which a store keeps their results."""
