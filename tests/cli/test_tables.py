"""Tables as people save them give the right numbers, or a message that names the cause."""

import random
import tracemalloc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streamlb import InputError
from streamlb.cli.files import grid
from streamlb.cli.files import text as text_files
from streamlb.cli.files.options import TableOptions

CLEAN = "a,b,c\n1.5,-2,3\n4,5e-1,6\n7,8,-9.25\n"
VALUES = [[1.5, -2, 3], [4, 0.5, 6], [7, 8, -9.25]]
FROM_R = '"a" "b" "c"\n"1" 1.5 -2 3\n"5" 4 0.5 6\n"6" 7 8 -9.25\n'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(text, *args, encoding="utf-8", integer=False, **kwargs):
        """Reads row by row, and as a large file is read, which must come to the same."""
        path.write_bytes(text.encode(encoding))
        found = []
        for large in 0, 2**30:
            with mock.patch.object(text_files, "LARGE_BYTES", large):
                try:
                    values, notes = text_files.read_text(path, TableOptions(*args, **kwargs), integer)
                    found.append((values.dtype, values.shape, values.tobytes(), notes))
                except InputError as error:
                    found.append(str(error))
        assert found[0] == found[1]
        if isinstance(found[0], str):
            raise InputError(found[0])
        return SimpleNamespace(values=values, notes=notes)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.removeprefix("a,b,c\n"),
        "\ufeff" + CLEAN.removeprefix("a,b,c\n"),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", " ", ", ", "|")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n", "\n  \n")),
        "Results\n\n" + CLEAN,
        "Results, 2024\nExported,2024-05-01\n" + CLEAN,
        "sep=,\n" + CLEAN,
        "sep=,\n" + CLEAN.removeprefix("a,b,c\n"),
        "# " + CLEAN,
        "Run 7\n# " + CLEAN.replace(",", " "),
        "id,a,b,c\nS01,1.5,-2,3\nS02,4,5e-1,6\nS03,7,8,-9.25\n",
        "method,a,b,c\nmean,1.5,-2,3\nmedian,4,5e-1,6\nmean,7,8,-9.25\n",
        "a,b,c,remark\n1.5,-2,3,\n4,5e-1,6,again\n7,8,-9.25,\n",
        CLEAN.replace("c\n", "c\nm,kg,s\n"),
        *(CLEAN.replace(",", gap) for gap in ("  ", " \t ", "\t\t")),
        "".join(f"{a:8.2f}{b:8.2f}{c:8.2f}  \n" for a, b, c in VALUES),
        "Results of run 7 in 2024\n" + CLEAN.replace(",", " "),
        "# run 7 seed 3\n" + CLEAN.removeprefix("a,b,c\n").replace(",", " "),
        '#run 7 seed 3\n# a 5" disc\n' * 300 + CLEAN,
        CLEAN.replace("4,", "# 1,1,1\n#\n4,") + "# the end\n",
        CLEAN.replace("6\n", "6  # measured twice\n"),
        "colour,a,b,c\n#ff0000,1.5,-2,3\n#a1b2c3,4,5e-1,6\nred,7,8,-9.25\n",
        "a,b,c,sex\n1.5,-2,3,NA\n4,5e-1,6,male\n7,8,-9.25,NA\n",
        "x 1.5 -2 3\ny 4 0.5 6\nz 7 8 -9.25\n# that is all of the rows\n",
        "text\n" * 300 + CLEAN,
        "Run 7\na b c\n# in metres\n" + CLEAN.removeprefix("a,b,c\n").replace(",", " "),
        "x 1.5 -2 3\n# from here on it rained\ny 4 0.5 6\nz 7 8 -9.25\n",
        FROM_R,
        CLEAN.replace("1.5", "'1.5'"),
        '1.5  -2  3\t"a car"\n4  0.5  6\t"a van"\n7  8  -9.25\t"a bus"\n',
        FROM_R.replace(" ", "\t"),
        "a b c\nx 1.5 -2 3\ny 4 0.5 6\nz 7 8 -9.25\n",
        CLEAN.replace("-2", "−2"),
        "１．５,－２,３．０\n4,５ｅ－１,6\n7,8,-9.25\n",
        CLEAN.replace("1.5", '"1.5"'),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_the_same_table_in_another_form(read, text):
    assert read(text).values.tolist() == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert read(CLEAN.replace("a,", "Größe,"), encoding=encoding).values.tolist() == VALUES


@pytest.mark.parametrize(("heading", "encoding"), [("х;у", "cp1251"), ("ø;ö", "cp1252")])
def test_a_short_heading_above_many_digits_is_not_decoded_as_numbers(read, heading, encoding):
    rows = [[at * 1.25, at] for at in range(300)]
    assert read("\r\n".join([heading, *(f"{x};{y}" for x, y in rows)]), encoding=encoding).values.tolist() == rows


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_no_row_is_lost_below_a_title_and_an_empty_line(read, ending):
    assert read(f"Survey\n\n{CLEAN}".replace("\n", ending)).values.tolist() == VALUES


@given(
    arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 4)), elements=st.floats(-1e300, 1e300)),
    st.sampled_from(",;\t "),
)
def test_savetxt_comes_back_exactly(read, values, separator):
    text = "".join(separator.join(f"{value:.18e}" for value in row) + "\n" for row in values)
    assert read(text).values.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4,", "#DIV/0!,"), "line 3, column 'a' holds '#DIV/0!'"),
        ("#DIV/0!,#DIV/0!\n1,3\n", "line 1, column 1 holds '#DIV/0!'"),
        ("a,b\nNA,NA\n1,3\n", "line 2, column 'a' holds 'NA'"),
        (CLEAN.replace("5e-1", ""), "line 3, column 'b' is empty"),
        (CLEAN.replace("5e-1", "inf"), "line 3, column 'b' holds 'inf'"),
        (CLEAN.replace("5e-1", "1,054.5"), "line 3 .* has 4 cells"),
        (CLEAN.replace(",6", ""), "line 3 .* has 2 cells"),
        (CLEAN + "Total,1,2\n", "line 5, column 'a' holds 'Total'"),
        ("name,a\nx,1.5\ny,4\nTotal,5.5\n", "line 4 .* looks like a total"),
        ("name,a\nx,1.5\ny,4\nAverage,2.75\n", "line 4 .* looks like a total"),
        ("name,a\n" + "x,1.5\n" * 6 + "Summe,9\n", "line 8 .* looks like a total"),
        ("1.5,2\n" * 6 + "9,12\n", "line 7 .* looks like a total"),
        ("1.257E 01,1.321E 01\n1,2\n", "line 1, column 1 holds '1.257E 01'"),
        ("a,b\n1,USD 5\n2,USD 6\n", "line 2, column 'b' holds 'USD 5'"),
        ("1.5,,3\n4,5,6\n", "line 1, column 2 is empty; .* --drop-incomplete"),
        (CLEAN.replace("1.5", "lost"), "line 2, column 'a' holds 'lost'"),
        ("x,1\n" * 300 + "2,1\n", "line 301 .* has a number in column 1"),
        ("x,1.5,2\nGroup B\nsecond day\ny,3,4\n", "line 2 .* has 1 cells"),
        ("what,a\nheight,1.5\n# of rooms,4\n", "line 3 .* may be a comment or a sample"),
        ("1  2  3\n4     6\n", "line 2 .* has 2 cells"),
        ("Survey\ncountry,2020,2021\nPeru,1.5,2\n", "--header or --no-header"),
        ("a;b\n1,5;2,5\n3;4\n", "line 2, column 'a' holds '1,5'.*--decimal ,"),
        ("1,5 2,5\n3,5 4,5\n", "line 1, column 2 holds '5 2'.*--decimal ,"),
        ("1 200\t3.5\n2 400\t4.5\n", "line 1, column 1 holds '1 200'"),
        ("height\n1,72\n1,65\n", "decimal"),
        ("x y\n1 0.5 2\n2 0.7 3\n", "row labels"),
        (pd.DataFrame(VALUES, columns=list("abc")).to_csv(), "row labels"),
        (pd.DataFrame(VALUES).to_csv(index=False), "--header or --no-header"),
        ("country,2020,2021\nPeru,1.5,2\n", "--header or --no-header"),
        ("Run 7\nAl 1.5\nBo 2.5\n", "line 1 .* may be a heading or data"),
        ("Run 7\nAl 31\nBo 25\n", "line 1 .* may be a heading or data"),
        (",country,2020,2021\n,Peru,1.5,2\n", "line 1 .* may be a heading or data"),
        (",2020,2021\nPeru,1.5,2\n", "line 1 .* may be a heading or data"),
        ("Version,1.2\nAl,3.5\nBo,2.5\n", "line 1 .* may be a heading or data"),
        ("a,b\n1,5 kg\n2,6.5 kg\n", "line 2, column 'b' holds '5 kg'"),
        ("a,b\n1,12%\n2,$6\n", "line 2, column 'b' holds '12%'"),
        (CLEAN.replace("5e-1", "?"), "line 3, column 'b' holds '\\?'.* --drop-incomplete"),
        (CLEAN.replace("5e-1", "true"), "line 3, column 'b' holds 'true'"),
        ("Run 7\n# name age\nAl 31\nBo 25\n", "line 1 .* may be a heading or data"),
        ('"Results"\n"1","2"\n"3","4"\n', "one cell short"),
        ("a,b\n", "no row of numbers"),
        ("", "no row of numbers"),
    ],
)
def test_what_is_unclear_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "label",
    [
        *(
            "2024-03-0{}",
            "0{}/03/2024",
            "0{}.03.2024",
            "3/{}/24",
            "2024-0{}",
            "{} March 2024",
            "{}-Mar",
            "MAR {}",
            "{} Mar 2024 10:00",
            "Mon Mar {} 10:00:00 2024",
            "Drama|War|{}s and more",
            "{} March",
            "2024 Q{}",
        ),
        *(
            "2024-03-0{}T10:00:00.250+01:00",
            "2024-03-0{} 10:00",
            "1{}:30",
            "{}:30 PM",
            "2024Q{}",
            "Plot {}",
            "10.0.0.{}",
        ),
    ],
)
def test_dates_times_and_labels_are_left_out(read, label):
    lines = [f"{label.format(at)},{a},{b},{c}\n" for at, (a, b, c) in enumerate(VALUES, 1)]
    for separator in ",;\t":
        assert read("".join(lines).replace(",", separator)).values.tolist() == VALUES
    table = read("when,a,b,c\n" + "".join(lines))
    assert table.values.tolist() == VALUES
    assert "left out the columns without numbers: 'when'" in table.notes


@pytest.mark.parametrize("top", ["", "height\n"])
def test_the_first_number_of_one_column_is_never_a_heading(read, top):
    for first in "１．５", "１.５", "١٫٥":
        assert read(f"{top}{first}\n2\n").values.tolist() == [[1.5], [2]]
    assert read(f"{top}１，５\n2\n", decimal=",").values.tolist() == [[1.5], [2]]
    with pytest.raises(InputError, match=r"\(1.5kg\) may be a heading or a number with a unit; give --header"):
        read(f"{top}1.5kg\n2\n3\n")
    assert read(f"{top}400nm\n2\n3\n", header=True).values.tolist() == [[2], [3]]


def test_labels_of_one_kind_are_no_title(read):
    assert read("S1 31\nS2 25\n").values.tolist() == read("m 31\nm 25\n").values.tolist() == [[31], [25]]


def test_a_thousands_mark_gets_no_advice_against_the_decimal_mark(read):
    for text, mark in ("a;b\n1,5;1.400,5\n2;3\n", ","), ("a;b\n1.5;1,400.5\n2;3\n", "."):
        with pytest.raises(InputError, match="leave out thousands marks$"):
            read(text, decimal=mark)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (" ", "."), (";", ",")])
def test_a_large_clean_table_is_read_at_once_and_exactly(tmp_path, monkeypatch, separator, mark):
    rng = np.random.default_rng(0)
    hard = [
        "-0",
        "5e-324",
        "2.2250738585072011e-308",
        "9007199254740993",
        "1.00000000000000011102230246251565404236317",
    ]
    cells = [*hard, *(f"{value:.19g}" for value in rng.normal(size=59_995) * 10.0 ** rng.integers(-300, 300, 59_995))]
    lines = [separator.join([f"S{at}", *cells[at : at + 6]]) for at in range(0, len(cells), 6)]
    (path := tmp_path / "large.csv").write_text(
        "\n".join(["id a b c d e f".replace(" ", separator), *lines]).replace(".", mark)
    )
    monkeypatch.delattr(grid, "_number")
    values, _ = text_files.read_text(path, TableOptions(decimal=mark), False)
    assert values.tobytes() == np.array(list(map(float, cells))).tobytes()


def test_a_large_table_is_held_once(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 2**16)
    (path := tmp_path / "large.csv").write_text("1.5,2.5,3.5,4.5\n" * 400_000)
    text_files.read_text(path, TableOptions(skip=399_000), False)  # so that imports are not counted
    tracemalloc.start()
    values, _ = text_files.read_text(path, TableOptions(), False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * values.nbytes


@pytest.mark.parametrize("line", [1025, 1026, 1027])
@pytest.mark.parametrize("row", ["1,2,3,4", "1.5    ", ""])
def test_a_bad_row_is_seen_where_two_blocks_meet(read, monkeypatch, line, row):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 8 * 1024)
    text = "1.5,2.5\n" * (line - 1) + row + "\n1.5,2.5" * 9
    if row:
        with pytest.raises(InputError, match=f"line {line} "):
            read(text)
    else:
        assert read(text).notes[-1] == f"left out empty rows: 1 (lines {line})"


@pytest.mark.parametrize("top", ["", "height\n\n", "# in Bonn, in metres\n"])
@pytest.mark.parametrize(("last", "value"), [("-0,25", -0.25), ("3,05", 3.05), ("3", 3), ("1,25E-03", 0.00125)])
def test_one_column_with_decimal_commas_is_not_taken_for_two(read, top, last, value):
    text = f"{top}1,5\n12,75\n{last}\n"
    with pytest.raises(InputError, match=rf"\({last}\) suggests one column.*--decimal , .*--delimiter ,"):
        read(text)
    assert read(text, decimal=",").values.tolist() == [[1.5], [12.75], [value]]


def test_two_columns_of_integers_are_read_with_a_note_where_they_could_be_one(read):
    unsure = read("1,5\n-3,25\n0,0\n")
    assert unsure.values.tolist() == [[1, 5], [-3, 25], [0, 0]]
    assert "--decimal ," in unsure.notes[-1]
    for text in "year,month\n2024,01\n", "# year,month\n2024,01\n", "1,05\n2,-7\n", "1, 05\n2, 7\n", "01,05\n02,07\n":
        table = read(text)
        assert (table.values.shape[1], "--decimal" in table.notes[-1]) == (2, False)
    assert read("2024,01\n2024,02\n", delimiter=",").notes == ["read 2 rows from line 1 on, in columns 1, 2"]


def test_signs_that_happen_to_add_up_are_no_total(read):
    assert len(read("x,1,-1\nx,-1,1\n" * 3 + "x,1,1\n" * 2).values) == 8


def test_an_open_quote_cannot_hide_rows(read):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read('x,note\n1.5,"a"\n2,"b\n3,c"\n4,"d"\n', "x")


def test_options_settle_what_is_unclear(read):
    assert read(pd.DataFrame(VALUES).to_csv(), "2-", header=True).values.tolist() == VALUES
    assert read("0,1\n1,1\n", header=False).values.tolist() == [[0, 1], [1, 1]]
    assert read(CLEAN.replace(",", ";").replace(".", ","), decimal=",").values.tolist() == VALUES
    assert read("h\n1,5\n2,5\n", decimal=",").values.tolist() == [[1.5], [2.5]]
    assert read("12;34\n5 6\n" + CLEAN, skip=2).values.tolist() == VALUES
    assert read(CLEAN.replace(",", ":"), delimiter=":").values.tolist() == VALUES


def test_columns(read):
    text = "name,a,B\nx,1.5,2\ny,3,4\n"
    assert read(text).values.tolist() == [[1.5, 2], [3, 4]]
    assert "left out the columns without numbers: 'name'" in read(text).notes
    assert read(text, "b, a").values.tolist() == read(text, "3,2").values.tolist() == [[2, 1.5], [4, 3]]
    for columns, message in ("z", "the names are name, a, B"), ("0", "from 1 to 3"), ("2-4", "from 1 to 3"):
        with pytest.raises(InputError, match=message):
            read(text, columns)
    with pytest.raises(InputError, match="also the name of column 2"):
        read(pd.DataFrame(VALUES).to_csv(index=False), "1", header=True)


def test_every_line_is_accounted_for(read):
    assert read("Results\n\n" + CLEAN.replace("4,", "\n4,")).notes == [
        "read 3 rows from line 4 on, in columns 'a', 'b', 'c'",
        "left out headings: 2 (lines 1, 3)",
        "left out empty rows: 2 (lines 2, 5)",
    ]


def test_integers_are_exact(read):
    values = read(f"{2**62 + 1}\n12.0\n", integer=True).values
    assert (values.dtype, values.tolist()) == (np.int64, [[2**62 + 1], [12]])
    with pytest.raises(InputError, match="line 2.*whole numbers"):
        read("1\n2.5\n", integer=True)


@pytest.mark.parametrize(
    "text", [CLEAN.replace(",", "  "), " " + CLEAN.replace(",", " \t").replace("\n", "\n "), FROM_R]
)
def test_columns_are_counted_as_they_are_seen(read, text):
    assert read(text, "1,3").values.tolist() == read(text, "a,c").values.tolist() == [[a, c] for a, _, c in VALUES]


def test_columns_are_not_counted_across_doubled_tabs(read):
    text = CLEAN.replace(",", "\t\t")
    with pytest.raises(InputError, match="one gap or an empty column"):
        read(text, "1,3")
    assert read(text, "1,3", delimiter=" ").values.tolist() == read(text, "1,5", delimiter="\t").values.tolist()


def test_incomplete_rows_are_dropped_only_for_a_missing_number(read):
    text = "a,b,sex\nNA,1,f\n2,3,NA\n4,,m\n5,nan,m\n6,7,\n"
    table = read(text, drop_incomplete=True)
    assert table.values.tolist() == [[2, 3], [6, 7]]
    assert "left out incomplete rows: 3 (lines 2, 4, 5)" in table.notes
    assert read(text, "a", drop_incomplete=True).values.tolist() == [[2], [4], [5], [6]]
    with pytest.raises(InputError, match="holds '2x'"):
        read(text.replace("2", "2x"), drop_incomplete=True)
    with pytest.raises(InputError, match="no row has a number in every column"):
        read("1,NA\nNA,2\n", drop_incomplete=True)


def test_a_damaged_table_is_read_or_refused_and_loses_no_line(read):
    rng = random.Random(0)
    pieces = [*",;\t |\"'#\n\r\0\\.-e", "NA", "x", "1e999", "# ", "\n\n", "9" * 30]
    for _ in range(300):
        text = list(rng.choice([CLEAN, FROM_R, CLEAN.replace("\n", ",k\n")]))
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice(pieces)
        try:
            table = read("".join(text), drop_incomplete=True, integer=rng.random() < 0.2)
        except InputError:
            continue
        assert np.isfinite(table.values).all()
        assert len(table.values) == 3 or len(table.notes) > 1
