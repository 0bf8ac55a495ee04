"""`streamlb measure`, whose subcommands are the modules of `studies`."""

import click

from .group import Modules

DEFAULT = "tpca"


class _Studies(Modules):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            own = any(arg.partition("=")[0] in ("--problem", "--algorithm") for arg in args)
            args = ["custom" if own else DEFAULT, *args]
        return super().parse_args(ctx, args)


@click.group("measure", cls=_Studies, package=f"{__package__}.studies", subcommand_metavar="[STUDY] [ARGS]...")
def command() -> None:
    """Measure thresholds and exponents, and save a figure, a table and a report.

    The study is `tpca` unless another is named, or `custom` if --problem or --algorithm is given.
    `streamlb measure STUDY --help` shows its options.
    """
