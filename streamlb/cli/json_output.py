"""What `--json` prints."""

import contextlib
import dataclasses
import json
import math
import sys
from collections.abc import Mapping
from typing import Any

import click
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


def _reserve_stdout(context: click.Context, option: click.Parameter, as_json: bool) -> bool:
    """Send all else that is printed to stderr, whether by the command or by a user's file."""
    if as_json:
        context.meta[__name__] = sys.stdout
        context.find_root().with_resource(contextlib.redirect_stdout(sys.stderr))
    return as_json


json_option = click.option("--json", "as_json", is_flag=True, callback=_reserve_stdout, help="Print JSON.")


def echo_json(value: Any, indent: int | None = None) -> None:
    """Print strict JSON, in a command that was given `json_option`."""
    click.echo(json.dumps(_plain(value), allow_nan=False, indent=indent), click.get_current_context().meta[__name__])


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
