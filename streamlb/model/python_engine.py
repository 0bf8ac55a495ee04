"""The Python engine, which runs every hook but a compiled `update`, and words every error about the state."""

from typing import Any

import numpy as np

from . import rounding
from .errors import StateFieldError, StateLeakError, StateOverflowError
from .formats import Format
from .integers import IntegerField, exact_array, require_whole
from .layout import Memory
from .step import Step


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
            raise StateLeakError(
                f"{self.__hook} used field '{name}', which changes during a pass; declare it per_pass=True"
            )
        return formats[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        declared = self.__format_of(name)
        value = guarded(name, self.__memory.copy_of(name))
        if declared.shape and declared.per_pass and self.__hook == "update":
            value.flags.writeable = False
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        declared = self.__format_of(name)
        if declared.per_pass and self.__hook == "update":
            raise StateLeakError(f"update wrote field '{name}', which is per_pass; write it in start_pass or end_pass")
        vars(self)[name] = _coerce(name, declared, value)

    def __delattr__(self, name: str) -> None:
        raise StateLeakError(f"field '{name}' cannot be deleted; set it to 0 instead")

    def __dir__(self) -> list[str]:
        return list(self.__memory.fields)

    def __repr__(self) -> str:
        shown = vars(self.__memory.snapshot()) | vars(self)
        return f"State({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def guarded(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        value = value.view(IntegerField)
        value.name = name
    return value


def _coerce(name: str, declared: Format, value: Any) -> Any:
    """What a field holds after `state.name = value`: the same array if it is of the field's own kind."""
    array = exact_array(value)
    integers = array.dtype == object and all(isinstance(v, int) for v in array.flat)
    if (array.dtype.kind not in "biuf" and not integers) or np.ma.is_masked(value):
        raise StateLeakError(f"field '{name}' was given {value!r}; a field holds only real numbers")
    if array.shape not in (declared.shape, ()):
        raise StateLeakError(
            f"field '{name}' has shape {declared.shape}, and was given shape {array.shape}; "
            "assign an array of that shape, or one number"
        )
    if declared.dtype is not np.float64:
        require_whole(name, array)
    if not declared.shape:
        return np.float64(array) if declared.dtype is np.float64 else int(array)
    if array.shape and array.dtype == declared.dtype and array.flags.carray:
        return guarded(name, array)
    fresh = guarded(name, np.empty(declared.shape, declared.dtype))
    fresh[...] = array
    return fresh


def _overflow(name: str, declared: Format, wanted: Any, at: int, where: str) -> StateOverflowError:
    low, high = declared.bounds
    entry = f" at {[int(j) for j in np.unravel_index(at, declared.shape)]}" if declared.shape else ""
    limit = f"past its limit {high:.6g}" if isinstance(high, float) else f"outside its range {low} to {high}"
    return StateOverflowError(f"field '{name}' reached {wanted}{entry} in {where}, {limit}; {declared.remedy}")


def _settle(name: str, declared: Format, value: Any, key: np.uint64, tally: np.ndarray, where: str) -> np.ndarray:
    """A field's new value on its grid, as a flat array."""
    low, high = declared.bounds
    if np.shape(value) != declared.shape:
        raise StateLeakError(f"field '{name}' was reshaped in place in {where}; reshape a copy instead")
    if isinstance(value, int) and not low <= value <= high:
        if declared.overflow == "error":
            raise _overflow(name, declared, value, 0, where)
        value, tally[0] = min(max(value, low), high), tally[0] + 1
    values = np.array(value, declared.dtype).reshape(-1)
    if declared.kernel(values, declared.spec, key):
        return values
    wanted = np.asarray(value).reshape(-1)
    if not np.isfinite(wanted).all():
        raise StateLeakError(
            f"field '{name}' became {wanted[~np.isfinite(wanted)][0]} in {where}, and a field holds only finite "
            "numbers; look for a division by zero or an overflow"
        )
    if declared.dtype is np.float64:
        # Rounding a value that is far out of range may itself overflow, or, in a block, leave the rest alone.
        outside = np.abs(wanted) > high if declared.header else ~(np.abs(values) <= high)
        values = np.where(outside, np.sign(wanted) * high, values)
        declared.kernel(values, declared.spec, key)
    else:
        outside = (values < low) | (values > high)
        values = values.clip(low, high)
    if declared.overflow == "error":
        at = int(np.argmax(outside))
        raise _overflow(name, declared, wanted[at], at, where)
    tally[0] += np.count_nonzero(outside)
    return values


def commit(memory: Memory, state: State, hook: str, step: Step, where: str, audit: bool = False) -> None:
    """Round the fields that a hook used, and store them.

    With `audit`, measure what rounding swallows of each real field's next update, whenever that comes.
    """
    used = vars(state)
    if audit:
        memory.tally[:, 3] = 1
    for index, (name, declared) in enumerate(memory.layout.formats.items()):
        value = used.get(name)
        if value is None or (declared.per_pass and hook == "update"):
            continue
        key = np.uint64(rounding.rounding_key(step.coins.key, index))
        stored, tally = memory.fields[name], memory.tally[index]
        clipped, settled = tally[0], _settle(name, declared, value, key, tally, where)
        if hook == "update" and tally[3] and tally[0] == clipped and declared.dtype is np.float64:
            changes = np.empty(declared.size)
            if rounding.note_updates(stored, np.array(value).reshape(-1), changes):
                rounding.note_losses(stored, settled, changes, tally, declared.kernel.__name__.endswith("nearest"))
                tally[3] = 0
        stored[:] = settled
