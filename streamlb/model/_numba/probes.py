"""Probes in compiled code. Each constructor gives a `Request`, so one `probe` may return several kinds.

A constructor checks nothing. The loop finds any fault in the request, and the Python engine then words it.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import imputils
from numba.extending import intrinsic, overload

from ..data import contractions, probes
from ..data.answers import NO_LAW, Oracle
from ..data.contractions import Request, outline_of
from ..data.probes import NO_INDICES, NO_NUMBERS
from .intrinsics import array_at, caller
from .jit import address_of, kernel

_as_int: Any = np.int64
"""Every request must be of one type, whichever integers it was made from."""
_ORACLE = (
    numba.typeof(Request(0, NO_NUMBERS, 0, NO_INDICES, 0, 0, 0)),
    numba.typeof(NO_LAW),
    numba.typeof(NO_NUMBERS),
    types.float64[::1],
)
"""The types that an oracle takes."""
call_oracle = caller(types.boolean, _ORACLE)


def oracle_address(oracle: Oracle) -> int:
    """Where the oracle's machine code lies, for `call_oracle`."""
    return address_of(oracle.kernel, _ORACLE)


@intrinsic
def _flat_view(typing: Any, array: Any) -> Any:
    """A C-ordered array as a read-only vector. It keeps the array alive, and costs less than `ravel`."""
    flat = types.Array(array.dtype, 1, "C", readonly=True)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.make_array(array)(context, builder, args[0])
        view = array_at(context, builder, flat, whole.data, [whole.nitems], whole.meminfo)
        return imputils.impl_ret_borrowed(context, builder, flat, view)

    return flat(array), build


def _compiled(function: Any) -> Any:
    return overload(function, jit_options={"forceinline": True}, strict=False)


def _as_array(values: Any, dtype: Any) -> Any:
    """In compiled code: a C-ordered array of `dtype`, which is `values` itself if that is one."""


@_compiled(_as_array)
def _convert(values: Any, dtype: Any) -> Any:
    if not isinstance(values, types.Array):
        return lambda values, dtype: _as_array(np.array(values), dtype)
    if values.layout == "C" and values.dtype == dtype.dtype:
        return lambda values, dtype: values
    allowed = types.Integer if dtype.dtype == types.int64 else (types.Integer, types.Float, types.Boolean)
    return (lambda values, dtype: values.copy().astype(dtype)) if isinstance(values.dtype, allowed) else None


@kernel(inline=True)
def _holding(kind: int, values: Any) -> Request:
    array = _as_array(values, np.float64)
    return Request(kind, _flat_view(array), outline_of(array.shape, array.ndim), NO_INDICES, 0, 0, 0)


@kernel(inline=True)
def _bare(kind: int, start: int, stop: int) -> Request:
    return Request(kind, NO_NUMBERS, 0, NO_INDICES, 0, _as_int(start), _as_int(stop))


def _is_absent(kind: Any) -> bool:
    return kind is None or isinstance(kind, types.NoneType | types.Omitted)


def _is_switch(kind: Any) -> bool:
    return isinstance(kind, bool | types.Boolean | types.Omitted)


@_compiled(probes.PowerProbe)
def _power(u: Any) -> Any:
    return lambda u: _holding(contractions.POWER, u)


@_compiled(probes.GradientProbe)
def _gradient(u: Any) -> Any:
    return lambda u: _holding(contractions.GRADIENT, u)


@_compiled(probes.DenseProbe)
def _dense(psi: Any) -> Any:
    return lambda psi: _holding(contractions.DENSE, psi)


@_compiled(probes.TraceProbe)
def _trace(u: Any = None, symmetrize: Any = False) -> Any:
    def of_vector(u: Any = None, symmetrize: Any = False) -> Any:
        return _holding(contractions.SYMMETRIC_TRACE if symmetrize else contractions.TRACE, u)

    if _is_absent(u):
        return lambda u=None, symmetrize=False: _bare(contractions.TRACE, 0, 0)
    return of_vector if _is_switch(symmetrize) else None


@_compiled(probes.LaplacianProbe)
def _laplacian(u: Any = None) -> Any:
    if _is_absent(u):
        return lambda u=None: _bare(contractions.LAPLACIAN, 0, 0)
    return lambda u=None: _holding(contractions.LAPLACIAN, u)


@_compiled(probes.MatrixProbe)
def _matrix(v: Any, transpose: Any = False) -> Any:
    def make(v: Any, transpose: Any = False) -> Any:
        return _holding(contractions.TRANSPOSED if transpose else contractions.MATRIX, v)

    return make if _is_switch(transpose) else None


@_compiled(probes.ModeProbe)
def _mode(vectors: Any, mode: Any) -> Any:
    def of_rows(vectors: Any, mode: Any) -> Any:
        outline = 0
        for _ in range(len(vectors)):
            outline = contractions.extend_outline(outline, vectors.shape[1])
        numbers = _flat_view(_as_array(vectors, np.float64))
        return Request(contractions.MODE, numbers, outline, NO_INDICES, _as_int(mode), 0, 0)

    def of_sequence(vectors: Any, mode: Any) -> Any:
        outline = size = start = 0
        for vector in vectors:
            outline, size = contractions.extend_outline(outline, vector.size), size + vector.size
        joined = np.empty(size)
        for vector in vectors:
            for j in range(vector.size):
                joined[start + j] = vector[j]
            start += vector.size
        return Request(contractions.MODE, _flat_view(joined), outline, NO_INDICES, _as_int(mode), 0, 0)

    if not isinstance(mode, types.Integer):
        return None
    return of_rows if getattr(vectors, "ndim", None) == 2 else of_sequence


@_compiled(probes.TraceMatrixProbe)
def _trace_matrix() -> Any:
    return lambda: _bare(contractions.TRACE_MATRIX, 0, 0)


@_compiled(probes.EntriesProbe)
def _entries(start: Any, stop: Any) -> Any:
    whole = isinstance(start, types.Integer) and isinstance(stop, types.Integer)
    return (lambda start, stop: _bare(contractions.RANGE, start, stop)) if whole else None


@_compiled(probes.IndexProbe)
def _indexed(indices: Any) -> Any:
    def make(indices: Any) -> Any:
        array = _as_array(indices, np.int64)
        if array.ndim != 1:
            raise ValueError
        return Request(contractions.INDEXED, NO_NUMBERS, 0, _flat_view(array), 0, 0, 0)

    return make


def as_request(returned: Any) -> Any:
    """In compiled code: what `probe` returned, as one request."""


@_compiled(as_request)
def _as_request(returned: Any) -> Any:
    def of_several(returned: Any) -> Any:
        numbers, indices = contractions.join(returned)
        return Request(contractions.JOINT, _flat_view(numbers), 0, _flat_view(indices), 0, 0, len(returned))

    return of_several if isinstance(returned, types.UniTuple | types.List) else lambda returned: returned
