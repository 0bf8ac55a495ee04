"""`streamlb list`."""

import dataclasses
import inspect
import textwrap
from typing import Any

import click

from ..names import GROUPS, MODULES
from .catalog import KINDS, classes, find
from .json_output import echo_json, json_option
from .specs import parameters_of


def _entry(name: str, cls: type) -> dict[str, Any]:
    doc = inspect.cleandoc(cls.__doc__ or "")
    generated = doc.startswith(f"{cls.__name__}(") and dataclasses.is_dataclass(cls)
    parameters = sorted(parameters_of(cls).values(), key=lambda found: found.default is not found.empty)
    return {
        "name": name,
        "parameters": {p.name: None if p.default is p.empty else repr(p.default) for p in parameters},
        "doc": "" if generated else doc,
    }


def _show(entry: dict[str, Any], full: bool) -> None:
    written = (name if default is None else f"{name}={default}" for name, default in entry["parameters"].items())
    click.echo(f"  {click.style(entry['name'], bold=True)}({', '.join(written)})")
    summary = textwrap.fill(" ".join(entry["doc"].partition("\n\n")[0].split()), 100)
    if entry["doc"]:
        click.echo(textwrap.indent(entry["doc"] if full else summary, " " * 6))


_NAMES = {group.title: group.names for group in GROUPS} | {"Modules": tuple(MODULES)}


def _show_names() -> None:
    click.secho("Every name of `import streamlb as sl`", bold=True, underline=True)
    for title, names in _NAMES.items():
        click.secho(f"  {title}", bold=True)
        click.echo(textwrap.indent(textwrap.fill(", ".join(names), 100), " " * 6))


@click.command("list")
@click.argument("what", required=False)
@json_option
def command(what: str | None, as_json: bool) -> None:
    """Show the algorithms, problems and protocols, with their parameters, and then every name of the library.

    WHAT is `algorithms`, `problems`, `protocols` or `names`; a Python file; or one class (Name or file.py:Name), for
    its full description.
    """
    if what == "names":
        if as_json:
            echo_json(_NAMES, indent=2)
        else:
            _show_names()
        return
    file, name = None, None
    kinds = {f"{kind}s": base for kind, base in KINDS.items()}
    if what in kinds:
        kinds = {what: kinds[what]}
    elif what is not None and what.endswith(".py"):
        file = what
    elif what is not None:
        path, _, name = what.rpartition(":")
        find(name, file := path or None, tuple(KINDS))
    entries = {
        kind: [_entry(*item) for item in classes(base, file).items() if name in (None, item[0])]
        for kind, base in kinds.items()
    }
    if as_json:
        echo_json(entries, indent=2)
        return
    if not any(entries.values()):
        click.echo(f"{what} defines no algorithm, problem or protocol.")
    for kind, listed in entries.items():
        if listed:
            click.secho(kind.capitalize(), bold=True, underline=True)
            for entry in listed:
                _show(entry, full=name is not None)
            click.echo()
    if what is None:
        _show_names()
