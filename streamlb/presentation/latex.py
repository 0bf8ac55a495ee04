"""A result's table as LaTeX."""

from .display import as_latex as as_latex
