"""Where a function's variables are defined and used, which statements can follow which, and what its loops count."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from numba import types
from numba.core import analysis, ir

from ..kinds import WRITES, array_of, function_of, index_of, is_copy, node_of, op_of, parts_of, reads
from . import fusion


class Access(NamedTuple):
    """A statement that reads or writes entries of an array."""

    statement: Any
    leading: tuple[Any, ...]
    """What defines each of the whole numbers that its index in the array begins with. None stands for unknown."""
    writes: bool

    @property
    def is_single(self) -> bool:
        return op_of(self.statement) != "fused"


class Counter(NamedTuple):
    """Of a loop over `range(n)`: the statement that gives its variable a value, and the call of `range`."""

    value: Any
    call: Any


class Flow:
    """The flow of one function's intermediate form."""

    def __init__(self, function_ir: Any) -> None:
        self._blocks = function_ir.blocks
        self.places: dict[Any, tuple[int, int]] = {}
        """Each statement's block, and its position there."""
        self.definitions: dict[str, list[Any]] = defaultdict(list)
        self.uses: dict[str, list[Any]] = defaultdict(list)
        for label, block in self._blocks.items():
            for position, statement in enumerate(block.body):
                self.places[statement] = label, position
                for name in {variable.name for variable in reads(statement)}:
                    self.uses[name].append(statement)
                if isinstance(statement, ir.Assign):
                    self.definitions[statement.target.name].append(statement)

    @functools.cached_property
    def _graph(self) -> Any:
        return analysis.compute_cfg_from_blocks(self._blocks)

    def values(self, variable: ir.Var) -> list[Any]:
        """All that is assigned to a variable."""
        return [statement.value for statement in self.definitions[variable.name]]

    def origins(self, node: Any, seen: set[str] | None = None) -> list[Any]:
        """The expressions that a variable may hold. One that outlives a branch is copied along each arm."""
        if not isinstance(node, ir.Var):
            return [node]
        seen = set() if seen is None else seen
        values = [] if node.name in seen else self.values(node)
        seen.add(node.name)
        return [origin for value in values for origin in self.origins(value, seen)]

    def needed(self) -> set[str]:
        """The variables whose values are put to some use, and not only copied."""
        names: set[str] = set()
        for statement in self.places:
            for variable in () if is_copy(statement) else reads(statement):
                self.origins(variable, names)
        return names

    def source(self, variable: ir.Var) -> Any:
        """The one statement that a variable's value comes from, perhaps through copies; None if there are several."""
        first, *others = self.definitions[variable.name]
        return None if others else self.source(first.value) if isinstance(first.value, ir.Var) else first

    def loops(self, statement: Any) -> list[Any]:
        """Those around a statement, from the innermost out."""
        return list(self._graph.in_loops(self.places[statement][0]))

    def after(self, statement: Any, stops: Collection[int] = ()) -> Callable[[Any], bool]:
        """The test of whether a statement can run after this one, without the blocks in `stops` running between."""
        label, position = self.places[statement]
        reached, frontier = set[int](), [label]
        while frontier:
            new = {following for following, _ in self._graph.successors(frontier.pop())} - reached - set(stops)
            reached |= new
            frontier += new

        def follows(other: Any) -> bool:
            there, place = self.places[other]
            return there in reached or (there == label and place > position)

        return follows


class TypedFlow(Flow):
    """The flow of a function in which `kind` gives each variable's type."""

    def __init__(self, function_ir: Any, kind: Callable[[ir.Var], Any]) -> None:
        super().__init__(function_ir)
        self.kind = kind
        found = {header: self._counter(loop) for header, loop in self._graph.loops().items()}
        self.counters = {header: counter for header, counter in found.items() if counter}
        """By the block that begins each turn of its loop."""

    def leading(self, index: ir.Var) -> tuple[Any, ...]:
        """The sources of the whole numbers that an index begins with."""
        kind, source = self.kind(index), self.source(index)
        parts = parts_of(kind)
        count = next((at for at, part in enumerate(parts) if not isinstance(part, types.Integer)), len(parts))
        if not isinstance(kind, types.BaseTuple):
            return (source,)[:count]
        is_written_out = op_of(source) == "build_tuple"
        return tuple(map(self.source, source.value.items[:count])) if is_written_out else (None,) * count

    def accesses(self, view: ir.Var, index: tuple[Any, ...] = (), sliced: bool = False) -> list[Access] | None:
        """All that is done through an array variable and views of it; None if it may be kept or passed on."""
        if len(self.definitions[view.name]) > 1:
            return None
        found: list[Access] = []
        for use in self.uses[view.name]:
            if op_of(use) == "fused":
                found.append(Access(use, index, writes=use.value.into == view))
            elif array := array_of(use):
                if array != view or (key := index_of(use)) is None or not fusion.is_basic(self.kind(key)):
                    return None
                leading = self.leading(key)
                longer = index if sliced else index + leading
                if len(leading) == self.kind(view).ndim:
                    found.append(Access(use, longer, writes=isinstance(use, WRITES)))
                    continue
                given = len(parts_of(self.kind(key)))
                within = self.accesses(use.target, longer, sliced or given > len(leading)) if op_of(use) else None
                if within is None:
                    return None
                found += within
            elif not self._measures(node_of(use)):
                return None
        return found

    def _measures(self, node: Any) -> bool:
        if op_of(node) == "call":
            return function_of(self.kind(node.func)) is len
        return op_of(node) == "getattr" and node.attr in ("size", "shape", "ndim")

    def _counter(self, loop: Any) -> Counter | None:
        header = self._blocks[loop.header].body
        steps, values = ([s for s in header if op_of(s) == operation] for operation in ("iternext", "pair_first"))
        if len(steps) != 1 or len(values) != 1 or self.source(values[0].value.value) is not steps[0]:
            return None
        starts = self.origins(steps[0].value.value)
        counted: Any = self.source(starts[0].value) if len(starts) == 1 and op_of(starts[0]) == "getiter" else None
        is_range = op_of(counted) == "call" and function_of(self.kind(counted.value.func)) is range
        return Counter(values[0], counted) if is_range and len(counted.value.args) == 1 else None
