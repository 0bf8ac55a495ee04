"""The `streamlb` command.

Every start imports all the subcommands, so they import pandas, matplotlib and `streamlb.experiments` only inside
functions.
"""

from ..surroundings import file_hiding_protocols

if _file := file_hiding_protocols():
    raise SystemExit(f"Error: the command needs streamlb's own package `protocols`, and {_file} hides it; rename that")

from . import blackboard, listing, measure, report, run, sweep
from .grade import command as _grade
from .group import main

for _module in blackboard, _grade, listing, measure, report, run, sweep:
    main.add_command(_module.command)
main.add_command(sweep.shrink)

__all__ = ["main"]
