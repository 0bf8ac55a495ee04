"""What the API reference cannot read from the source alone."""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterable
from typing import Any

import griffe

from streamlb.names import GROUPS, MODULES

_PREFIXES = {
    **{path: f"sl.{name}." for name, path in MODULES.items()},
    "streamlb.theory.mra": "sl.theory.mra.",
    "streamlb.experiments.report": "",
    "protocols": "protocols.",
}
"""How the manual writes the names of each module that is listed whole."""


def _entries(module: str, prefix: str, names: Iterable[str]) -> str:
    """An entry for each name, headed as the manual writes it, since that is what readers search for."""
    text = ""
    for name in names:
        member = getattr(importlib.import_module(module), name)
        if not inspect.ismodule(member):
            # A function may share its name with the module that defines it, as `check` does.
            home = member.__module__ if inspect.isfunction(member) else module
            heading = f"show_root_heading: true, heading: {prefix}{name}, toc_label: {name}"
            text += f"\n\n::: {home}.{name}\n    options: {{{heading}}}"
    return text


class Streamlb(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Show `>>>` examples as code."""
        if obj.docstring:
            obj.docstring.value = re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.M)

    def on_module_members(self, *, mod: griffe.Module, **_: Any) -> None:
        """List a package's names after its docstring, in their groups if it has any."""
        groups = [group for group in GROUPS if group.package == mod.path]
        for group in groups:
            mod.docstring.value += f"\n\n## {group.title}{_entries(mod.path, 'sl.', group.names)}"
        if not groups and mod.path in _PREFIXES:
            mod.docstring.value += _entries(mod.path, _PREFIXES[mod.path], importlib.import_module(mod.path).__all__)

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        """Give each dataclass the signature that it really has, which inheritance hides from the source."""
        loaded = griffe.dynamic_import(cls.path)
        if dataclasses.is_dataclass(loaded):
            parameters = [griffe.Parameter("self")]
            for name, given in inspect.signature(loaded).parameters.items():
                default = None if given.default is given.empty else repr(given.default).replace("<factory>", "...")
                parameters.append(
                    griffe.Parameter(name, kind=griffe.ParameterKind[given.kind.name.lower()], default=default)
                )
            cls.set_member("__init__", griffe.Function("__init__", parameters=griffe.Parameters(*parameters)))
