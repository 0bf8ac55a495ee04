"""Reading a clean CSV file, against pandas."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from streamlb.cli.files.formats import Request, read_file
from streamlb.cli.files.options import TableOptions

from .timing import Row, compare


def rows() -> Iterator[Row]:
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((50_000, 30))).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for digits in 17, 6:
            table.to_csv(path, index=False, float_format=f"%.{digits}g")
            ours = partial(read_file, Request(path, None, TableOptions()))
            work = f"A clean CSV of 50,000 × 30, with {digits} digits"
            yield compare(work, ours, "`pandas.read_csv`", partial(pd.read_csv, path), 2)
