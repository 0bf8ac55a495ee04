"""The command that is running, written so that a reader of its report can run it again."""

import shlex

import click
from click.core import ParameterSource

_LOCAL = {"out", "name", "store", "no_store", "threads", "scheduler", "latex", "quiet", "as_json"}
"""Options that change no number. They name this machine's paths and hosts, which a shared page should not."""


def _words(context: click.Context) -> list[str]:
    words = []
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in _LOCAL or context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        given = context.params[name]
        values = [str(value) for value in (given if parameter.multiple or parameter.nargs != 1 else [given])]
        if not isinstance(parameter, click.Option):
            words += values
        elif parameter.is_flag:
            words.append((parameter.opts if given else parameter.secondary_opts)[-1])
        else:
            words += [word for value in values for word in (parameter.opts[-1], value)]
    return words


def command_line() -> str:
    """The running subcommand with its arguments, quoted for a POSIX shell."""
    context = click.get_current_context()
    words = _words(context)
    while context.parent:
        words.insert(0, context.info_name or "")
        context = context.parent
    return shlex.join(["streamlb", *words])
