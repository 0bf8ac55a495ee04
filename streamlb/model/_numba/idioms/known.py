"""Finding what is settled before a function runs: globals, constants, and the attributes of both."""

from typing import Any

import numpy as np
from numba.core import ir

from ..arrays.flow import Flow
from ..kinds import op_of
from .calls import UNKNOWN


class Known(Flow):
    """For the intermediate form `source` of one function, whose argument number `self_at` is `owner`.

    The `parameters` of `algorithm` may vary from run to run, and so are not known.
    """

    def __init__(self, source: Any, algorithm: Any, parameters: list[str], self_at: int | None, owner: Any) -> None:
        super().__init__(source)
        self._function, self._algorithm, self._parameters = source.func_id.func, algorithm, parameters
        self._self_at, self._owner = self_at, owner

    def __call__(self, node: Any) -> Any:
        """The Python object that a variable or expression stands for, if that is settled before running."""
        if isinstance(node, ir.Var):
            origins = self.origins(node)
            return self(origins[0]) if len(origins) == 1 else UNKNOWN
        if isinstance(node, ir.Arg):
            return self._owner if node.index == self._self_at else UNKNOWN
        if isinstance(node, ir.Global | ir.FreeVar | ir.Const):
            return node.value
        operation = op_of(node)
        if operation == "getattr":
            return self._attribute(self(node.value), node.attr)
        if operation == "getitem" and isinstance(table := self(node.value), dict):
            return table.get(self(node.index), UNKNOWN)
        if operation == "call":
            return self._result(self(node.func), [self(argument) for argument in node.args])
        return UNKNOWN

    def _attribute(self, owner: Any, name: str, default: Any = UNKNOWN) -> Any:
        varies = owner is self._algorithm and name in self._parameters
        is_data = isinstance(owner, np.ndarray | np.generic | str | list | dict | set | int | float)
        return UNKNOWN if owner is UNKNOWN or varies or is_data else getattr(owner, name, default)

    def _result(self, callee: Any, arguments: list[Any]) -> Any:
        if callee is getattr and len(arguments) in (2, 3) and isinstance(arguments[1], str):
            return self._attribute(*arguments)
        if callee is type and len(arguments) == 1 and arguments[0] is self._owner:
            return type(self._owner)
        if callee is super and self._self_at is not None:
            cells = dict(zip(self._function.__code__.co_freevars, self._function.__closure__ or (), strict=True))
            return super(arguments[0] if arguments else cells["__class__"].cell_contents, self._owner)
        return UNKNOWN
