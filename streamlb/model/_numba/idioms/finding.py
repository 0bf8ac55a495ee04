"""Finding the calls in one function's intermediate form that are to be replaced."""

from typing import Any, NamedTuple

import numpy as np
from numba.core import ir

from ..._leaks.origins import module_of, within
from ..kinds import INTEGER_METHODS, op_of
from . import delegates, python, sequences, table, views
from .calls import UNKNOWN, Argument, Call
from .known import Known

_NAMING = (np.linalg.eig, np.linalg.eigh, np.linalg.qr, np.linalg.slogdet, np.linalg.svd)
"""The functions that return named tuples."""


class CallSite(NamedTuple):
    """The calls of one function on one line."""

    file: str
    line: int
    function: Any


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value


class Replacements:
    """What to compile in place of some of a function's expressions. The `delegated` calls are left to Python."""

    def __init__(self, known: Known, aliases: views.Aliases, delegated: set[CallSite]) -> None:
        self._known, self._origins, self._aliases = known, known.origins, aliases
        calls = {statement.value: statement for statement in known.places if op_of(statement) == "call"}
        for call in calls:
            if call.args and any(self._known(call.func) is maker for maker in (np.array, np.asarray)):
                self._make_tuples(call.args[0], nested=False)
        self._sites = {call: site for call in calls if (site := self._site(call))}
        self._delegated = {call for call, site in self._sites.items() if site in delegated}
        self.calls = {call: ours for call, statement in calls.items() if (ours := self._replacement(statement))}
        self.methods = {origin for call in self.calls if (origin := self._method(call))}
        """The attributes whose calls are replaced. Each must be made to give its owner, which is then an argument."""
        items = [statement.value for statement in known.places if op_of(statement) == "getitem"]
        joins = {read: ours for read in items if (ours := self._joined(read))}
        self.calls |= joins
        unused = [call.func for call in self._delegated] + [read.value for read in joins]
        self.bypassed = {origin for variable in unused for origin in self._origins(variable)}
        """The nodes that name a delegated function, `np.r_` or `np.c_`, none of which numba need know."""
        passed = (node for call in calls if self._takes_dtype(call) for node in self._arguments_of(call))
        self.dtypes = {node for node in passed if any(known(node) is kind for kind in (int, float, bool))}
        """The nodes that give NumPy one of Python's types as a dtype, where numba wants NumPy's own."""

    def _takes_dtype(self, call: ir.Expr) -> bool:
        return call in self._sites or within(module_of(self._known(call.func)), ["numpy"])

    def _arguments_of(self, call: ir.Expr) -> list[Any]:
        return [origin for variable in (*call.args, *dict(call.kws).values()) for origin in self._origins(variable)]

    def _make_tuples(self, variable: ir.Var, nested: bool) -> None:
        """Turn lists of lists that are written in place into tuples, whose rows may be integers and floats alike."""
        if (display := self._display(variable)) and (nested or any(map(self._display, display.items))):
            display.op = "build_tuple"
            for item in display.items:
                self._make_tuples(item, nested=True)

    def _site(self, call: ir.Expr) -> CallSite | None:
        """That of a call which could be delegated."""
        function = delegates.Method(method.attr) if (method := self._method(call)) else self._known(call.func)
        overwrites = any(name.startswith("overwrite") for name, _ in call.kws)  # the library is only given copies
        possible = delegates.can_delegate(function) and not (call.vararg or overwrites)
        return CallSite(call.loc.filename, call.loc.line, function) if possible else None

    def delegable(self) -> list[tuple[ir.Loc, CallSite]]:
        """The locations at which a failure to compile would be mended by delegating a call."""
        return [(node.loc, site) for call, site in self._sites.items() for node in (call, *self._origins(call.func))]

    def _joined(self, read: ir.Expr) -> Call | None:
        """`np.r_[...]` or `np.c_[...]`, as the function that does the same."""
        owner = self._known(read.value)
        function = np.concatenate if owner is np.r_ else np.column_stack if owner is np.c_ else None
        if function and (parts := self._argument(read.index)).items:
            return Call(function, Call(tuple, *map(sequences.at_least_1d, parts.items)))
        return None

    def place_in_result(self, read: ir.Expr) -> int | None:
        """The place of an attribute such as `np.linalg.eigh(a).eigenvalues`, in what is a plain tuple once compiled."""
        origin, *others = self._origins(read.value)
        function: Any = self._known(origin.func) if op_of(origin) == "call" and not others else None
        names = function(np.eye(1))._fields if any(function is named for named in _NAMING) else ()
        return names.index(read.attr) if read.attr in names else None

    def index(self, node: Any) -> Call | None:
        """The index of a read or a write, with arrays for its lists, if it has any. Only an array can take a list."""
        if not (op_of(node) == "getitem" or isinstance(node, ir.SetItem)) or node in self.calls:
            return None
        index = self._argument(node.index)
        if index.is_list:
            return sequences.as_array(index)
        has_list = any(part.is_list for part in index.items)
        return Call(tuple, *map(sequences.as_array, index.items)) if has_list else None

    def is_list(self, variable: ir.Var) -> bool:
        return {op_of(origin) for origin in self._origins(variable)} == {"build_list"}

    def _method(self, call: ir.Expr) -> ir.Expr | None:
        """The attribute that is called, if its owner is data."""
        origin, *others = self._origins(call.func)
        return origin if not others and op_of(origin) == "getattr" and self._known(origin) is UNKNOWN else None

    def _display(self, variable: ir.Var) -> ir.Expr | None:
        """The tuple or list that is written in place as this argument. Any other list may have been changed."""
        value, *others = self._known.values(variable)
        is_in_place = variable.is_temp and not others and len(self._known.uses[variable.name]) == 1
        return value if is_in_place and op_of(value) in ("build_tuple", "build_list") else None

    def _argument(self, variable: ir.Var) -> Argument:
        value, items = _as_tuples(self._known(variable)), tuple[Argument, ...]()
        if display := self._display(variable):
            items = tuple(map(self._argument, display.items))
            value = UNKNOWN if any(item.value is UNKNOWN for item in items) else tuple(item.value for item in items)
        return Argument(variable, value, self.is_list(variable), items)

    def _replacement(self, statement: ir.Assign) -> Call | None:
        call = statement.value
        function, arguments = self._known(call.func), list(map(self._argument, call.args))
        if method := self._method(call):
            owner = Argument(call.func, UNKNOWN)
            if method.attr in INTEGER_METHODS and not arguments:
                return Call(INTEGER_METHODS[method.attr], owner)
            function, arguments = table.METHODS.get(method.attr), [owner, *arguments]
        keywords = {name: self._argument(variable) for name, variable in call.kws}
        if function is python.starred and statement.target.name not in self._known.needed():
            return Call(python.require_enough, *arguments)  # no list is made, so its items may differ in type
        if call in self._delegated:
            return delegates.delegated(self._sites[call].function, arguments, keywords)
        if any(function is reshaping for reshaping in views.RESHAPING) and arguments and not keywords:
            shape = [*arguments[1:], *([Argument(call.vararg, UNKNOWN)] if call.vararg else [])]
            alias = self._aliases.between(arguments[0].variable, statement)
            return views.reshaped(function, alias, arguments[0], *shape)
        ours = None if call.vararg else table.replacement(function, arguments, keywords)
        if ours and ours.function in sequences.JOINERS and call.args and (display := self._display(call.args[0])):
            display.op = "build_tuple"  # the parts may differ in type, which a compiled list does not allow
        return ours
