"""A heading with a table, paragraphs and a figure, which reads the same in a terminal, a notebook and a report."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 60


@dataclass(frozen=True, repr=False)
class Section:
    """A part of a report that is yours. All its text is shown as text.

    Args:
        text: a paragraph, or several.
        table: shown as it is, without its index.
        figure: a matplotlib figure or axes, with its `caption`.
    """

    title: str
    text: str | Sequence[str] = ()
    table: "pd.DataFrame | None" = None
    figure: Any = None
    caption: str = ""

    @property
    def paragraphs(self) -> list[str]:
        """`text` as a list."""
        return [self.text] if isinstance(self.text, str) else list(self.text)

    def __repr__(self) -> str:
        table = [] if self.table is None else [self.table.to_string(index=False, max_rows=_MOST_ROWS)]
        return "\n".join([self.title, *table, *self.paragraphs])

    def _repr_html_(self) -> str:
        """All text is escaped, and kept from being typeset as mathematics."""
        parts = [f"<p><b>{html.escape(self.title)}</b></p>"]
        if self.table is not None:
            parts.append(self.table.to_html(index=False, max_rows=_MOST_ROWS, border=0, escape=True))
        parts += [f"<p>{html.escape(paragraph)}</p>" for paragraph in self.paragraphs]
        if self.figure is not None:
            from .plots.canvas import image_uri

            parts.append(f'<img src="{image_uri(self.figure)}" alt=""><p>{html.escape(self.caption)}</p>')
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
