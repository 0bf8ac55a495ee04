"""Inlining comprehensions, generator expressions and inner functions."""

import contextlib
import operator
from typing import Any

from numba.core import inline_closurecall, ir, ir_utils

from ..jit import substituted
from ..kinds import op_of, written_through
from . import python


def _inline_keyed_searches(function_ir: Any) -> None:
    """Write out `max` and `min` with a `key` as loops. A lambda is then called directly, and numba inlines it."""
    blocks = list(function_ir.blocks.items())
    while blocks:
        _, block = blocks.pop()
        for at, statement in enumerate(block.body):
            if op_of(statement) != "call" or len(statement.value.args) != 1 or [*dict(statement.value.kws)] != ["key"]:
                continue
            callee = ir_utils.guard(ir_utils.get_definition, function_ir, statement.value.func)
            if isinstance(callee, ir.Global) and (callee.value is max or callee.value is min):
                loop = python.search(operator.gt if callee.value is max else operator.lt)
                inline_closurecall.inline_closure_call(function_ir, vars(python), block, at, loop, work_list=blocks)
                break


def _drop_all_but_writes(function_ir: Any) -> None:
    """Remove dead code. numba alone would take the write in `for row in m: row += 1` for that, as `row` is not read."""
    readers = set()
    for block in function_ir.blocks.values():
        for at, statement in reversed(list(enumerate(block.body))):
            if written := written_through(statement):
                written += [statement.target] if isinstance(statement, ir.Assign) else []
                block.body.insert(at + 1, reader := ir.Print(written, None, statement.loc))
                readers.add(id(reader))
    ir_utils.dead_code_elimination(function_ir)
    for block in function_ir.blocks.values():
        block.body = [statement for statement in block.body if id(statement) not in readers]


def inlining(function_ir: Any) -> contextlib.AbstractContextManager[None]:
    """The context in which numba's own pass inlines a function's closures."""
    _inline_keyed_searches(function_ir)
    # numba would turn `np.array([... for ...])` into a vector, though the items may be arrays.
    return substituted(inline_closurecall, dead_code_elimination=_drop_all_but_writes, enable_inline_arraycall=False)
