"""Looking into the objects that users make with numba."""

from typing import Any

from llvmlite import binding
from numba import typed, types


def is_jitted(value: Any) -> bool:
    """Whether it is a function that `numba.jit` made. Its class is private, so it is told by its public method."""
    return hasattr(type(value), "inspect_llvm") and hasattr(type(value), "recompile")


def is_jitclass(kind: Any) -> bool:
    return isinstance(vars(kind).get("class_type"), types.ClassType)


def parts_of(value: Any) -> Any:
    """All that one of numba's functions, containers, classes or instances is made of. None for anything else."""
    if is_jitted(value):
        options = {name: sorted(v) if isinstance(v, set) else v for name, v in value.targetoptions.items()}
        return value.py_func, repr((options, value.locals, getattr(value, "_can_compile", False) or value.signatures))
    if isinstance(value, typed.List):
        return list(value)
    if isinstance(value, typed.Dict):
        return list(value.items())
    if isinstance(value, type) and is_jitclass(value):
        return parts_of(vars(value)["class_type"])
    if isinstance(kind := vars(type(value)).get("_numba_type_"), types.ClassInstanceType):
        return kind.class_type, [getattr(value, name) for name in kind.struct]
    if isinstance(value, types.ClassType):
        properties = [part for parts in value.jit_props.values() for part in parts.values()]
        return str(value.struct), [*value.jit_methods.values(), *value.jit_static_methods.values(), *properties]
    return None


def has_machine_code(value: Any) -> bool:
    """Whether a wrapper is numba's, and may run code that was compiled earlier, in this process or another."""
    if is_jitted(value):
        return bool(value.signatures or value.stats.cache_path)
    return type(value).__module__.startswith("numba.")


def processor() -> str:
    """The name of the processor that code is compiled for."""
    return str(binding.get_host_cpu_name())
