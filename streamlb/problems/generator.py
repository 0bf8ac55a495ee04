"""The generator that a user's `plant` and `draw` are given: NumPy's, but quicker to seed and with quicker normals.

The normals come from the ziggurat of Marsaglia and Tsang (2000), which is exact. Each has 53 random bits.
"""

import hashlib
import math
from typing import Any

import numpy as np

from ..model._numba.jit import kernel
from ..model.coins import unit_interval

_LAYERS = 1024
_TAIL = 4.038849846109504
"""Where the tail begins, if the layers are to have equal areas and end at the density's peak."""


def _half_widths() -> np.ndarray:
    """Of the layers, from the bottom up. The lowest is widened to stand for the tail as well."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _half_widths()


@kernel(inline=True)
def _next(state: tuple[Any, ...]) -> tuple[Any, Any]:
    """A random word and the next state, by Doty-Humphrey's SFC64."""
    a, b, c, count = state
    word, rotated = a + b + count, (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + word, count + np.uint64(1))


@kernel
def _fill(seed: np.ndarray, widths: np.ndarray, out: np.ndarray) -> None:
    state, j = (seed[0], seed[1], seed[2], np.uint64(1)), np.uint64(0)
    while j < np.uint64(out.size):
        word, state = _next(state)
        layer = word & np.uint64(_LAYERS - 1)
        x, inner = (np.int64(word) >> 11) * 2.0**-52 * widths[layer], widths[layer + np.uint64(1)]
        if abs(x) >= inner and layer:  # the corner of a layer, which the density cuts
            word, state = _next(state)
            low, high = math.exp(-(widths[layer] ** 2) / 2), math.exp(-inner * inner / 2)
            if low + unit_interval(word) * (high - low) >= math.exp(-x * x / 2):
                continue
        elif abs(x) >= inner:
            beyond, height = 1.0, 0.0
            while 2 * height < beyond * beyond:
                word, state = _next(state)
                beyond = -math.log1p(-unit_interval(word)) / _TAIL
                word, state = _next(state)
                height = -math.log1p(-unit_interval(word))
            x = math.copysign(_TAIL + beyond, x)
        out[j] = x
        j += np.uint64(1)


class _Seed(np.random.bit_generator.ISpawnableSeedSequence):
    """Takes a generator's state from the hash of a name, in a fraction of the time of NumPy's `SeedSequence`."""

    def __init__(self, name: str) -> None:
        self._name, self._children = name, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        kind = np.dtype(dtype)
        return np.frombuffer(hashlib.shake_128(self._name.encode()).digest(n_words * kind.itemsize), kind)

    def spawn(self, n_children: int) -> list[Any]:
        self._children += n_children
        return [_Seed(f"{self._name}/{child}") for child in range(self._children - n_children, self._children)]


class QuickGenerator(np.random.Generator):
    """Arrays of normals are made by our own kernel. A longer one begins with the same numbers, as NumPy's does."""

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:  # type: ignore[override]
        if size is None or out is not None or dtype is not np.float64:
            return super().standard_normal(size, dtype, out)
        normals = np.empty(size)
        _fill(self.bit_generator.random_raw(3), _WIDTHS, normals.reshape(-1))
        return normals

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:  # type: ignore[override]
        if size is None:
            return super().normal(loc, scale)
        normals = self.standard_normal(size)
        if not (type(scale) in (int, float) and scale == 1):
            if np.less(scale, 0).any():
                raise ValueError("scale < 0")
            normals *= np.asarray(scale)
        if not (type(loc) in (int, float) and loc == 0):
            normals += np.asarray(loc)
        return normals


def generator(name: str) -> np.random.Generator:
    """A generator that is independent of those with other names."""
    return QuickGenerator(np.random.SFC64(_Seed(name)))  # type: ignore[arg-type]
