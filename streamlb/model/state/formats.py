"""The number formats that a state's fields are declared in.

A format is data: its width, its range, the kernel that rounds onto its grid, and its bit codes.
In every format, zero has the all-zero code. Checkpoints hold digests of formats' attributes and cached properties, so
adding or renaming one would stop them from resuming.
"""

import dataclasses
import enum
import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from ..validate import as_shape, one_of, real, whole
from . import rounding

Rounding = Literal["nearest", "stochastic"]


class Coding(enum.IntEnum):
    """The ways in which `packing` writes an entry."""

    FIXED = enum.auto()
    FLOAT = enum.auto()
    BLOCK = enum.auto()
    SIGNED = enum.auto()
    UNSIGNED = enum.auto()


@dataclass(frozen=True)
class Format(ABC):
    """What all formats share.

    Args:
        shape: the field's shape; `()` for a single number. A field with no entries costs no bits.
        per_pass: the field is read-only in `update`, so it is not rounded after each sample.
        overflow: "error" raises `StateOverflowError` for a value that is out of range after rounding;
            "saturate" clips it, and counts it in the result.
    """

    shape: Any
    _: KW_ONLY
    per_pass: bool = False
    overflow: Literal["error", "saturate"] = "error"

    shares_exponent: ClassVar[bool] = False
    """Whether one entry can change the others' grid, so that the field is always rounded whole."""
    remedy: ClassVar[str]
    grid: ClassVar[Any]
    """For real numbers, the function from `rounding` that describes the grid's steps."""

    def __post_init__(self) -> None:
        self._set(shape=as_shape(self.shape, least=0))
        one_of("per_pass", self.per_pass, (False, True))
        one_of("overflow", self.overflow, ("error", "saturate"))

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    def __repr__(self) -> str:
        fields = dataclasses.fields(self)
        shown = [f for f in fields if f.init and f.repr and getattr(self, f.name) != f.default]
        first, *others = sorted(shown, key=lambda f: f.kw_only is True)
        options = "".join(f", {f.name}={getattr(self, f.name)!r}" for f in others)
        return f"{type(self).__name__}({getattr(self, first.name)}{options})"

    @cached_property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    @cached_property
    def total_bits(self) -> int:
        """What the field adds to s."""
        return self.header + self.size * self.width

    @property
    def header(self) -> int:
        """The bits of a shared exponent, which come before the entries."""
        return 11 if self.shares_exponent and self.size else 0

    @property
    def dtype(self) -> type[np.generic]:
        """The type that hooks see."""
        return np.float64

    @property
    def audited_grid(self) -> Any:
        """What tells an audit of the grid's steps, which it needs only if the rounding is stochastic."""
        return self.grid if self.is_stochastic else rounding.no_grid

    @property
    def is_stochastic(self) -> bool:
        """Whether rounding draws on the public coins."""
        return False

    @property
    def width(self) -> int:
        """Bits for each entry."""
        return int(self.bits)  # type: ignore[attr-defined]

    @property
    @abstractmethod
    def bounds(self) -> tuple[Any, Any]:
        """The least and largest values."""

    @property
    @abstractmethod
    def kernel(self) -> Any:
        """The function from `rounding` that puts values on the grid."""

    @property
    @abstractmethod
    def coding(self) -> Coding:
        """How an entry is written as `width` bits."""

    @property
    @abstractmethod
    def spec(self) -> tuple[Any, ...]:
        """The numbers that `kernel` needs."""


@dataclass(frozen=True, repr=False)
class RealFormat(Format):
    """A format for real numbers.

    Args:
        rounding: "nearest" (ties to even), or "stochastic", which is unbiased and draws on the public coins.
        as_whole: the field matters only as a whole, as a direction does, so `run.lost` weighs its entries by their
            size instead of judging each. It changes no bit.
    """

    _: KW_ONLY
    rounding: Rounding = "nearest"
    as_whole: bool = dataclasses.field(default=False, repr=False, compare=False)

    kernels: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("rounding", self.rounding, self.kernels)
        one_of("as_whole", self.as_whole, (False, True))

    @property
    def kernel(self) -> Any:
        return self.kernels[self.rounding]

    @property
    def is_stochastic(self) -> bool:
        return self.rounding == "stochastic"

    def steps(self, values: np.ndarray) -> np.ndarray:
        """The spacing of the grid at each of a field's values, which are given flat."""
        least, relative = self.grid(values, self.spec)
        return np.maximum(least, np.ldexp(relative, np.frexp(values)[1] - 1) * (values != 0))


@dataclass(frozen=True, repr=False)
class Fixed(RealFormat):
    """Evenly spaced values from -limit to limit, with step limit / (2**(bits - 1) - 1). 2 to 52 bits."""

    bits: int
    limit: float

    kernels: ClassVar = {"nearest": rounding.fixed_nearest, "stochastic": rounding.fixed_stochastic}
    grid = staticmethod(rounding.fixed_grid)
    coding = Coding.FIXED
    remedy = "raise the limit or use BlockFloat"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(bits=whole("bits", self.bits, 2, 52), limit=real("limit", self.limit, 1e-250, 1e250))

    @property
    def step(self) -> float:
        """The spacing of the grid."""
        return self.limit / (2 ** (self.bits - 1) - 1)

    @property
    def bounds(self) -> tuple[float, float]:
        return -self.limit, self.limit

    @cached_property
    def spec(self) -> tuple[float, ...]:
        top = 2 ** (self.bits - 1) - 1
        step_error = float(Fraction(self.limit) / top - Fraction(self.step))
        return rounding.FixedSpec(float(top), top / self.limit, self.step, step_error)


@dataclass(frozen=True, repr=False)
class Float(RealFormat):
    """IEEE 754 style: a sign, `exponent` bits (2 to 11) and `mantissa` bits (1 to 52).

    There are subnormals and a signed zero, and the top exponent is reserved. Float(shape, 5, 10) is half
    precision, Float(shape, 8, 7) is bfloat16, and Float(shape, 11, 52) never rounds.
    """

    exponent: int
    mantissa: int

    kernels: ClassVar = {"nearest": rounding.float_nearest, "stochastic": rounding.float_stochastic}
    grid = staticmethod(rounding.float_grid)
    coding = Coding.FLOAT
    remedy = "give it more exponent bits, or rescale the data"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(exponent=whole("exponent", self.exponent, 2, 11), mantissa=whole("mantissa", self.mantissa, 1, 52))

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.mantissa

    @property
    def bias(self) -> int:
        """The stored exponent of 1.0."""
        return int(2 ** (self.exponent - 1) - 1)

    @property
    def bounds(self) -> tuple[float, float]:
        largest = math.ldexp(2.0 - 2.0**-self.mantissa, self.bias)
        return -largest, largest

    @cached_property
    def spec(self) -> tuple[float, ...]:
        least_normal = 2.0 ** (1 - self.bias)
        return rounding.FloatSpec(self.bounds[1], least_normal, 2.0 ** (self.mantissa - 1), 2.0**-self.mantissa)


@dataclass(frozen=True, repr=False)
class BlockFloat(RealFormat):
    """Signed `bits`-bit integers (2 to 52) times one shared power of two, whose 11 bits count in s.

    The power follows the largest entry, so the format suits data of unknown scale.
    """

    bits: int

    shares_exponent = True
    kernels: ClassVar = {"nearest": rounding.block_nearest, "stochastic": rounding.block_stochastic}
    grid = staticmethod(rounding.block_grid)
    coding = Coding.BLOCK
    remedy = "rescale the data"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(bits=whole("bits", self.bits, 2, 52))

    @property
    def bounds(self) -> tuple[float, float]:
        largest = math.ldexp(2 ** (self.bits - 1) - 1, 1023 - self.bits)
        return -largest, largest

    @cached_property
    def spec(self) -> tuple[int]:
        return rounding.BlockSpec(self.bits)


@dataclass(frozen=True, repr=False)
class Int(Format):
    """Whole numbers of 1 to 64 bits, in two's complement if `signed`. Writing a fraction is an error."""

    bits: int
    signed: bool = True

    kernel = staticmethod(rounding.integer_range)
    remedy = "give it more bits"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(bits=whole("bits", self.bits, 1, 64), signed=one_of("signed", self.signed, (False, True)))

    @property
    def dtype(self) -> type[np.generic]:
        return np.uint64 if self.bits == 64 and not self.signed else np.int64

    @property
    def bounds(self) -> tuple[int, int]:
        return (-(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1) if self.signed else (0, 2**self.bits - 1)

    @property
    def coding(self) -> Coding:
        return Coding.SIGNED if self.signed else Coding.UNSIGNED

    @cached_property
    def spec(self) -> tuple[Any, ...]:
        return rounding.IntSpec(*map(self.dtype, self.bounds))


@dataclass(frozen=True, repr=False)
class Bits(Int):
    """Single bits, which hooks see as the integers 0 and 1. `^=`, `|=` and `&=` take integers or booleans."""

    bits: int = dataclasses.field(default=1, init=False)
    signed: bool = dataclasses.field(default=False, init=False)

    remedy = "write only 0 or 1, and flip a bit with `^= 1`"


@dataclass(frozen=True, repr=False)
class States(Int):
    """One of `count` states, numbered from 0, in the fewest bits that tell them apart.

    >>> States(18).bounds, States(18).total_bits
    ((0, 17), 5)
    """

    count: int
    shape: Any = dataclasses.field(default=(), kw_only=True)
    bits: int = dataclasses.field(default=0, init=False)
    signed: bool = dataclasses.field(default=False, init=False)

    remedy = "give it more states, or overflow='saturate'"

    def __post_init__(self) -> None:
        Format.__post_init__(self)
        count = whole("the number of states", self.count, 1, 2**53)
        self._set(count=count, bits=(count - 1).bit_length())

    @property
    def bounds(self) -> tuple[int, int]:
        return 0, self.count - 1
