"""The only arithmetic that may be reordered or fused: adding a term to a total that is not read until it is complete.

That is what lets such a loop vectorise. Anywhere else it would undo a compensated sum, or move a value across a bin.
"""

import operator
from typing import Any

from ..kinds import is_copy, op_of, operator_of
from .flow import TypedFlow
from .fusion import assigned_field


def loosen(addition: Any) -> None:
    """Let the instruction that adds a term to a total be reordered, and be fused with a product that makes the term."""
    addition.flags[:] = ["reassoc", "contract"]
    for term in addition.operands:
        if getattr(term, "opname", None) == "fmul":
            term.flags[:] = ["contract"]


def adds_to_total(flow: TypedFlow, statement: Any) -> bool:
    """Whether a statement adds to a variable or a field that the loop around it only ever adds to."""
    loops = flow.loops(statement) if operator_of(statement.value) in (operator.add, operator.sub) else []
    if not loops:
        return False

    def uses(variable: Any) -> list[Any]:
        return [use for use in flow.uses[variable.name] if flow.places[use][0] in loops[0].body]

    # Follow the sum through the loop, until it comes back to the statement.
    holders, readers = [statement.target], []
    for total in holders:
        for use in uses(total):
            following = [getattr(use, "target", None)]
            if name := assigned_field(use, flow.kind):
                others = uses(use.value.args[0])
                if not all(op_of(other) == "getattr" or assigned_field(other, flow.kind) for other in others):
                    return False
                following = [other.target for other in others if op_of(other) == "getattr" and other.value.attr == name]
            elif not is_copy(use):
                readers.append((use, total))
            holders += [variable for variable in following if variable is not None and variable not in holders]
    return statement in dict(readers) and all(_only_adds(flow, use, total, holders) for use, total in readers)


def _only_adds(flow: TypedFlow, use: Any, total: Any, holders: list[Any]) -> bool:
    """`(total + big) - big` is no such use, since it rounds on purpose."""
    function = operator_of(use.value) if op_of(use) else None
    if function not in (operator.add, operator.sub) or (function is operator.sub and use.value.lhs != total):
        return False
    is_part = total.is_temp and any(operator_of(given.value) for given in flow.definitions[total.name])
    return not is_part and (use.value.lhs in holders) != (use.value.rhs in holders)
