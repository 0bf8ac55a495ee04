"""Where a command's samples come from: a planted problem, or a data file."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from click.core import ParameterSource

from ..model import BinaryFeatures, InputError, Source
from ..model.data import prepared
from ..model.validate import whole
from ..problems import Problem
from .files.formats import Request, read_file
from .files.options import TableOptions
from .specs import Spec, parse_value

Decorator = Callable[[Any], Any]
FILE = click.Path(dir_okay=False, path_type=Path)
ENGINE = click.Choice(["auto", "numba", "python", "summed"])


class DataFile(NamedTuple):
    """The value of `--data`: a file, and perhaps the name of an array or a sheet in it."""

    path: Path
    name: str | None = None

    @classmethod
    def parse(cls, text: str) -> "DataFile":
        """Either part may hold colons, so the file is the longest part that exists."""
        for end in (len(text), *(at for at in reversed(range(len(text))) if text[at] == ":")):
            if os.path.exists(text[:end]) and not os.path.isdir(text[:end]):
                return cls(Path(text[:end]), text[end + 1 :] or None)
        raise ValueError(f"the file {text!r} does not exist, or is a folder")

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path) if self.name is None else f"{self.path}:{self.name}"


def options(*decorators: Decorator) -> Decorator:
    """One decorator that adds several options, in this order."""

    def add(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return add


def require_defaults(names: Iterable[str], message: str) -> None:
    """Refuse these options of the running command, where they have no meaning."""
    origin = click.get_current_context().get_parameter_source
    if any(origin(name) is not ParameterSource.DEFAULT for name in names):
        raise click.UsageError(message)


def require_output(option: str, path: Path | None, suffix: str, *others: os.PathLike[str] | None) -> None:
    """Refuse, before any work is done, a file that could not be written or that is one of the `others`."""
    if path is None:
        return
    if not (path.name.lower().endswith(suffix) and path.parent.is_dir()) or path.suffix == ".py":
        raise click.UsageError(f"{option} {path} is not allowed; give a {suffix or 'new'} file in a folder that exists")
    for other in (Path(other) for other in others if other):
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise click.UsageError(f"{option} {path} would overwrite the data or another output; choose another file")


seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes all randomness.")

file_options = options(
    click.option(
        "--data",
        type=DataFile.parse,
        metavar="FILE[:NAME]",
        help="A CSV, .csv.gz, .xlsx, Parquet, ARFF, .mtx, .npy, .npz, .mat or HDF5 file with one sample to a row.",
    ),
    click.option("--columns", metavar="LIST", help="Names, numbers from 1, or ranges: 'height,weight' or '2-'."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names.  [default: if text]"),
    click.option("--skip", type=click.IntRange(0), default=0, metavar="LINES", help="Lines to pass over at the top."),
    click.option("--delimiter", metavar="CHAR", help="The separator, or 'tab'.  [default: detected]"),
    click.option("--decimal", type=click.Choice([".", ","]), default=".", help="The decimal mark."),
    click.option("--drop-incomplete", is_flag=True, help="Leave out the rows in which a number is missing."),
)
sample_options = options(
    click.option("--problem", metavar="SPEC", help="A planted problem, such as 'TensorPCA(d=16, k=4)'."),
    click.option("-n", "n", metavar="N", help="How many samples: needed with --problem; the first N rows of --data."),
    click.option("--dense", is_flag=True, help="Form every sample, even where a matrix-free stream would serve."),
    file_options,
    click.option("--whiten", is_flag=True, help="Centre and decorrelate --data; the direction is mapped back."),
    click.option("--shuffle", is_flag=True, help="Put the rows of --data in a random order, which --seed fixes."),
    seed_option,
)
"""The options whose values `open_samples` takes."""

assume_option = click.option("--assume", is_flag=True, help="Do not check the samples against the method's needs.")


class Samples(NamedTuple):
    """What a method is run on, with the problem that it comes from or the whitening that it went through."""

    rows: Any
    problem: Any = None
    white: prepared.Whitened | None = None

    def direction(self, estimate: Any) -> np.ndarray | None:
        """An estimate from whitened rows as weights on the file's own columns. None if it is no direction."""
        try:
            return None if self.white is None else self.white.direction(estimate)
        except (ValueError, TypeError):
            return None


def _open_file(data: DataFile, n: int | None, table: TableOptions, integer: bool) -> Any:
    values, notes = read_file(Request(data.path, data.name, table, integer))
    for note in notes:
        click.echo(f"{data.path.name}: {note}", err=True)
    source = Source(values)
    if n is None:
        return values
    if n > source.n:
        raise InputError(f"-n {n} is more than its {source.n:,} rows; ask for fewer, or leave out -n")
    return values[:n] if isinstance(values, np.ndarray) else source.shard(0, n)


def open_samples(
    algorithm: Any,
    *,
    problem: str | None,
    n: str | None,
    dense: bool,
    data: DataFile | None,
    whiten: bool,
    shuffle: bool,
    seed: int,
    **given: Any,
) -> Samples:
    """The samples for an algorithm or protocol. `given` holds the `TableOptions`."""
    table = TableOptions(**given)
    if (problem is None) == (data is None):
        raise click.UsageError("give either --problem with -n, or --data")
    if data is None:
        if n is None:
            raise click.UsageError("--problem needs -n, the number of samples")
        if table != TableOptions() or whiten or shuffle:
            raise click.UsageError("--whiten, --shuffle, --columns and the other options for tables go with --data")
        spec = Spec.parse(str(problem), "problem")
        planted: Any = spec.build(seed=seed)
        if not isinstance(planted, Problem):
            raise InputError(f"--problem {problem} gives a {type(planted).__name__}; return an sl.Problem")
        if planted.seed != seed and "seed" not in spec.arguments:  # an instance, or a function that takes none
            planted = dataclasses.replace(planted, seed=seed)
        count = whole("n", parse_value(n, **{k: v for k, v in vars(planted).items() if isinstance(v, int | float)}))
        if not dense and planted.has_matrix_free:
            free = planted.stream(count, matrix_free=True)
            if algorithm._reads_matrix_free(free.sample_shape, count):
                return Samples(free, planted)
        return Samples(planted.stream(count), planted)
    delimiter = "\t" if table.delimiter in ("tab", r"\t") else table.delimiter
    if delimiter is not None and len(delimiter) != 1:
        raise InputError(f"--delimiter {delimiter!r} is not allowed; give one character, or 'tab'")
    first = None if n is None else whole("n", parse_value(n))
    algorithm = getattr(algorithm, "algorithm", algorithm)  # a relay's
    integer = getattr(algorithm, "sample_dtype", None) is np.int64
    try:
        rows, white = _open_file(data, first, table._replace(delimiter=delimiter), integer), None
        if whiten:
            if any(isinstance(requirement, BinaryFeatures) for requirement in getattr(algorithm, "requires", ())):
                raise InputError(f"--whiten would mix the bits that {type(algorithm).__name__} reads; leave it out")
            rows = white = prepared.whiten(rows, labelled=getattr(algorithm, "labelled", False))
        return Samples(prepared.shuffled(rows, seed) if shuffle else rows, white=white)
    except InputError as error:
        raise InputError(f"{data}: {error}") from None
