"""What `--json` prints."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_ATTRIBUTES = (
    *("kind", "label", "problem", "method", "complete", "computed", "environments"),
    *("call", "slopes", "bound", "table"),
)


def _plain(value: Any) -> Any:
    """`value` in the types of strict JSON, with null for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "to_dict") and hasattr(value, "columns"):
        value = value.to_dict("records")
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return {"real": _plain(value.real), "imag": _plain(value.imag)}
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def json_text(value: Any) -> str:
    """One line of strict JSON."""
    return json.dumps(_plain(value), allow_nan=False)


def described(result: Any) -> dict[str, Any]:
    """What was run and its table, and for a study its exponents, local slopes and bound."""
    content = {name: getattr(result, name) for name in _ATTRIBUTES if hasattr(result, name)}
    content["algorithm"] = result.algorithm_text
    if result.kind == "shrunk":
        content |= {name: getattr(result, name) for name in ("s", "rate", "rate_low", "rate_high", "overflowed")}
    if bound := content.get("bound"):
        content["bound"] = vars(bound) | {"compared": bound.compared, "distance": bound.distance, "met": bound.met}
    if hasattr(result, "fit"):
        content |= {"exponents": result.fit and result.fit.exponents, "fitted_sizes": result.fit and result.fit.sizes}
    return content
