"""Loop fusion: gathering a function's array operations into formulas, each of which is computed in one loop."""

import collections
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import ir

from .. import kinds
from ..kinds import REMAINDERS, WRITES, function_of, index_of, is_copy, op_of, owner_of, statements_of
from ..state import assign
from . import formulas
from .formulas import EXACT, UFUNCS, Formula, Map, Operand, Total

_DTYPES = (types.float64, types.complex128, types.int64, types.boolean)


def fused(formula: Formula, loc: Any, into: ir.Var | None = None, exact: bool = False) -> ir.Expr:
    """The expression that computes a formula as a new value, or else `into` an array.

    The formula is broadcast to the shape of `into`, unless `exact`. In that case it must be one number, or match.
    """
    return ir.Expr(op="fused", loc=loc, formula=formula, into=into, exact=exact, in_workspace=False)


def is_basic(index: Any) -> bool:
    """Whether an index of this type picks an entry or a view."""
    return all(isinstance(part, types.Integer | types.SliceType) for part in kinds.parts_of(index))


def is_fusable_target(kind: Any) -> bool:
    """Whether a fused loop can write into an array of this type."""
    is_array = isinstance(kind, types.Array) and kind.ndim > 0
    return is_array and kind.dtype == types.float64 and kind.layout == "C" and kind.mutable


def fits_floats(kind: Any) -> bool:
    """Whether a type is that of a number, or an array of them, that a float64 array can be given."""
    dtype = kind.dtype if isinstance(kind, types.Array) and kind.ndim else types.unliteral(kind)
    return dtype in (types.float64, types.int64, types.boolean)


def assigned_field(statement: Any, kind: Callable[[ir.Var], Any]) -> str | None:
    """The field's name, if the statement is `state.name = value`. `kind` gives a variable's type."""
    if op_of(statement) == "call" and function_of(kind(statement.value.func)) is assign:
        return str(kind(statement.value.args[1]).literal_value)
    return None


def _can_change(kind: Any) -> bool:
    """Whether a function that is given a value of this type might write to an array through it."""
    if isinstance(kind, types.BaseTuple):
        return any(map(_can_change, kind))
    return kind.mutable if isinstance(kind, types.Array) else not (kinds.is_integer(kind) or kind == types.float64)


class Fusion:
    """Rewrites one function's typed intermediate form."""

    def __init__(self, function_ir: Any, typemap: Any, calltypes: Any, typing: Any) -> None:
        self.ir, self._typemap, self._calltypes, self._typing = function_ir, typemap, calltypes, typing

    def kind(self, variable: ir.Var) -> Any:
        return self._typemap[variable.name]

    def variable(self, kind: Any, near: ir.Var) -> ir.Var:
        """A new variable of this type."""
        variable = near.scope.redefine("$fused", near.loc)
        self._typemap[variable.name] = kind
        return variable

    def run(self) -> None:
        for block in self.ir.blocks.values():
            body: list[Any] = []
            for statement in block.body:
                body += self._as_loops(statement, body)
            block.body = body
        mentions = collections.Counter(v.name for statement in statements_of(self.ir) for v in statement.list_vars())
        for block in self.ir.blocks.values():
            block.body = self._merged([s for s in block.body if not self._is_idle_copy(s, mentions)], mentions)

    def _is_idle_copy(self, statement: Any, mentions: collections.Counter[str]) -> bool:
        return is_copy(statement) and statement.target.is_temp and mentions[statement.target.name] == 1

    def _as_loops(self, statement: Any, before: list[Any]) -> list[Any]:
        """The statements that replace one, given those before it in its block."""
        if self._writes_back(statement, before):
            return []
        if isinstance(statement, WRITES):
            return self._into_view(statement) or [statement]
        formula = self._formula(statement.value) if op_of(statement) in kinds.OPERATIONS else None
        if formula is None:
            return [statement]
        expr, loc = statement.value, statement.loc
        if expr.op == "inplace_binop" and isinstance(self.kind(expr.lhs), types.Array):
            done = ir.Assign(fused(formula, loc, into=expr.lhs), self.variable(types.none, expr.lhs), loc)
            return [done, ir.Assign(expr.lhs, statement.target, loc)]
        return [ir.Assign(fused(formula, loc), statement.target, loc)]

    def _formula(self, expr: ir.Expr) -> Formula | None:
        callee, given, keywords, starred = kinds.operation_of(expr, self.kind)
        function, signature = function_of(callee), self._calltypes[expr]
        if keywords or starred or len(signature.args) != len(given):
            return None
        operands = tuple(map(Operand, signature.args, given))
        if declared := formulas.meaning(function, operands):
            return declared
        result, ufunc = signature.return_type, UFUNCS.get(function, function)
        if not (isinstance(ufunc, np.ufunc) and isinstance(result, types.Array) and result.layout == "C"):
            return None
        if expr.op == "inplace_binop" and operands[0].ndim and not is_fusable_target(self.kind(expr.lhs)):
            return None
        if (ufunc.nin, ufunc.nout) != (len(operands), 1) or not all(map(self._can_be_read, operands)):
            return None
        return self._map(ufunc, operands, result) if max(o.ndim for o in operands) == result.ndim else None

    def _can_be_read(self, operand: Operand) -> bool:
        kind = self.kind(operand.variable)
        if isinstance(kind, types.Array):
            return kind.ndim > 0 and kind.dtype in _DTYPES and isinstance(operand.kind, types.Array)
        return operand.dtype in _DTYPES and (kinds.is_python_integer(kind) or kind in _DTYPES)

    def _map(self, ufunc: np.ufunc, operands: tuple[Operand, ...], result: Any) -> Formula | None:
        if result.dtype == types.int64:
            whole = all(kinds.is_integer(operand.dtype) for operand in operands)
            return Map(ufunc, operands, types.int64) if whole and ufunc in EXACT else None
        of_entries = self._typing.resolve_function_type(
            self._typing.resolve_value_type(ufunc), tuple(operand.dtype for operand in operands), {}
        )
        suits = of_entries and of_entries.return_type == result.dtype and result.dtype in _DTYPES
        if not suits or ufunc in REMAINDERS:  # the float may be a key, which is checked elsewhere
            return None
        if ufunc is np.floor_divide:
            return Map(formulas.floor_quotient, operands) if result.dtype == types.float64 else None
        exponent = getattr(self.kind(operands[-1].variable), "literal_value", None)
        if ufunc is np.power and operands[0].dtype == types.float64 and exponent in range(2, 33):
            return Map(exponent, operands[:1])
        return Map(ufunc, operands, result.dtype)

    def _into_view(self, statement: Any) -> list[Any]:
        """`array[index] = value`, if the index picks a view."""
        array, index, value = statement.target, index_of(statement), statement.value
        if index is None or not (isinstance(self.kind(array), types.Array) and is_basic(self.kind(index))):
            return []
        picking = self._typing.resolve_function_type(operator.getitem, (self.kind(array), self.kind(index)), {})
        given = Operand(self.kind(value), value)
        if not (picking and is_fusable_target(picking.return_type) and fits_floats(given.kind)):
            return []
        if given.ndim > picking.return_type.ndim:
            return []
        loc, view = statement.loc, self.variable(picking.return_type, array)
        pick = ir.Expr.getitem(array, index, loc)
        self._calltypes[pick] = picking
        return [ir.Assign(pick, view, loc), ir.Assign(fused(given, loc, view), self.variable(types.none, array), loc)]

    def _writes_back(self, statement: Any, before: list[Any]) -> bool:
        """Whether this is the needless last part of `state.u += v` or `array[k] += v`."""
        is_item = isinstance(statement, WRITES)
        if not (is_item or assigned_field(statement, self.kind)):
            return False
        owner, value = (statement.target, statement.value) if is_item else statement.value.args[::2]
        index = index_of(statement) if is_item else owner
        for earlier in reversed(before):
            node: Any = earlier.value if isinstance(earlier, ir.Assign) else None
            if node is not None and earlier.target.name == value.name:
                if isinstance(node, ir.Var):
                    value = node
                    continue
                if not isinstance(self.kind(value), types.Array) or op_of(node) not in (*kinds.READS, "getattr"):
                    return False
                if op_of(node) == "getattr":
                    return node.value == owner and node.attr == assigned_field(statement, self.kind)
                return is_item and node.value == owner and index_of(node) == index and is_basic(self.kind(index))
            rebinds = not is_item and op_of(node) == "call" and self._may_get_state(node)
            if index is None or rebinds or (node is not None and earlier.target in (owner, index)):
                return False
        return False

    def _may_get_state(self, call: ir.Expr) -> bool:
        given = (self.kind(variable) for variable in call.list_vars() if variable != call.func)
        return any(_can_change(kind) and not isinstance(kind, types.Array) for kind in given)

    def _may_write(self, statement: Any) -> bool:
        """Whether a statement might change an array's entries."""
        if not isinstance(statement, ir.Assign):
            return True
        expr, operation = statement.value, op_of(statement)
        if operation == "fused":
            return expr.into is not None
        if operation == "call":
            callee = self.kind(expr.func)
            given = [self.kind(variable) for variable in expr.list_vars() if variable != expr.func]
            return function_of(callee) is not kinds.widen and any(
                map(_can_change, filter(None, [*given, owner_of(callee)]))
            )
        if operation == "inplace_binop":
            return _can_change(self.kind(expr.lhs))
        return operation == "iternext"  # it may resume a generator

    def _merged(self, body: list[Any], mentions: collections.Counter[str]) -> list[Any]:
        """Move each array that is used only once into the formula that uses it, if nothing between could change it."""
        waiting: dict[str, ir.Assign] = {}
        moved: set[int] = set()

        def inlined(formula: Formula, ndim: int) -> Formula:
            """`ndim` axes are looped over here. A part with fewer would be computed again and again, so it is left."""
            if isinstance(formula, Map):
                return formula._replace(parts=tuple(inlined(part, ndim) for part in formula.parts))
            if isinstance(formula, Total):
                return formula._replace(part=inlined(formula.part, formula.part.ndim))
            if isinstance(formula, Operand) and formula.ndim == ndim and formula.variable.name in waiting:
                moved.add(id(source := waiting.pop(formula.variable.name)))
                return source.value.formula
            return formula

        for statement in body:
            if is_copy(statement) and statement.value.name in waiting:
                moved.add(id(source := waiting.pop(statement.value.name)))
                statement.value = source.value
            elif op_of(statement) == "fused":
                expr = statement.value
                expr.formula = inlined(expr.formula, self.kind(expr.into).ndim if expr.into else expr.formula.ndim)
            if self._may_write(statement):
                waiting.clear()
                continue
            waiting = {name: other for name, other in waiting.items() if statement.target not in other.list_vars()}
            if op_of(statement) == "fused" and statement.value.formula.ndim and mentions[statement.target.name] == 2:
                waiting[statement.target.name] = statement
        return [statement for statement in body if id(statement) not in moved]
