"""Laws on a finite alphabet."""

from ..validate import finite_law as finite_law
