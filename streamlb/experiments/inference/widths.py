"""The formats that `shrink` tries for one field, and the steps from one to the next."""

import dataclasses
from typing import Any, NamedTuple

from ...model.state.formats import BlockFloat, Fixed, Float, Format, Int, RealFormat

_WIDEST = {"bits": 52, "mantissa": 52, "exponent": 11}
NARROWEST = {"bits": 2, "mantissa": 1, "exponent": 2}
"""The widths that a real format may have, in the order in which they are narrowed, each with its least value."""

LIMITS = (1, 1.2, 1.5, 2, 3, 4, 8, 16, 64, 256)
"""The multiples of the greatest value seen that are tried as a limit. Peaks may fall between two looks at the state."""
_ROOM = 1024


class Extent(NamedTuple):
    """What a field was seen to hold."""

    low: float = 0
    high: float = 0
    clipped: bool = False

    @property
    def peak(self) -> float:
        """The greatest size, or 1 for a field that stayed at zero."""
        return max(-self.low, self.high) or 1.0


def widths_of(given: Format) -> dict[str, int]:
    """The widths of a real format that may change. One that saturates keeps its range."""
    if not isinstance(given, RealFormat):
        return {}
    fixed = ["exponent"] if given.overflow == "saturate" else []
    return {name: getattr(given, name) for name in NARROWEST if hasattr(given, name) and name not in fixed}


def changed(given: Any, scale: float = 1, **steps: int) -> Format:
    """A real format with so many more bits in each width that it has, and with its limit scaled, if that may change."""
    widths = widths_of(given).items()
    values: dict[str, Any] = {
        name: min(max(width + steps.get(name, 0), NARROWEST[name]), _WIDEST[name]) for name, width in widths
    }
    if scale != 1 and isinstance(given, Fixed) and given.overflow == "error":
        values["limit"] = _short(given.limit * scale)
    return dataclasses.replace(given, **values) if values else given


def _short(limit: float) -> float:
    return float(f"{min(max(limit, 1e-250), 1e250):.3g}")


def wide(declared: Format) -> Format:
    """A format that neither rounds nor overflows. What a field clips may be part of the algorithm, and stays."""
    if declared.overflow == "saturate":
        return changed(declared, bits=52, mantissa=52)
    if isinstance(declared, RealFormat):
        return Float(declared.shape, 11, 52, per_pass=declared.per_pass)
    return (
        Int(declared.shape, 64, per_pass=declared.per_pass)
        if type(declared) is Int and declared.bits < 64
        else declared
    )


def roomy(given: RealFormat, extent: Extent, kind: type[RealFormat], rounding: Any) -> Format:
    """The widest format of a kind for a real field. One that was seen to clip keeps its own kind."""
    if extent.clipped:
        return dataclasses.replace(given, rounding=rounding)
    widest: dict[type, tuple[Any, ...]] = {Fixed: (52, _short(_ROOM * extent.peak)), Float: (11, 52), BlockFloat: (52,)}
    return kind(given.shape, *widest[kind], per_pass=given.per_pass, rounding=rounding)


def limited(given: Format, limit: float) -> Format:
    """A `Fixed` format with about this limit. Any other, or one that saturates, stays as it is."""
    return changed(given, limit / given.limit) if isinstance(given, Fixed) else given


def integers(given: Format, extent: Extent) -> list[Format]:
    """The narrower formats that hold all that an integer field was seen to, from the narrowest up."""
    if type(given) is not Int:
        return []
    sizes = ((bits, signed) for bits in range(1, given.bits) for signed in (False, True))
    options = (Int(given.shape, bits, signed, per_pass=given.per_pass) for bits, signed in sizes)
    return [option for option in options if option.bounds[0] <= extent.low and extent.high <= option.bounds[1]]


def one_bit_fewer(given: Format) -> list[Format]:
    """The ways to take a bit from each entry: from its precision, from its range, or from one to give to the other."""
    if type(given) is Int:
        return [dataclasses.replace(given, bits=given.bits - 1)] if given.bits > 1 else []
    options = [changed(given, scale, bits=-1) for scale in (1, 0.8, 1.4)]
    options += [changed(given, mantissa=-1 - step, exponent=step) for step in (0, -1, 1)]
    return [option for option in dict.fromkeys(options) if option.width == given.width - 1]


def one_bit_more(given: Format, for_range: bool) -> Format:
    """A real format with another bit, for its range if it is short of that and has one, or else for its precision."""
    if for_range and (wider := changed(given, 2, bits=1, exponent=1)) != given:
        return wider
    return changed(given, bits=1, mantissa=1)
