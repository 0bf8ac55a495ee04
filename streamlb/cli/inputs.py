"""Where a command's samples come from: a planted problem, or a data file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..model import InputError
from ..model.validate import whole
from .specs import Spec, parse_value
from .tables import choose_columns, read_table

Decorator = Callable[[Any], Any]


def options(*decorators: Decorator) -> Decorator:
    """One decorator that adds several options, in this order."""

    def add(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return add


seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes all randomness.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

sample_options = options(
    click.option("--problem", metavar="SPEC", help="A planted problem, such as 'TensorPCA(d=16, k=4)'."),
    click.option("-n", "n", metavar="N", help="How many samples: needed with --problem; the first N rows of --data."),
    click.option("--dense", is_flag=True, help="Form every sample, even where a matrix-free stream would serve."),
    click.option(
        "--data",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A .npy, CSV or TSV file with one sample to a row.",
    ),
    click.option("--columns", metavar="LIST", help="Names, numbers from 1, or ranges: 'height,weight' or '2-'."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names.  [default: if text]"),
    click.option("--skip", type=click.IntRange(0), default=0, metavar="LINES", help="Lines to pass over at the top."),
    click.option("--delimiter", metavar="CHAR", help="The separator, or 'tab'.  [default: detected]"),
    click.option("--decimal", type=click.Choice([".", ","]), default=".", help="The decimal mark."),
    seed_option,
)
"""The options whose values `open_samples` takes."""


class _Columns:
    """Some columns of a mapped array, copied only a slice at a time."""

    def __init__(self, mapped: np.ndarray, chosen: list[int]) -> None:
        self._mapped, self._chosen = mapped, chosen

    def __len__(self) -> int:
        return len(self._mapped)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._mapped[rows][:, self._chosen]


def _mapped(path: Path) -> np.ndarray:
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"it is not a whole .npy array of numbers ({error}); write it with numpy.save") from None
    if mapped.ndim == 0:
        raise InputError("it holds one number; save an array with one sample to a row")
    return mapped


def _open_file(path: Path, n: int | None, columns: str | None, integer: bool, **table: Any) -> Any:
    suffix = path.suffix.lower()
    if suffix in (".npz", ".xlsx", ".xls", ".ods", ".parquet", ".pkl", ".mat", ".h5", ".gz", ".zip"):
        raise InputError(f"{suffix} files are not read; save the samples as .npy, CSV or TSV")
    if suffix == ".npy":
        if table["skip"] or table["header"]:
            raise InputError("--skip and --header are for text tables; leave them out")
        values = _mapped(path)
    else:
        read = read_table(path, columns, integer=integer, **table)
        for note in read.notes:
            click.echo(f"{path.name}: {note}", err=True)
        values, columns = read.values[:, 0] if read.values.shape[1] == 1 else read.values, None
    if n is not None and n > len(values):
        raise InputError(f"-n {n} is more than its {len(values):,} rows; ask for fewer, or leave out -n")
    if columns is None:
        return values[:n]
    if values.ndim != 2:
        raise InputError(f"--columns needs an array with two axes, and this one has shape {values.shape}")
    chosen = choose_columns(columns, values.shape[1], [])
    return values[:n, chosen[0]] if len(chosen) == 1 else _Columns(values[:n], chosen)


def open_samples(
    algorithm: Any,
    *,
    problem: str | None,
    n: str | None,
    dense: bool,
    data: Path | None,
    columns: str | None,
    header: bool | None,
    skip: int,
    delimiter: str | None,
    decimal: str,
    seed: int,
) -> tuple[Any, Any]:
    """The samples for an algorithm or protocol, and their problem (None for a file)."""
    if (problem is None) == (data is None):
        raise click.UsageError("give either --problem with -n, or --data")
    if data is None:
        if n is None:
            raise click.UsageError("--problem needs -n, the number of samples")
        if columns or skip or delimiter or header is not None:
            raise click.UsageError("--columns, --header, --skip and --delimiter go with --data")
        planted = Spec.parse(str(problem), "problem").build(seed=seed)
        count = whole("n", parse_value(n, **{k: v for k, v in vars(planted).items() if isinstance(v, int | float)}))
        free = not dense and planted.has_matrix_free and getattr(algorithm, "has_probe", False)
        return (planted.stream(count, matrix_free=True) if free else planted.stream(count)), planted
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if delimiter is not None and len(delimiter) != 1:
        raise InputError(f"--delimiter {delimiter!r} is not allowed; give one character, or 'tab'")
    rows = None if n is None else whole("n", parse_value(n))
    integer = getattr(getattr(algorithm, "algorithm", algorithm), "sample_dtype", None) is np.int64
    table = {"header": header, "skip": skip, "delimiter": delimiter, "decimal_mark": decimal}
    try:
        return _open_file(data, rows, columns, integer, **table), None
    except InputError as error:
        raise InputError(f"{data}: {error}") from None
