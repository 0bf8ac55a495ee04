"""Every kind of data file gives the same samples, and the options mean the same in each."""

import datetime
import gzip
import os
import re
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import streamlb as sl
from streamlb.cli.files import arrays, formats
from streamlb.cli.inputs import DataFile, open_samples

ROWS = np.random.default_rng(0).normal(size=(9, 3)).round(6)
GAPS = np.where(np.isin(np.arange(27), [0, 11, 14, 16, 26]).reshape(9, 3), np.nan, ROWS)


def save_matlab_73(path, **named):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in named.items():
            file.create_dataset(name, data=values.T).attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_hdf5(path, **named):
    with h5py.File(path, "w") as file:
        file.update(named)


def save_excel(path, **named):
    with pd.ExcelWriter(path) as book:
        for name, values in named.items():
            frame(values).to_excel(book, sheet_name=name, index=False, startrow=2)
            book.sheets[name]["A1"] = "Results"


def save_arff(path, x):
    head = "% 1. A survey\n@RELATION r\n" + "".join(f"@attribute {name} real\n" for name in "abc")
    rows = frame(x).assign(k="u").to_csv(index=False, header=False, na_rep="?")
    Path(path).write_text(f"{head}@attribute kind {{u,v}}\n@data\n{rows}")


def save_packed(path, x):
    with h5py.File(path, "w") as file:
        file["x"] = np.nan_to_num(2 * x, nan=-999)
        file["x"].attrs.update(_FillValue=[-999.0], scale_factor=0.5)


def frame(values):
    return pd.DataFrame(values, columns=list("abc"), index=np.arange(len(values)) ** 2)


SEVERAL = {
    "x.npz": np.savez_compressed,
    "x.mat": lambda path, **named: scipy.io.savemat(path, named),
    "sparse.mat": lambda path, **named: scipy.io.savemat(path, {k: scipy.sparse.csc_array(named[k]) for k in named}),
    "new.mat": save_matlab_73,
    "matlab.h5": save_matlab_73,
    "matlab.dat": save_matlab_73,
    "hdf5.mat": save_hdf5,
    "x.h5": save_hdf5,
    "x.xlsx": save_excel,
}
WRITERS = SEVERAL | {
    "x.npy": lambda path, x: np.save(path, x),
    "sparse.npz": lambda path, x: scipy.sparse.save_npz(path, scipy.sparse.csc_array(x)),
    "sparse.mtx": lambda path, x: scipy.io.mmwrite(path, scipy.sparse.coo_array(x)),
    "dense.mtx": lambda path, x: scipy.io.mmwrite(path, x),
    "x.arff": save_arff,
    "packed.nc": save_packed,
    "x.csv": lambda path, x: frame(x).to_csv(path, index=False),
    "x.csv.gz": lambda path, x: frame(x).to_csv(path, index=False),
    "x.parquet": lambda path, x: frame(x).assign(note="text").to_parquet(path),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, algorithm=None, n=None, **options):
    plain = {"problem": None, "dense": False, "whiten": False, "shuffle": False, "seed": 0}
    return sl.Source.of(open_samples(algorithm, data=DataFile.parse(text), n=n, **plain, **options).rows)


@pytest.mark.parametrize("file", WRITERS)
def test_the_options_mean_the_same_in_every_kind_of_file(file, monkeypatch, capsys):
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 48)
    WRITERS[file](file, x=ROWS)
    np.testing.assert_array_equal(read(file)[:], ROWS)
    np.testing.assert_array_equal(read(file, n="4")[:], ROWS[:4])
    np.testing.assert_array_equal(read(file, columns="3,1")[:], ROWS[:, [2, 0]])
    np.testing.assert_array_equal(read(file, columns="2")[:], ROWS[:, 1])
    WRITERS[file](f"gaps-{file}", x=GAPS)
    with pytest.raises(sl.InputError, match="--drop-incomplete|holds nan"):
        read(f"gaps-{file}")[:]
    kept = read(f"gaps-{file}", drop_incomplete=True)
    assert "left out incomplete rows: 5" in capsys.readouterr().err
    np.testing.assert_array_equal(kept[:], ROWS[[1, 2, 6, 7]])
    np.testing.assert_array_equal([kept[i] for i in range(4)], kept[:])
    np.testing.assert_array_equal(read(f"gaps-{file}", n="5", columns="2", drop_incomplete=True)[:], ROWS[:5, 1])


@pytest.mark.parametrize("file", SEVERAL)
def test_one_of_several_must_be_named(file):
    SEVERAL[file](file, first=ROWS, second=-ROWS)
    np.testing.assert_array_equal(read(f"{file}:second")[:], -ROWS)
    for text in (file, f"{file}:third"):
        with pytest.raises(sl.InputError, match="choose from first, second"):
            read(text)


def test_files_and_names_may_hold_colons():
    Path("C:").mkdir()
    save_hdf5("C:/12:30.h5", **{"day/1:2": ROWS, "other": -ROWS})
    np.testing.assert_array_equal(read("C:/12:30.h5:/day/1:2")[:], ROWS)


@pytest.mark.parametrize("file", [file for file in WRITERS if file not in ("x.npy", "x.h5", "hdf5.mat", "packed.nc")])
def test_what_would_fill_the_memory_is_refused(file, monkeypatch):
    WRITERS[file](file, x=ROWS)
    monkeypatch.setattr(formats, "MAX_TABLE_BYTES", 200)
    monkeypatch.setattr(formats, "MAX_ARRAY_BYTES", 200)
    with pytest.raises(sl.InputError, match="save it as .npy or HDF5"):
        read(file)


@pytest.mark.parametrize("file", [file for file in WRITERS if file not in ("x.csv", "x.arff")])
def test_a_file_that_was_cut_short_gets_a_message(file):
    WRITERS[file](file, x=ROWS)
    Path(file).write_bytes(Path(file).read_bytes()[:-40])
    with pytest.raises(sl.InputError, match="it is not a"):
        read(file)


@pytest.mark.parametrize(("file", "library"), [("x.h5", "h5py"), ("x.xlsx", "openpyxl"), ("x.parquet", "pyarrow")])
def test_a_missing_library_is_named(file, library, monkeypatch):
    Path(file).touch()
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(sl.InputError, match=f"pip install {library}"):
        read(file)


def test_nothing_is_unpickled():
    np.savez("x.npz", np.array([{}, {}]))
    with pytest.raises(sl.InputError, match="not a whole .npz archive of numbers"):
        read("x.npz")


def test_what_does_not_apply_is_refused():
    np.save("x.npy", ROWS)
    with pytest.raises(sl.InputError, match="--skip does not apply"):
        read("x.npy", skip=1)
    Path("x.gz").write_bytes(gzip.compress(b"1,2\n"))
    with pytest.raises(sl.InputError, match="leave out ':a'"):
        read("x.gz:a")


def test_a_matlab_vector_is_a_sample_to_an_entry():
    scipy.io.savemat("x.mat", {"x": ROWS[:, 0], "title": "text is no array of numbers"})
    np.testing.assert_array_equal(read("x.mat")[:], ROWS[:, 0])


def test_parquet_keeps_integers_exact():
    class Keys:
        sample_dtype = np.int64

    pd.DataFrame({"key": [2**62 + 1, 5], "count": [1.0, 2.0]}).to_parquet("x.parquet")
    assert read("x.parquet", Keys).feed(np.int64).read(0, 2).tolist() == [[2**62 + 1, 1], [5, 2]]
    with pytest.raises(sl.InputError, match="'key' does not fit float64"):
        read("x.parquet")


def test_packed_hdf5_values_are_unpacked_and_their_markers_are_missing():
    with h5py.File("x.h5", "w") as file:
        file["short"] = np.int16([30_000, -1, 4, -2, -3])
        file["short"].attrs.update(_FillValue=-1, missing_value=[-2, -3], scale_factor=np.int16(2), add_offset=0.5)
        file["single"] = np.float32([1e20, 2])
        file["single"].attrs["missing_value"] = 1e20
        file.create_dataset("unfinished", (3,), float, fillvalue=-99)[0] = 7
    for name, right in ("short", [60_000.5, 8.5]), ("single", [2]), ("unfinished", [7]):
        assert read(f"x.h5:{name}", drop_incomplete=True)[:].tolist() == right
        with pytest.raises(sl.InputError, match="holds nan"):
            read(f"x.h5:{name}")[:]


def test_hdf5_links_are_followed():
    save_hdf5("far.h5", **{"day/x": ROWS})
    save_hdf5("x.h5", out=h5py.ExternalLink("far.h5", "day"), soft=h5py.SoftLink("/out/x"), up=h5py.SoftLink("/"))
    for text in "x.h5", "x.h5:soft", "x.h5:out/x", "x.h5:up/soft":
        np.testing.assert_array_equal(read(text)[:], ROWS)
    layout = h5py.VirtualLayout(ROWS.shape, float)
    layout[:] = h5py.VirtualSource("gone.h5", "x", ROWS.shape)
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    with pytest.raises(sl.InputError, match="links to gone.h5"):
        read("virtual.h5")


def test_a_pandas_store_is_refused_by_name():
    with h5py.File("x.h5", "w") as file:
        file["df/block0_values"] = ROWS
        file["df"].attrs["pandas_type"] = "frame"
    with pytest.raises(sl.InputError, match="pandas"):
        read("x.h5:df/block0_values")


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("x.txt", "# made by a script\n1\n-1 1:0.5 3:2\n1 2:1e-3\n", "libsvm"),
        ("x.txt.gz", "1 qid:1 1:0.5 # first\n", "libsvm"),
        ("x.txt", '{"a": 1, "b": 2, "c": 3}\n', "JSON"),
        ("x.dat", "[1, 2, 3]\n[4, 5, 6]\n", "JSON"),
        ("x.txt", "# Created by Octave\n# name: a\n# type: sparse matrix\n1 1 2.5\n", "Octave"),
        ("x.asc", "ncols 2\nnrows 1\n1 2\n", "ESRI"),
        ("x.obj.gz", "v 1 2 3\nf 1 1 1\n", ".obj"),
    ],
)
def test_what_could_pass_for_a_table_is_refused_by_name(file, text, name):
    Path(file).write_bytes(gzip.compress(text.encode()) if file.endswith(".gz") else text.encode())
    with pytest.raises(sl.InputError, match=f"{name}.* are not read"):
        read(file)


def test_matrix_market_is_known_under_any_name():
    text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 5\n2 1 7\n"
    Path("x.gz").write_bytes(gzip.compress(text.encode()))
    assert read("x.gz")[:].tolist() == [[5, 7], [7, 0]]


def test_a_sheets_dates_truths_and_formulas():
    book = openpyxl.Workbook()
    for day, *cells in (1, 1.5, True), (2, 2.5, False):
        book.active.append([datetime.datetime(2024, 3, day), *cells, "=1+1"])
    book.create_sheet("Empty")
    book.save("x.xlsx")
    assert read("x.xlsx", columns="2,3")[:].tolist() == [[1.5, 1], [2.5, 0]]
    with pytest.raises(sl.InputError, match="line 1, column 4 .* formula has no saved value"):
        read("x.xlsx", drop_incomplete=True)
    with zipfile.ZipFile("x.xlsx") as written, zipfile.ZipFile("saved.xlsx", "w") as saved:
        for name in written.namelist():
            saved.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>2</v>", written.read(name)))
    assert read("saved.xlsx")[:].tolist() == [[1.5, 2], [2.5, 2]]


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="pipes have no paths here")
def test_a_pipe_is_refused_since_a_look_at_it_would_take_rows_away(cli):
    source, sink = os.pipe()
    with open(source), open(sink, "w") as pipe:
        pipe.write("1.5,2\n3,4\n")
        pipe.close()
        assert "save its contents in a file" in cli("run", "Oja", "--data", f"/dev/fd/{source}", code=1).stderr
