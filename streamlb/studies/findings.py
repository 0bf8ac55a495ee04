"""What a study returns."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..presentation.section import Section

if TYPE_CHECKING:
    import pandas as pd

    from ..experiments import Cost


def _markdown(table: "pd.DataFrame") -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    escaped = ([html.escape(str(cell), quote=False).replace("|", r"\|") for cell in row] for row in rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in escaped)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """The results of a study, with its figure and its conclusions. A notebook shows it, and `save` writes its files.

    Attributes:
        name: the default name of its files.
        results: the result of each experiment. `findings[label]` is the one with that label in the report.
        figure: the main figure, if the study has one.
        finding: the answer to the study's question, with the figure's caption. It comes first.
        compared: the groups of results whose exponents are shown side by side.
        sections: the conclusions, as parts of the report.
        tables: further tables of numbers, by name.
        sources: the results that only those tables were made from.
        costs: after a dry run, which fills nothing else, the `Cost` of each experiment by its label.
    """

    name: str
    title: str | None = None
    results: Sequence[Any] = ()
    figure: Any = None
    finding: Section | None = None
    compared: Sequence[Sequence[Any]] = ()
    sections: Sequence[Section] = ()
    tables: "Mapping[str, pd.DataFrame]" = field(default_factory=dict)
    sources: Sequence[Any] = ()
    costs: "Mapping[str, Cost]" = field(default_factory=dict)

    def __getitem__(self, label: str) -> Any:
        from ..presentation.wording import names_of

        results = [*self.sources, *self.results]
        return dict(zip(names_of(results), results, strict=True))[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.results)

    @property
    def summary(self) -> list[Section]:
        """The parts that can be read without a figure: costs, fitted exponents and conclusions."""
        from ..presentation.listings import exponents_section

        parts = [Section(label, repr(cost).splitlines()) for label, cost in self.costs.items()]
        parts += [*filter(None, [self.finding]), *map(exponents_section, self.compared), *self.sections]
        return [part for part in parts if part.text or part.table is not None]

    def report(self, path: str | PathLike[str]) -> Path:
        """Write a self-contained HTML report."""
        from ..presentation.report import write_report

        first = self.finding and replace(self.finding, figure=self.figure or self.finding.figure)
        return write_report(list(self.results), path, title=self.title, finding=first, sections=self.sections)

    def save(self, folder: str | PathLike[str] = "results", name: str | None = None, latex: bool = False) -> list[Path]:
        """Write the tables as CSV and Markdown, the figure as PNG and PDF, and the report; return the files' paths.

        With `latex`, each result's table is also written for a paper.
        """
        from ..presentation import plots
        from ..presentation.export import tables_of, write_csv

        saved: list[Path] = []

        def path(ending: str) -> Path:
            saved.append(Path(folder).expanduser() / f"{name or self.name}{ending}")
            saved[-1].parent.mkdir(parents=True, exist_ok=True)
            return saved[-1]

        for number, table in enumerate(tables_of(self.results), 1):
            write_csv(table, path(".csv" if number == 1 else f"-{number}.csv"))
        for ending, table in self.tables.items():
            write_csv(table, path(f"-{ending}.csv"))
        if shown := [_markdown(part.table) for part in self.summary if part.table is not None]:
            path(".md").write_text("\n".join(shown), encoding="utf-8")
        for number, result in enumerate(self.results if latex else (), 1):
            result.to_latex(path(".tex" if number == 1 else f"-{number}.tex"))
        if self.figure is not None:
            plots.save(self.figure, path(".png"))
            plots.save(self.figure, path(".pdf"))
        self.report(path(".html"))
        return saved

    def __repr__(self) -> str:
        return "\n\n".join([self.title or self.name, *map(repr, self.summary)])

    def _repr_html_(self) -> str:
        parts = [Section(self.title or self.name, figure=self.figure), *self.summary]
        return "".join(part._repr_html_() for part in parts)
