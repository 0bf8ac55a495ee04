"""Public coins (Remark 1): random numbers that are pure functions of a seed and a key, and cost no bits."""

import functools
import hashlib
import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from ._numba.intrinsics import multiply_high
from ._numba.jit import kernel
from .errors import InputError
from .state.integers import EXACT_FLOATS, RoundedKey, refuse_rounded_key
from .validate import fits_in_memory, whole

GAMMA = np.uint64(0x9E3779B97F4A7C15)


def root_key(seed: int, purpose: str) -> np.uint64:
    """A 64-bit key. Different purposes give independent numbers, even from one seed."""
    text = f"{purpose}/{whole('seed', seed, 0)}"
    return np.uint64(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little"))


@kernel(inline=True)
def mix(z: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijection in which each input bit affects every output bit."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel(inline=True)
def derive(key: np.uint64, j: Any) -> np.uint64:
    """64 random bits for the whole number j; also the key of a sub-stream."""
    if j != j // 1 or (isinstance(j, float) and abs(j) >= EXACT_FLOATS):
        raise InputError("a coin's key must be a whole number")
    return mix(key ^ mix(np.uint64(np.int64(j)) * GAMMA + GAMMA))


@kernel(inline=True)
def unit_interval(word: np.uint64) -> float:
    """A uniform number in [0, 1) from 64 random bits."""
    return np.int64(word >> np.uint64(11)) * 2.0**-53


@kernel(inline=True)
def _uniform(key: np.uint64, j: Any) -> float:
    return unit_interval(derive(key, j))


@kernel
def _normal(key: np.uint64, j: Any) -> float:
    word = derive(key ^ np.uint64(1), j)
    radius = math.sqrt(-2.0 * math.log(1.0 - unit_interval(word)))
    return radius * math.cos(2.0 * math.pi * unit_interval(mix(word + GAMMA)))


@kernel(inline=True)
def _integer(key: np.uint64, n: Any, j: Any) -> int:
    if n < 1 or n != n // 1 or np.uint64(n) >> np.uint64(63):
        raise InputError("integer(n, j) needs a whole number n of at least 1")
    return np.int64(multiply_high(derive(key ^ np.uint64(2), j), np.uint64(n)))  # type: ignore[return-value]


@kernel
def _normals(key: np.uint64, size: Any) -> np.ndarray:
    out = np.empty(size)
    flat = out.reshape(-1)
    for j in range(flat.size):
        flat[j] = _normal(key, j)
    return out


def _index(j: Any) -> np.int64:
    if isinstance(j, RoundedKey) or (isinstance(j, float) and EXACT_FLOATS <= abs(j) < math.inf):
        refuse_rounded_key(j)
    return np.int64((whole("a coin's key", j, -(2**63), 2**64 - 1) + 2**63) % 2**64 - 2**63)


class Coins(NamedTuple):
    """Independent random numbers, indexed by a whole number j. The same j gives the same number again."""

    key: np.uint64

    def uniform(self, j: int = 0) -> float:
        """Uniform on [0, 1)."""
        return float(_uniform(self.key, _index(j)))

    def normal(self, j: int = 0) -> float:
        """Standard normal."""
        return float(_normal(self.key, _index(j)))

    def integer(self, n: int, j: int = 0) -> int:
        """Uniform on 0, ..., n - 1."""
        return int(_integer(self.key, whole("n", n, 1, 2**63 - 1), _index(j)))

    def normals(self, size: int | tuple[int, ...]) -> np.ndarray:
        """An array of `normal(0)`, `normal(1)`, ..."""
        shape = [whole("size", extent, 0) for extent in (size if isinstance(size, tuple) else (size,))]
        fits_in_memory(f"normals({size})", math.prod(shape), "draw fewer at a time")
        return np.asarray(_normals(self.key, math.prod(shape))).reshape(shape)

    def child(self, j: int) -> "Coins":
        """A further set of coins, independent of these and of the other children."""
        return Coins(np.uint64(child_key(self.key, _index(j))))


@kernel(inline=True)
def child_key(key: np.uint64, j: Any) -> np.uint64:
    """The key of `Coins(key).child(j)`."""
    return derive(key ^ np.uint64(3), j)


def _compiled_method(name: str, method: Any) -> None:
    @functools.wraps(method)  # numba reads the signature
    def choose(coins: Any, *args: Any, **kwargs: Any) -> Any:
        return method if coins.instance_class is Coins else None

    overload_method(types.BaseNamedTuple, name, strict=False, jit_options={"forceinline": True})(choose)


_compiled_method("uniform", lambda coins, j=0: _uniform(coins.key, j))
_compiled_method("normal", lambda coins, j=0: _normal(coins.key, j))
_compiled_method("integer", lambda coins, n, j=0: _integer(coins.key, n, j))
_compiled_method("normals", lambda coins, size: _normals(coins.key, size))
_compiled_method("child", lambda coins, j: Coins(child_key(coins.key, j)))
