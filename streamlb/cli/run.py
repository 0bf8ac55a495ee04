"""`streamlb run`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..model import InputError, MatrixFreeStream, MemoryBoundedAlgorithm, Run
from ..problems.problem import has_distance, has_overlap
from .inputs import ENGINE, FILE, assume_option, open_samples, require_output, sample_options
from .json_output import echo_json, json_option
from .specs import Spec, parse_value


def _as_array(estimate: Any) -> np.ndarray:
    with suppress(ValueError):  # parts of unequal shapes
        if not (array := np.asarray(estimate)).dtype.hasobject:
            return array
    raise InputError(f"the estimate is a {type(estimate).__name__}, not an array; use --json instead")


def _scores(problem: Any, estimate: Any) -> dict[str, Any]:
    scores = {"success": bool(problem.success(estimate))}
    for name, applies in ("overlap", has_overlap), ("distance", has_distance):
        if applies(problem):
            with suppress(AttributeError, InputError):  # a problem's own `success` may take other estimates than these
                scores[name] = getattr(problem, name)(estimate)
    return scores


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=5, threshold=24, max_line_width=88, prefix=" " * 12)
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {_text(item)}" for name, item in value.items())
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}" if isinstance(value, float) else str(value)


@click.command("run")
@click.argument("algorithm")
@sample_options
@assume_option
@click.option("--memory", metavar="BITS", help="Refuse a state of more bits than this.")
@click.option("--engine", type=ENGINE, default="auto", help="How update is run.")
@click.option("--save", type=FILE, help="Write the estimate to this .npy file.")
@json_option
def command(
    algorithm: str, memory: str | None, engine: str, save: Path | None, as_json: bool, assume: bool, **source: Any
) -> None:
    """Run one algorithm on a planted problem or a data file.

    ALGORITHM is an algorithm or a protocol: Name, 'Name(a=1)' or 'file.py:Name(a=1)'.

    \b
      streamlb run PartialTrace --problem 'TensorPCA(d=16, k=4)' -n 2000
      streamlb run 'PowerPCA(passes=50)' --data table.csv --columns 2-
    """
    method = Spec.parse(algorithm, "algorithm", "protocol").build()
    settings: dict[str, Any] = {"seed": source["seed"], "assume": assume}
    if isinstance(method, MemoryBoundedAlgorithm):
        settings |= {"engine": engine, "memory": None if memory is None else parse_value(memory)}
    elif memory is not None or engine != "auto":
        raise click.UsageError("--memory and --engine are for algorithms, and this is a protocol")
    require_output("--save", save, ".npy", source["data"])
    samples = open_samples(method, **source)
    result, problem = method.run(samples.rows, **settings), samples.problem

    facts: dict[str, Any] = {"algorithm": repr(method)}
    if problem is None:
        facts["data"] = str(source["data"])
    else:
        facts["problem"] = repr(problem)
        facts["stream"] = "matrix-free" if isinstance(samples.rows, MatrixFreeStream) else "dense"
    facts |= {"seed": source["seed"], "resources": result.resources}
    if isinstance(result, Run):
        facts |= {"engine": result.engine, "lost": result.lost, "saturated": result.saturated, "report": result.report}
        facts |= {"rounding_bound": result.rounding_bound} if engine == "summed" else {}
    else:
        facts["bits_sent"] = result.bits_sent
    facts |= {} if problem is None else _scores(problem, result.estimate)
    facts |= {"assumed": "the samples were not checked"} if assume else {}
    facts |= {"shuffled": True} if source["shuffle"] else {}
    facts["estimate"] = result.estimate
    if (direction := samples.direction(result.estimate)) is not None:
        facts["estimate"] = direction
        facts["whitened"] = "the estimate is mapped back, to weights on the file's own columns"
    elif samples.white is not None:
        facts["whitened"] = "the estimate is no direction, so it is that of the whitened samples"
    if as_json:
        echo_json(facts)
    else:
        for name, value in facts.items():
            if shown := _text(value):
                click.echo(f"{click.style(f'{name:<11}', bold=True)} {shown}")
    if save is not None:
        estimate = _as_array(facts["estimate"])
        with save.open("wb") as file:
            np.save(file, estimate, allow_pickle=False)
