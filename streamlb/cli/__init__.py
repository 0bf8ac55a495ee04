"""The `streamlb` command.

Each module here that defines a click `command` is the subcommand of that name. `--help` imports them all, so they
import pandas, matplotlib and `streamlb.experiments` only inside functions.
"""

from .group import main

__all__ = ["main"]
