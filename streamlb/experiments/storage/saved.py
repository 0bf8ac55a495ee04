"""Results as JSON, so that a store can give them back without the code that made them."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import pandas as pd

from ... import model
from ...model import Format
from ...results import Bound, Description, Fit, Note
from ..results import KINDS, Sweep

_FRAMES = ("table", "curves", "slopes")


class Used(NamedTuple):
    """The trials behind a row of the curves: the first so many of a point."""

    key: str
    trials: int


def _columns(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "type": column.dtype.name if column.dtype.kind in "bif" or column.dtype == object else "text",
            "values": column.astype(object).where(column.notna(), None).tolist(),
        }
        for name, column in frame.items()
    ]


def _frame(columns: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {c["name"]: pd.Series(c["values"], dtype=None if c["type"] == "text" else c["type"]) for c in columns}
    )


def _plain_format(given: Format) -> dict[str, Any]:
    arguments = {field.name: getattr(given, field.name) for field in dataclasses.fields(given) if field.init}
    return {"kind": type(given).__name__} | arguments


def _format(kind: str, **arguments: Any) -> Format:
    if not issubclass(found := vars(model)[kind], Format):
        raise ValueError(f"{kind!r} is no format")
    return cast(Format, found(**arguments))


def to_json(result: Sweep, used: Sequence[Used]) -> str:
    """The result, with `used` (one entry for each row of its curves) in place of its trials."""
    content = {name: value for name, value in vars(result).items() if name not in ("trials", "reformatted")}
    content |= {name: _columns(content[name]) for name in _FRAMES if name in content}
    if formats := content.get("formats"):
        content["formats"] = {name: _plain_format(own) for name, own in formats.items()}
    return json.dumps(content | {"kind": result.kind, "used": used}, default=dataclasses.asdict)


def _upgrade(content: dict[str, Any]) -> None:
    """Bring a result of store format 1 up to date."""
    for role in ("problem", "algorithm"):
        name, _, arguments = content.pop(role).removesuffix(")").partition("(")
        content[f"{role}s"] = [(name, dict(re.findall(r"(\w+)=(.*?)(?=, \w+=|$)", arguments)))]
    table = content["table"]
    content["notes"] = [(note,) for note in table["note"]]
    content |= {"tuned": {}, "choosing": 0}
    content["method"] |= {"level": 0.5, "overlap": None, "paired": False, "judged": True}
    table.insert(table.columns.get_loc("matrix_free") + 1, "summed", False)
    scores = content["curves"].loc[:, "seconds":].columns[1:]
    for frame in (content["curves"], table):
        for score in scores.intersection(frame.columns):
            frame[[f"{score}_low", f"{score}_high"]] = math.nan
    if content["kind"] == "frontier":  # its cheapest row was not measured again
        products = table["product"][(table["status"] == "found") & (table["stop"] == "precision")]
        content["winner"] = int(products.idxmin()) if len(products) else None
        content["method"]["prune"] = False
    if "censored" in table:  # these counts were those of the last N tried, which is no threshold
        for name in {"s", "words", "n", "b"}.intersection(table).difference(content["grid"]):
            table[name] = table[name].mask(table["censored"])


def from_json(text: str, trials: Callable[[pd.DataFrame, Sequence[Used]], pd.DataFrame]) -> Sweep:
    """Rebuild a result. `trials` fetches the trials behind its curves."""
    content = json.loads(text)
    content |= {name: _frame(content[name]) for name in _FRAMES if name in content}
    if "notes" not in content:
        _upgrade(content)
    for name, record in {"problems": Description, "algorithms": Description, "notes": Note}.items():
        content[name] = [record(*fields) for fields in content[name]]
    content["trials"] = trials(content["curves"], [Used(*entry) for entry in content.pop("used")])
    if "axis" in content:  # 0.2.0 named the resource, where a size was called like one
        content["axis"] = next(iter(content["grid"]))
    if fit := content.get("fit"):
        content["fit"] = Fit.restored(fit, content["slopes"])
    if bound := content.get("bound"):
        content["bound"] = Bound.restored(bound)
    if formats := content.get("formats"):
        content["formats"] = {name: _format(**own) for name, own in formats.items()}
    if content["problems"][0].name == "Dataset":
        content["method"].setdefault("orders", ["shuffled"])  # before format 3 there was no other
    return KINDS[content.pop("kind")](**content)
