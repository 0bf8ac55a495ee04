"""The top of the command, which turns what goes wrong in a subcommand into messages and exit codes."""

import warnings
from typing import Any

import click

from ..model.errors import StreamlbError, StreamlbWarning
from ..model.version import __version__
from ..studies.arguments import ConflictError
from .catalog import own_lines
from .terminal import spell_out_symbols

INTERRUPTED = 130
"""The exit code after Ctrl-C, as shells report it."""


class _Main(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        spell_out_symbols()
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        given: list[Any] = []

        def show(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
            click.echo(f"Warning: {message}", err=True)
            given.extend([message] if issubclass(category, StreamlbWarning) else [])

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", StreamlbWarning)
                warnings.showwarning = show
                result = super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):  # click answers these
            raise
        except ConflictError as error:
            raise click.UsageError(str(error)) from error
        except Exception as error:
            expected, places = isinstance(error, StreamlbError | OSError | MemoryError), own_lines(error)
            if ctx.params["show_traceback"] or not (expected or places):  # a fault of ours should be seen whole
                raise
            message = str(error) if expected and str(error) else f"{type(error).__name__}: {error}"
            raise click.ClickException("\n".join([message, *getattr(error, "__notes__", ()), *places])) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)
        if given and ctx.params["strict"]:
            raise click.ClickException("there were warnings, and --strict is set")
        return result


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="streamlb", message="%(prog)s %(version)s")
@click.option("--strict", is_flag=True, help="Exit with code 1 after a warning.")
@click.option("--traceback", "show_traceback", is_flag=True, help="Show where an error was raised.")
def main(strict: bool, show_traceback: bool) -> None:
    """Run memory-bounded streaming estimators, and measure N·T·s against the lower bounds.

    Start with `streamlb measure`.
    """
