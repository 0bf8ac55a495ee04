"""Looking into the table that `functools.cache` and `functools.lru_cache` keep."""

import functools
import gc
from typing import Any, NamedTuple

import numpy as np

from .libraries import PLAIN

MEMO = type(functools.cache(len))


class Call(NamedTuple):
    """A call whose result a cache keeps."""

    memo: Any
    args: tuple[Any, ...]
    keywords: dict[str, Any]

    @classmethod
    def of(cls, memo: Any, key: Any) -> "Call":
        """A key is the arguments, then a marker and each keyword with its value, then in a typed cache their types."""
        if type(key) is not tuple:
            return cls(memo, (key,), {})
        typed = memo.cache_parameters()["typed"]
        marker = next((at for at, part in enumerate(key) if type(part) is object), None)
        if marker is None:
            return cls(memo, key[: len(key) // 2] if typed else key, {})
        pairs = key[marker + 1 :]
        pairs = pairs[: 2 * (len(pairs) - marker) // 3] if typed else pairs
        return cls(memo, key[:marker], dict(zip(pairs[::2], pairs[1::2], strict=True)))

    def kept(self) -> Any:
        return self.memo(*self.args, **self.keywords)

    def fresh(self) -> Any:
        return self.memo.__wrapped__(*self.args, **self.keywords)


def can_change(result: Any) -> bool:
    return not (type(result) in PLAIN or isinstance(result, np.number))


def keys_of(memo: Any) -> set[Any]:
    """The cache's present keys. It offers no way to its table, but must show that to the garbage collector."""
    *_, table = (held for held in gc.get_referents(memo) if type(held) is dict and held is not vars(memo))
    return set(table)
