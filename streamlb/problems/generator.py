"""The generator that a user's `plant` and `draw` are given: NumPy's, but quicker to seed and with quicker normals.

The normals come from the ziggurat of Marsaglia and Tsang (2000), which is exact. Each has 52 random bits.
"""

import hashlib
import math
from typing import Any

import numpy as np

from ..model._numba.jit import kernel
from ..model.coins import GAMMA, mix, unit_interval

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
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)
_TILE = 256
u64 = np.uint64
_LAST = u64(_LAYERS - 1)
_TWO = np.float64(2).view(u64)


@kernel(inline=True)
def _across(word: np.uint64) -> float:
    """A uniform number in [-1, 1), from the high bits of a word. The low bits choose a layer."""
    return u64(word >> u64(12) | _TWO).view(np.float64) - 3.0


@kernel
def _settled(word: np.uint64) -> float:
    """The normal that begins with this word, and draws on further words if its point is in doubt."""
    key = word
    while True:
        layer, key = word & _LAST, key + GAMMA
        x, low, high = _across(word) * _WIDTHS[layer], _HEIGHTS[layer], _HEIGHTS[layer + u64(1)]
        if abs(x) < _WIDTHS[layer + u64(1)]:
            return x
        if layer and low + unit_interval(mix(key)) * (high - low) < math.exp(-x * x / 2):
            return x
        while not layer:
            key += GAMMA + GAMMA
            beyond = -math.log1p(-unit_interval(mix(key - GAMMA))) / _TAIL
            if -2 * math.log1p(-unit_interval(mix(key))) > beyond * beyond:
                return math.copysign(_TAIL + beyond, x)
        key += GAMMA
        word = mix(key)


@kernel
def _fill(key: np.ndarray, normals: np.ndarray) -> None:
    """The first loop over a tile is vectorised. In the second, all but one point in 200 lie inside the next layer."""
    words, start, mask = np.empty(_TILE, u64), key[0], key[1]
    for first in range(0, normals.size, _TILE):
        tile = normals[first : first + _TILE]
        for j in range(tile.size):
            words[j] = mix((start + u64(first + j) * GAMMA) ^ mask)
            tile[j] = _across(words[j])
        for j in range(tile.size):
            layer = words[j] & _LAST
            x = tile[j] * _WIDTHS[layer]
            tile[j] = x if abs(x) < _WIDTHS[layer + u64(1)] else _settled(words[j])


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

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if size is None or out is not None or dtype is not np.float64:
            return super().standard_normal(size, dtype, out)
        normals = np.empty(size)
        _fill(self.bit_generator.random_raw(2), normals.reshape(-1))
        return normals

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if size is None:
            return super().normal(loc, scale)
        normals = self.standard_normal(size)
        if not (type(scale) in (int, float) and scale == 1):
            normals *= (scale := np.asarray(scale))
            if (scale.min(initial=0) if scale.ndim else scale) < 0:
                raise ValueError("scale < 0")
        if not (type(loc) in (int, float) and loc == 0):
            normals += np.asarray(loc)
        return normals


def generator(name: str) -> np.random.Generator:
    """A generator that is independent of those with other names."""
    return QuickGenerator(np.random.SFC64(_Seed(name)))  # type: ignore[arg-type]
