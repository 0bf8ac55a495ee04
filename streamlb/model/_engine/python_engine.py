"""The Python engine, which runs every hook but a compiled `update`."""

from typing import Any

import numpy as np

from ..errors import StateFieldError, StateLeakError
from ..state.formats import Bits, Format
from ..state.integers import Bit, IntegerField, note_in_use
from ..state.layout import Memory
from ..state.settling import coerce, guarded


class State:
    """The state as one hook sees it. Fields act like ordinary attributes.

    Each is copied out when first used, so a reference that is kept never sees or alters a later step.
    """

    __slots__ = ("__dict__", "__hook", "__memory")

    def __init__(self, memory: Memory, hook: str) -> None:
        object.__setattr__(self, "_State__memory", memory)
        object.__setattr__(self, "_State__hook", hook)

    def __format_of(self, name: str) -> Format:
        formats = self.__memory.layout.formats
        if name not in formats:
            known = ", ".join(formats) or "no fields"
            raise StateFieldError(f"the state has no field '{name}' (it has {known}); declare it in layout()")
        if self.__hook in ("idle", "probe") and not formats[name].per_pass:
            other = ", or set probes_each_sample = True on the class" if self.__hook == "probe" else ""
            raise StateLeakError(
                f"{self.__hook} used field '{name}', which changes during a pass; declare it per_pass=True{other}"
            )
        return formats[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        declared = self.__format_of(name)
        value = guarded(name, self.__memory.copy_of(name), declared)
        if declared.shape and (self.__hook == "predict" or (declared.per_pass and self.__hook == "update")):
            value.flags.writeable = False
        return self.__hold(name, declared, value)

    def __hold(self, name: str, declared: Format, value: Any) -> Any:
        if isinstance(value, IntegerField):
            note_in_use(value)
        vars(self)[name] = value = Bit(value) if type(value) is int and isinstance(declared, Bits) else value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        declared = self.__format_of(name)
        if self.__hook == "predict":
            raise StateLeakError(f"predict wrote field '{name}', and may only read the state; write it in update")
        if declared.per_pass and self.__hook == "update":
            raise StateLeakError(f"update wrote field '{name}', which is per_pass; write it in start_pass or end_pass")
        self.__hold(name, declared, coerce(name, declared, value))

    def __delattr__(self, name: str) -> None:
        raise StateLeakError(f"field '{name}' cannot be deleted; set it to 0 instead")

    def __dir__(self) -> list[str]:
        return list(self.__memory.fields)

    def __repr__(self) -> str:
        shown = vars(self.__memory.snapshot()) | vars(self)
        return f"State({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def as_sample(block: np.ndarray, row: int) -> Any:
    """One row of a block, as `update` is given it."""
    if block.ndim == 1:
        return block[row] if block.dtype == np.float64 else int(block[row])
    x = guarded("x", block[row].copy())  # so that x.base leads nowhere
    x.flags.writeable = False
    return x


def as_answer(value: Any) -> Any:
    """What a hook returned, as the user is given it."""
    if isinstance(value, Bit):
        return int(value)
    return value.view(np.ndarray) if isinstance(value, IntegerField) else value
