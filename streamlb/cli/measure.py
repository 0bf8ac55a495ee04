"""`streamlb measure`. A study's command is made from its function: each annotated argument becomes an option."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any

import click

from .. import studies
from ..studies.arguments import Algorithms
from .specs import Spec, parse_values
from .sweep import factories, files_name, parse_axis
from .workbench import experiment_options, perform

_NUMBERS = {int: int, float: float, int | None: int, float | None: float}


class _Studies(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            own = any(arg.partition("=")[0] in ("--problem", "--algorithm") for arg in args)
            args = ["custom" if own else "tpca", *args]
        return super().parse_args(ctx, args)


@click.group("measure", cls=_Studies, subcommand_metavar="[STUDY] [ARGS]...")
def command() -> None:
    """Measure thresholds and exponents, and save a figure, a table and a report.

    The study is `tpca` unless another is named, or `custom` if --problem or --algorithm is given.
    `streamlb measure STUDY --help` shows its options.
    """


def _option(parameter: inspect.Parameter) -> click.Option:
    """A switch, a number, a list or some algorithms, as the annotation says."""
    kind, text = typing.get_args(parameter.annotation)
    flag = f"-{parameter.name}" if len(parameter.name) == 1 else f"--{parameter.name.replace('_', '-')}"
    if parameter.annotation == Algorithms:
        return click.Option(["--algorithm", parameter.name], metavar="SPEC", multiple=True, help=text)
    if kind is bool:
        return click.Option([flag], is_flag=True, help=text)
    if kind in _NUMBERS:
        return click.Option([flag], type=_NUMBERS[kind], default=parameter.default, show_default=True, help=text)
    default = parameter.default and ",".join(map(str, parameter.default))
    return click.Option([flag], metavar="LIST", default=default, show_default=True, help=text)


def _read(option: click.Option, value: Any) -> Any:
    """An option's value as the study takes it. The text is kept until now, for the command that a report quotes."""
    if option.multiple:
        return factories(value, ["d"]) or None
    return parse_values(value) if isinstance(value, str) else value


def _add(study: Callable[..., studies.Findings]) -> None:
    parameters = inspect.signature(study).parameters.values()
    words = [click.Argument([p.name], nargs=-1) for p in parameters if p.kind is p.VAR_POSITIONAL]
    own = [_option(p) for p in parameters if p.default is not p.empty]

    @command.command(study.__name__.replace("_", "-"), help=study.__doc__, params=[*words, *own])
    @experiment_options
    def run(**given: Any) -> None:
        positional = [word for argument in words for word in given.pop(str(argument.name))]
        given |= {str(option.name): _read(option, given[str(option.name)]) for option in own}
        perform(functools.partial(study, *positional), **given)


for _study in studies.NAMED:
    _add(_study)


@command.command("custom")
@click.option(
    "--algorithm",
    "algorithms",
    metavar="SPEC",
    multiple=True,
    required=True,
    help="An algorithm or a protocol, such as 'mine.py:Power(passes=8)'. Repeat it to compare several.",
)
@click.option("--problem", metavar="SPEC", default="TensorPCA(k=4)", show_default=True, help="The problem, without d.")
@click.option("-d", "sizes", metavar="LIST", help="The dimensions.  [default: 8,16,32,64]")
@click.option("--over", metavar="NAME=LIST", help="Another size to vary in place of d, such as sigma=1,2,4.")
@click.option(
    "--logarithm",
    "logarithms",
    type=click.Choice(["T", "word_length"]),
    multiple=True,
    help="A factor that you know to grow only as a logarithm, to set aside beside the theorem; repeat it for both.",
)
@experiment_options
def _custom(algorithms: tuple[str, ...], problem: str, sizes: str | None, over: str | None, **options: Any) -> None:
    """Your own algorithm, or your own problem.

    \b
      streamlb measure --problem 'mine.py:Sparse(k=3)' --algorithm 'mine.py:Power(passes=8)' -d 16..128*2
    """
    grid = dict([parse_axis(over)]) if over else None
    planted, varied = Spec.parse(problem, "problem"), list(grid or ["d"])
    made, d = factories(algorithms, varied), parse_values(sizes) if sizes else None
    study = functools.partial(studies.custom, planted.factory(varied), made, d, grid)
    perform(study, files_name(algorithms, planted.name), **options)
