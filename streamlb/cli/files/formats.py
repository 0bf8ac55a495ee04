"""The kinds of data file, each opened by its usual library. Nothing is unpickled."""

import gzip
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...model import InputError
from ...model.validate import size_text
from .arrays import Unpacked, dropped_note, select
from .grid import Row, read_grid
from .options import TableOptions, choose_columns, listed
from .text import read_text

MAX_TABLE_BYTES = 500_000_000
"""The most text, once unpacked, that is read. Its numbers take up to 8 bytes for every 2."""
MAX_ARRAY_BYTES = 2_000_000_000
"""The largest array that is read into memory."""

_MATLAB_NUMBERS = {"double", "single", "logical", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}

Loaded = tuple[Any, list[str]]
"""The samples, and in words what was and was not read."""


class Request(NamedTuple):
    """A file, the array or sheet that was named, and whether the numbers are wanted as exact integers."""

    path: Path
    name: str | None
    options: TableOptions
    integer: bool = False

    def choose(self, names: Iterable[str], kind: str = "array") -> str:
        """The name that was asked for, or the only one."""
        names = list(names)
        if not names:
            raise InputError(f"it holds no {kind} of numbers; save one with a sample to a row")
        if self.name in names or (self.name is None and len(names) == 1):
            return self.name or names[0]
        found = f"it holds {len(names)} {kind}s" if self.name is None else f"it has no {kind} named {self.name!r}"
        raise InputError(f"{found}; choose from {listed(names, 40)}, as in --data '{self.path}:{names[0]}'")


def _require_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"its contents pass {size_text(limit)}, the most that is read into memory from such a file; "
            "save it as .npy or HDF5, which may have any size"
        )


def _plain(table: np.ndarray, notes: list[str]) -> Loaded:
    """A table of one column gives single numbers as samples."""
    return table[:, 0] if table.shape[1] == 1 else table, notes


def _text(request: Request) -> Loaded:
    _require_size(request.path.stat().st_size, MAX_TABLE_BYTES)
    return _plain(*read_text(request.path, request.options, request.integer))


def _gzip(request: Request) -> Loaded:
    with gzip.open(request.path) as packed, tempfile.TemporaryDirectory() as folder:
        _require_size(packed.seek(MAX_TABLE_BYTES + 1), MAX_TABLE_BYTES)  # the size that gzip records may be wrong
        packed.seek(0)
        with (path := Path(folder, "table")).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return read_file(request._replace(path=path))


def _cell_text(cell: Any, saved: Any) -> str:
    """The value that was saved with a cell, or its formula if none was."""
    value = cell.value if saved.value is None and saved.data_type == "n" else saved.value
    return "" if value is None else str(getattr(value, "text", value)).strip()


def _excel(request: Request) -> Loaded:
    import openpyxl

    with zipfile.ZipFile(request.path) as archive:
        _require_size(sum(member.file_size for member in archive.infolist()), MAX_TABLE_BYTES)
    with request.path.open("rb") as file:
        book, saved = (openpyxl.load_workbook(file, read_only=True, data_only=only) for only in (False, True))
        for sheet in *book.worksheets, *saved.worksheets:
            sheet.reset_dimensions()  # some programs record too small a range
        filled = (sheet.title for sheet in book if any(cell is not None for row in sheet.values for cell in row))
        name, grid = request.choose(filled, "sheet"), []
        values = enumerate(saved[name].rows)  # read only as far as there are formulas
        for at, row in enumerate(book[name].rows):
            has_formula = any(cell.data_type == "f" for cell in row)
            twin = next(cells for line, cells in values if line == at) if has_formula else row
            grid.append(list(map(_cell_text, row, twin)))
    width = max(map(len, grid), default=0)
    rows = (Row(line, cells and cells + [""] * (width - len(cells))) for line, cells in enumerate(grid, 1))
    return _plain(*read_grid(islice(rows, request.options.skip, None), request.options, request.integer))


def _typed_table(
    request: Request, names: list[str], numeric: list[str], n: int, read: Callable[[str], tuple[Any, Any]], dtype: Any
) -> Loaded:
    """A table whose columns have names and types. `read` gives one column, and a mask of what it lacks."""
    chosen, columns = numeric, request.options.columns
    if columns is not None:
        chosen = [names[at] for at in choose_columns(columns, len(names), [names])]
    elif not numeric:
        raise InputError(f"none of its columns ({listed(names)}) is numeric; save one number to a cell")
    _require_size(8 * n * len(chosen), MAX_ARRAY_BYTES)
    table, missing = np.empty((n, len(chosen)), dtype), np.zeros(n, bool)
    for at, name in enumerate(chosen):
        try:
            table[:, at], lacking = read(name)
        except ValueError as error:
            raise InputError(f"column {name!r} does not fit {table.dtype} ({error}); mend or drop it") from None
        if lacking.any() and not request.options.drop_incomplete:
            row = lacking.argmax()
            raise InputError(f"row {row}, column {name!r} is missing; give --drop-incomplete to leave out such rows")
        missing |= lacking
    dropped = np.flatnonzero(missing)
    notes = [f"read {n - len(dropped):,} rows, in columns {listed(list(map(repr, chosen)))}"]
    if columns is None and (unused := [repr(name) for name in names if name not in numeric]):
        notes.append(f"left out the columns without numbers: {listed(unused)}")
    if len(dropped):
        notes.append(dropped_note(dropped))
        for column in table.T:  # in place, to spare memory
            column[: -len(dropped)] = column[~missing]
    return _plain(table[: n - len(dropped)], notes)


def _parquet(request: Request) -> Loaded:
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.parquet

    dtype = np.int64 if request.integer else np.float64

    def read(name: str) -> tuple[Any, Any]:
        column = file.read([name])[name]
        if name not in numeric:
            raise ValueError(f"it holds {column.type}")
        lacking = column.is_null(nan_is_null=True)
        return pyarrow.compute.if_else(lacking, None, column).cast(dtype.__name__).fill_null(0), lacking.to_numpy()

    with pyarrow.parquet.ParquetFile(request.path) as file:
        schema = file.schema_arrow
        names = [name for name in schema.names if name not in (schema.pandas_metadata or {}).get("index_columns", [])]
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
        numeric = [name for name in names if any(is_kind(schema.field(name).type) for is_kind in kinds)]
        return _typed_table(request, names, numeric, file.metadata.num_rows, read, dtype)


def _arff(request: Request) -> Loaded:
    import scipy.io.arff

    def read(name: str) -> tuple[Any, Any]:
        column = records[name]
        if column.dtype.kind == "M":
            raise ValueError("it holds dates")
        column = np.where(column == b"?", b"nan", column).astype(float) if column.dtype.kind == "S" else column
        if request.integer and (abs(column) >= 2**53).any():
            raise ValueError("whole numbers past 2^53 are not read exactly from ARFF")
        return column, np.isnan(column)

    _require_size(request.path.stat().st_size, MAX_TABLE_BYTES)
    with request.path.open(encoding="utf-8-sig", errors="replace") as file:
        records, header = scipy.io.arff.loadarff(file)
    numeric = [name for name in header if header[name][0] == "numeric"]
    return _typed_table(request, header.names(), numeric, len(records), read, np.float64)


def _matrix(values: Any, request: Request) -> Loaded:
    """A matrix of MATLAB's or Matrix Market's, which have no arrays with one axis; or a sparse one."""
    if hasattr(values, "tocsr"):
        _require_size(8 * values.shape[0], MAX_ARRAY_BYTES)
        return select(values.tocsr(), request.options)
    return select(values.ravel() if values.ndim == 2 and 1 in values.shape else values, request.options)


def _matrix_market(request: Request) -> Loaded:
    import scipy.io

    _require_size(8 * scipy.io.mminfo(request.path)[2], MAX_ARRAY_BYTES)
    return _matrix(scipy.io.mmread(request.path), request)


def _npy(request: Request) -> Loaded:
    return select(np.lib.format.open_memmap(request.path, mode="r"), request.options)


def _npz(request: Request) -> Loaded:
    import scipy.sparse

    with zipfile.ZipFile(request.path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if {"format", "shape", "data"} <= members.keys():
            _require_size(sum(member.file_size for member in members.values()), MAX_ARRAY_BYTES)
            request.choose(["matrix"])
            return _matrix(scipy.sparse.load_npz(request.path), request)
        member = members[request.choose(members)]
        _require_size(member.file_size, MAX_ARRAY_BYTES)
        with archive.open(member) as file:
            return select(np.lib.format.read_array(file, allow_pickle=False), request.options)


def _data_sets(group: Any, seen: set[Any]) -> Iterator[str]:
    """The path of each array below an HDF5 group, once, with links followed. MATLAB's text and cells are left out."""
    for name in group:
        if (item := group.get(name)) is None or item in seen or name.startswith("#"):
            continue
        seen.add(item)
        if "pandas_type" in item.attrs:
            raise InputError("pandas' HDF stores are not read; save the table with to_parquet or to_csv")
        if not hasattr(item, "shape"):
            yield from () if "MATLAB_class" in item.attrs else (f"{name}/{path}" for path in _data_sets(item, seen))
        elif (
            "MATLAB_empty" not in item.attrs
            and np.bytes_(item.attrs.get("MATLAB_class", "double")).decode() in _MATLAB_NUMBERS
        ):
            yield name


def _hdf5(request: Request) -> Loaded:
    import h5py

    file = h5py.File(request.path, "r", rdcc_nbytes=2**26)  # room for the packed chunks that a slice of rows crosses
    names = {file[name]: name for name in _data_sets(file, {file})}
    # A link is a second name for the same array.
    name = request._replace(name=request.name and names.get(file.get(request.name), request.name)).choose(
        names.values()
    )
    if "MATLAB_class" in (array := file[name]).attrs:  # version 7.3, which reverses the axes
        _require_size(8 * array.size, MAX_ARRAY_BYTES)
        return _matrix(array[()].T, request)
    for source in array.virtual_sources() if array.is_virtual else ():
        if not (Path(array.file.filename).parent / source.file_name).exists():  # HDF5 would give zeros for it
            raise InputError(f"{name} links to {source.file_name}, which does not exist; put that file back")
    unpacked = Unpacked(array)
    values, notes = select(unpacked if unpacked.notes else array, request.options)
    return values, [*unpacked.notes, *notes]


def _matlab(request: Request) -> Loaded:
    import scipy.io

    if scipy.io.matlab.matfile_version(str(request.path))[0] >= 2:
        return _hdf5(request)
    found = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(request.path)}
    name = request.choose(name for name, (_, kind) in found.items() if kind in {*_MATLAB_NUMBERS, "sparse"})
    shape, kind = found[name]
    _require_size(request.path.stat().st_size if kind == "sparse" else 8 * math.prod(shape), MAX_ARRAY_BYTES)
    return _matrix(scipy.io.loadmat(request.path, variable_names=[name])[name], request)


class _Format(NamedTuple):
    title: str
    read: Callable[[Request], Loaded]
    options: tuple[str, ...] = ()
    """Those that apply besides --columns and --drop-incomplete."""
    has_names: bool = False


_TEXT = _Format("a text table", _text, ("header", "skip", "delimiter", "decimal"))
_FORMATS = {
    ".gz": _TEXT._replace(title="a gzipped table", read=_gzip),
    ".npy": _Format("a whole .npy array of numbers", _npy),
    ".npz": _Format("a whole .npz archive of numbers", _npz, has_names=True),
    ".mat": _Format("a MATLAB file", _matlab, has_names=True),
    **dict.fromkeys((".xlsx", ".xlsm"), _Format("an Excel workbook", _excel, ("header", "skip"), has_names=True)),
    **dict.fromkeys((".parquet", ".pq"), _Format("a Parquet table", _parquet)),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".nc"), _Format("an HDF5 file", _hdf5, has_names=True)),
}
_BEGINNINGS: dict[str, _Format | str] = {
    r"\ufffdHDF\n": _FORMATS[".h5"],
    r"MATLAB \d\.\d MAT-file": _FORMATS[".mat"],
    r"%%MatrixMarket": _Format("a Matrix Market file", _matrix_market),
    r"(\s*+%.*\n)*\s*@relation": _Format("a dense ARFF file without strings", _arff),
    r"(#.*\n|[-+\d., ]*\n)*[-+\d.,e]*([ \t]+(qid|\d+):[-+\d.e]+)+ *(#|$)": "libsvm",
    r"\s*(\{\s*\"|\[\s*([\[{]|[-\d.e]+\s*,))": "JSON",
    r"(#.*\n)*# name: .*\n# type: ": "Octave's text",
    r"ncols\s+\d+\s+nrows": "ESRI's grid",
}
"""The formats that are known by their first characters, under any suffix. Those that have only a name are refused."""
_NOT_READ = """xls ods pkl pickle zip bz2 xz feather arrow sav dta rds rdata sqlite json jsonl xml html yaml yml svm
    libsvm svmlight vw tns hb rb rua ts cnf net obj off ply pcd vtk pdb vcf pbm pgm ppm"""


def _format_of(path: Path) -> _Format | str:
    """The format that a file's suffix or its beginning shows, or the name of one that is not read."""
    if (suffix := Path(path.name.lower().removesuffix(".gz")).suffix)[1:] in _NOT_READ.split():
        return suffix
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        top = file.read(2**16)
    found = (kind for start, kind in _BEGINNINGS.items() if re.match(f"(?im){start}", top))
    return next(found, _FORMATS.get(path.suffix.lower(), _TEXT))


def read_file(request: Request) -> Loaded:
    """The samples in a file of any format."""
    if not request.path.is_file():
        raise InputError("it is a pipe or a device, which cannot be read twice; save its contents in a file")
    if isinstance(kind := _format_of(request.path), str):
        raise InputError(f"{kind} files are not read; save the samples as CSV, .mtx, {', '.join(_FORMATS)}")
    for option in _TEXT.options:
        given = getattr(request.options, option)
        if option not in kind.options and given != getattr(TableOptions(), option) and given is not False:
            raise InputError(f"--{option} does not apply to {kind.title}; leave it out")
    if request.name is not None and not kind.has_names:
        raise InputError(f"such a file holds one table or array; leave out ':{request.name}', or use --columns")
    try:
        return kind.read(request)
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        raise InputError(f"reading {kind.title} needs {library}; install it with `pip install {library}`") from None
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"it is not {kind.title} that can be read ({error}); save it again") from error
