"""Finding or building the compiled loop for an algorithm, and calling it."""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from .._leaks.reach import Reach
from .._numba.compiler import MachineCode, compile_loop
from .._numba.kinds import frozen
from .._numba.probes import oracle_address
from .._numba.selftest import NotCompiled, Unsupported
from .._numba.state import WANTED
from .._numba.translate import Subject
from ..context import warn
from ..data.answers import NO_LAW, Oracle
from ..errors import EngineWarning
from ..state.layout import LINE, Layout, Memory, padded, to_line
from .loop import Loop, build, field_of, table_of
from .passes import Asking, Pass, Writing

_FIRST_WORKSPACE = 4096
"""The words for a step's temporary arrays. A step that needs more is taken again with more."""


def _is_numeric(value: Any) -> bool:
    if isinstance(value, tuple):
        return type(value) is tuple and 0 < len(value) <= 1000 and all(map(_is_numeric, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "iufc" or (value.dtype.kind == "b" and value.ndim > 0)
    return isinstance(value, float) or type(value) is int


class Attributes(NamedTuple):
    """What the compiled hooks depend on."""

    numeric: dict[str, Any]
    """The algorithm's attributes that are passed to the loop, and so may vary freely."""
    reach: Reach
    """All the rest."""


def split_attributes(algorithm: Any, hooks: tuple[str, ...]) -> Attributes:
    numeric: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    while True:
        reach = Reach(type(algorithm), constants, entries=hooks)
        known = len(constants)
        names = reach.names | (vars(algorithm).keys() if reach.computes_names else set())
        for name in sorted(names - numeric.keys() - constants.keys()):
            declared = getattr(type(algorithm), name, None)
            if name.startswith("__") or (callable(declared) and name not in vars(algorithm)):
                continue
            with contextlib.suppress(Exception):  # a name may match a property that does not apply
                value = frozen(getattr(algorithm, name))
                (numeric if _is_numeric(value) else constants)[name] = value
        if len(constants) == known:
            return Attributes(numeric, reach)


class CompiledUpdate:
    """An algorithm's compiled loop for one layout and one shape of row."""

    def __init__(self, code: MachineCode, fixed: tuple[Any, ...], layout: Layout, scratch_words: int) -> None:
        self.code = code
        self._call, self._fixed, self._changing = code.call, fixed, layout.changing_words
        self._scratch_words = scratch_words + LINE
        self._workspace = _FIRST_WORKSPACE

    @staticmethod
    def asking(key: np.uint64, oracle: Oracle) -> Asking:
        """How the loop has each sample's own probe answered."""
        return Asking(key, oracle_address(oracle), oracle.law)

    def absorb(self, memory: Memory, block: np.ndarray, first: int, now: Pass) -> int:
        """Absorb the block, whose samples are numbered from `first`, up to any that gives trouble. Returns how many."""
        saved, flat, count = memory.words[: self._changing].copy(), block.ravel(), len(block)
        scratch = np.empty(self._scratch_words + (workspace := self._workspace), np.int64)
        try:
            done = self._call(self._fixed, memory.words, scratch, flat, count, first, *now)
        except Exception:
            if (done := scratch[to_line(scratch)]) == count:  # the loop had finished, so a signal handler raised this
                raise
        if done < count:
            wanted = int(scratch[to_line(scratch) + WANTED])
            memory.words[: self._changing] = saved
            self._call(self._fixed, memory.words, scratch, flat, done, first, *now)
            if workspace < wanted:
                self._workspace = 2 * wanted
                done += self.absorb(memory, block[done:], first + int(done), now)
        return int(done)


def compile_update(
    algorithm: Any,
    attributes: Attributes,
    layout: Layout,
    shapes: tuple[tuple[int, ...], tuple[int, ...]],
    dtype: Any,
    counts: tuple[int, int],
    hooks: tuple[str, ...],
    prediction_rank: int,
) -> CompiledUpdate | NotCompiled:
    """`shapes` are those of a row of the feed and of a sample, and `counts` is (T, N).

    The loop calls each of `hooks` for each sample. Unless `probe` is among them, each row is an `x`.
    """
    formats, probing = layout.formats, "probe" in hooks
    extents = list(dict.fromkeys(n for shape in (*shapes, *(d.shape for d in formats.values())) for n in shape))
    sample_size = max(shapes[1], default=1) if probing else math.prod(shapes[0])
    fields = tuple(field_of(name, declared, extents, sample_size) for name, declared in formats.items())
    numeric, reach = attributes
    ranks = tuple(value.ndim if isinstance(value, np.ndarray) and value.ndim else None for value in numeric.values())
    row_extents, sample_extents = (tuple(map(extents.index, shape)) for shape in shapes)
    loop = Loop(fields, row_extents, sample_extents, dtype.__name__, ranks)
    longest = padded(max(extents, default=0)) * probing
    try:
        table, used = table_of(layout, fields)
    except AttributeError as error:
        return NotCompiled(f"{Unsupported('calls of kernels')} ({error})", Unsupported.remedy)
    fixed = (tuple(numeric.values()), table, tuple(extents), used, longest, *counts)
    words, block, key = np.zeros(0, np.int64), np.frombuffer(b"", dtype), np.uint64(0)  # the block is read-only
    asking = Asking(key, 0, NO_LAW) if probing else None
    predictions = np.empty((0,) * (1 + prediction_rank))
    writing = Writing(key, np.empty(0, dtype), predictions, 0, 0) if "predict" in hooks else None
    examples = (fixed, words, words, block, 0, 0, *Pass(0, key, key, 0, False, asking, writing))
    code = compile_loop(Subject(algorithm, list(numeric), reach, layout, hooks), build, loop, examples)
    if reach.unknown and not isinstance(code, NotCompiled):
        text = f"{type(algorithm).__name__}.update is compiled afresh each time. {' '.join(reach.unknown)}"
        warn(EngineWarning(text))
    return code if isinstance(code, NotCompiled) else CompiledUpdate(code, fixed, layout, used + longest)
