"""The compiled loop over a chunk of samples, and the kernels that it calls to round and audit a field."""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np

from .._numba import state
from .._numba.idioms.calls import by_type, listed
from .._numba.intrinsics import prefetch, read_window, window
from .._numba.jit import address_of, kernel
from .._numba.probes import as_request, call_oracle
from .._numba.state import BEFORE_AT, BOUNDS, LOG_AT, LOG_SIZE, OFFSET, SATURATES, SIZE, TALLY_AT, UNROUNDED_AT, Field
from .._numba.steps import begin_step, end_step, state_opener
from ..coins import Coins, child_key
from ..data.answers import borrowed
from ..data.contractions import UNSUITED, answer_size
from ..state.audit import LEDGER_SIZE, LEDGER_START, SATURATED, TALLY, WAITING, note_update
from ..state.formats import Format
from ..state.integers import EXACT_FLOATS
from ..state.layout import LINE, Layout, to_line
from ..state.rounding import all_finite, entry_key, saturate
from ..step import Step


class Loop(NamedTuple):
    """All that shapes the loop's code. Sizes, widths and limits are arguments, so they can vary freely.

    Equal extents are passed once, which lets the optimiser drop the bounds checks between arrays.
    """

    fields: tuple[Field, ...]
    row_extents: tuple[int, ...]
    sample_extents: tuple[int, ...]
    x_dtype: str
    parameter_ranks: tuple[int | None, ...]
    """For each parameter that is an array, its number of dimensions."""


def field_of(name: str, declared: Format, extents: list[int], sample_size: int) -> Field:
    entrywise = not declared.shares_exponent
    # Rounding every entry costs little next to reading a sample, unless the field is far larger.
    large = max(256 if declared.dtype is np.float64 else 16, 8 * sample_size)
    return Field(
        name,
        declared.dtype.__name__,
        tuple(map(extents.index, declared.shape)),
        read_only=declared.per_pass,
        logged=entrywise and declared.size > large and not declared.per_pass,
        spec=numba.typeof(declared.spec),
        rounder=declared.kernel.__name__,
        is_stochastic=declared.is_stochastic,
        saturates=entrywise and declared.overflow == "saturate",
    )


def table_of(layout: Layout, fields: tuple[Field, ...]) -> tuple[np.ndarray, int]:
    """The loop's table of the fields, and the words of scratch memory that it takes up."""
    table, used = np.zeros((len(fields), state.COLUMNS), np.int64), 2 * layout.changing_words
    for f, (row, field, declared) in enumerate(zip(table, fields, layout.formats.values(), strict=True)):
        offset = layout.offsets[field.name]
        row[[OFFSET, SIZE, TALLY_AT, SATURATES]] = offset, declared.size, f * TALLY, field.saturates
        if not field.read_only:  # the tallies come before any field, so these copies leave the first words free
            row[[UNROUNDED_AT, BEFORE_AT, LOG_AT]] = offset, layout.changing_words + offset, used * field.logged
            settle = _settler(declared.kernel, declared.audited_grid, declared.dtype)  # type: ignore[arg-type]
            row[state.SETTLER] = address_of(settle, field.settler)
        row[BOUNDS : BOUNDS + 2] = np.array(declared.bounds, declared.dtype).view(np.int64)
        row[state.SPEC :][: len(declared.spec)] = np.array(declared.spec).view(np.int64)
        used += LOG_SIZE * field.logged
    return table.ravel(), max(used, LINE)


@kernel(inline=True)
def _reals(words: Any, start: int, size: int) -> np.ndarray:
    return window(words, start, (size,), np.float64)


@kernel(inline=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for j in range(source.size):
        target[j] = source[j]


@kernel(inline=True)
def _await_updates(words: np.ndarray, scratch: np.ndarray, table: np.ndarray, is_due: bool) -> None:
    """Begin an audit of each real field if one `is_due`, and copy the fields whose audits are waiting."""
    for first in range(0, table.size, state.COLUMNS):
        row = window(table, first, (state.COLUMNS,), np.int64)
        size, tally = (row[SIZE],), window(words, row[TALLY_AT], (TALLY,), np.float64)
        if tally[LEDGER_SIZE] and row[BEFORE_AT] and (is_due or tally[WAITING]):
            tally[WAITING] = 1
            _copy(window(words, row[OFFSET], size, np.float64), window(scratch, row[BEFORE_AT], size, np.float64))


@functools.cache
def _settler(round_all: Any, grid: Any, dtype: Any) -> Any:
    """The kernel that rounds what a step wrote in a field of one kind, and says whether it fits.

    An audit that is waiting takes the first update that asks for a change.
    """

    def settle(words: Any, scratch: Any, row: Any, spec: Any, key: np.uint64, writes: int, visit: Any) -> bool:
        size, tally = row[SIZE], _reals(words, row[TALLY_AT], TALLY)
        values, reals = window(words, row[OFFSET], (size,), dtype), _reals(words, row[OFFSET], size)
        is_audited, clipped = tally[WAITING] and tally[LEDGER_SIZE], tally[SATURATED]
        if is_audited:
            _copy(reals, _reals(scratch, row[UNROUNDED_AT], size))
        fits = True
        if row[LOG_AT] and writes <= min(LOG_SIZE, size // 8):
            for w in range(writes):
                j = scratch[row[LOG_AT] + w]
                entry = window(values, j, (1,), dtype)
                fits &= round_all(entry, spec, entry_key(key, j)) or _clip(entry, row, tally)
        else:
            fits = round_all(values, spec, key) or _clip(values, row, tally)
        if is_audited:
            before, wanted = _reals(scratch, row[BEFORE_AT], size), _reals(scratch, row[UNROUNDED_AT], size)
            ledger = _reals(words, int(tally[LEDGER_START]), int(tally[LEDGER_SIZE]))
            # An update that was clipped says nothing of rounding.
            if tally[SATURATED] > clipped:
                _copy(reals, before)
            elif fits:
                tally[WAITING] = not note_update(before, wanted, reals, grid(reals, spec), ledger, *visit)
            if row[LOG_AT]:  # a large field cannot be copied at every write, so its audit ends with the first
                tally[WAITING] = 0
        return fits

    settle.__qualname__ = f"settle_{round_all.__name__}_{grid.__name__}_{dtype.__name__}"
    return kernel(settle)


@kernel(inline=True)
def _clip(values: np.ndarray, row: Any, tally: np.ndarray) -> bool:
    """Bring values that are out of range within it, if their field saturates."""
    if not row[SATURATES] or (tally[LEDGER_SIZE] and not all_finite(values)):  # only a real field has a ledger
        return False
    bounds = window(row, BOUNDS, (2,), values.dtype)
    tally[SATURATED] += saturate(values, bounds[0], bounds[1])
    return True


@by_type
def _put(rows: Any, r: Any, value: Any) -> Any:
    """In compiled code: `rows[r] = value`. It raises if that would change or broadcast the value."""
    is_integer = isinstance(value, numba.types.Integer)

    def number(rows: Any, r: Any, value: Any) -> None:
        if is_integer and abs(np.float64(value)) >= EXACT_FLOATS:
            raise ValueError
        rows[r] = np.float64(value)

    def entries(rows: Any, r: Any, value: Any) -> None:
        if len(value) != rows.shape[1]:
            raise ValueError
        for j in range(len(value)):
            _put(rows[r], j, value[j])

    if rows.ndim > 1:
        return entries
    return number if isinstance(value, numba.types.Integer | numba.types.Float | numba.types.Boolean) else None


def _writer(predict: Any) -> Any:
    """write(self, state, x, step, rows, r), for a translated hook. Unlike the loop, it frees a returned array."""

    def write(self: Any, state: Any, x: Any, step: Any, rows: Any, r: int) -> None:
        _put(rows, r, predict(self, state, x, step))

    write.__qualname__ = f"write_{predict.py_func.__qualname__}"  # a name must never stand for two bodies
    return numba.njit(write, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=True)


_SOURCE = """
def absorb(fixed, words, memory, block, count, first, t, key, shared, stride, vetted, asking, writing):
    parameters, table, extents, used, longest, T, N = fixed
    self, shape, size = ({parameters}), ({shape}), {size}
    scratch = window(memory, to_line(memory), (memory.size - LINE,), np.int64)
    workspace = window(scratch, used + longest, (scratch.size - used - longest,), np.int64)
    scratch[0] = scratch[WANTED] = 0
    state = open_state(words, scratch, workspace, table, extents)
    {before_hooks}
    next_audit = (stride // 2 - first) % stride
    for r in range(count):
        scratch[0] = r
        if {is_real} and not (vetted or all_finite(read_window(block, r * size, (size,), block.dtype))):
            return r
        if r == 0 or r == next_audit:
            _await_updates(words, scratch, table, r == next_audit)
            next_audit += stride * (r == next_audit)
        {get_sample}
        # The next samples can be on their way from memory while this one is absorbed.
        for ahead in range(0, size if size < 1024 else 1024, 8):
            prefetch(block, r * size + (size if size > 1536 else 1536) + ahead)
        {predict}
        {update}
    scratch[0] = count
    return count
"""
"""It returns how many samples it finished without trouble. The scratch memory holds the number of the sample in hand,
what the table places there, `longest` words for a probe's answer, and the workspace."""

_UPDATE = """
        coins = child_key(key, first + r)
        begin_step(state, coins)
        if update(self, state, x, Step(t, first + r, T, N, shape, Coins(coins), Coins(shared))) is not None:
            return r
        end_step(state, (t, first + r, stride))
"""
_BEFORE_PREDICTING = """
    seen = view_state(words, scratch, workspace, table, extents)
    features = read_window(writing.features, 0, writing.features.shape, block.dtype)
    predictions = window(writing.rows, 0, writing.rows.shape, np.float64)
"""
_PREDICT = """
        _copy(read_window(block, r * size, features.shape, block.dtype), writing.features)
        coins = child_key(writing.key, {i})
        begin_step(seen, coins)
        step = Step(t, {i}, T, N, shape, Coins(coins), Coins(shared))
        write_prediction(self, seen, features, step, predictions, first + r - writing.first)
"""
_BEFORE_ASKING = """
    seen = view_state(words, scratch, workspace, table, extents)
    room, law = window(scratch, used, (longest,), np.float64), borrowed(asking.law)
"""
_ASK = """
        coins = child_key(asking.key, first + r)
        begin_step(seen, coins)
        request = as_request(probe(self, seen, Step(t, first + r, T, N, shape, Coins(coins), Coins(shared))))
        length = answer_size(request, shape)
        if length == UNSUITED:
            return r
        if length > room.size:
            room = np.empty(length)
        row, x = read_window(block, r * size, (size,), np.float64), read_window(room, 0, (length,), np.float64)
        if not call_oracle(asking.address, (request, law, row, window(room, 0, (length,), np.float64))):
            return r
"""
"""The answer's size is worked out here and not by the oracle, so that the optimiser sees which extent it equals."""


def build(loop: Loop, update: Any = None, probe: Any = None, predict: Any = None) -> Any:
    """The loop around these hooks, as a Python function that is ready to compile.

    With a `probe`, `x` is the answer to the sample's own. Otherwise it is the feed's row.
    """
    row, shape = ([f"extents[{place}]" for place in places] for places in (loop.row_extents, loop.sample_extents))
    read = f"x = read_window(block, r * size, ({listed(row)}), block.dtype)" if row else "x = block[r]"
    view = "read_window({0}, 0, {0}.shape, {0}.dtype)"
    parameters = ((view if rank else "{0}").format(f"parameters[{p}]") for p, rank in enumerate(loop.parameter_ranks))
    source = _SOURCE.format(
        parameters=listed(parameters),
        shape=listed(shape),
        size=" * ".join(row) or "1",
        is_real=loop.x_dtype == "float64",
        before_hooks=_BEFORE_ASKING if probe else _BEFORE_PREDICTING if predict else "",
        get_sample=_ASK if probe else read,
        predict=_PREDICT.format(i="first + r" if update else "writing.i") if predict else "",
        update=_UPDATE if update else "",
    )
    viewed = tuple(field._replace(read_only=True, logged=False) for field in loop.fields)
    called = (Coins, Step, answer_size, borrowed, child_key, prefetch, to_line, begin_step, end_step)
    names = globals() | {function.__name__: function for function in called}
    names |= {"update": update, "probe": probe, "call_oracle": call_oracle, "UNSUITED": UNSUITED}
    names |= {"read_window": read_window, "as_request": as_request, "WANTED": state.WANTED}
    names |= {"write_prediction": predict and _writer(predict)}
    names |= {"open_state": state_opener(loop.fields), "view_state": state_opener(viewed)}
    exec(compile(source, "<streamlb loop>", "exec"), names)
    return names["absorb"]
