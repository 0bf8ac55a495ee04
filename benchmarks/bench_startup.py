"""The wait for a small run from the command line, once its kernels are on disk."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from .timing import Row, compare


def _python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def rows() -> Iterator[Row]:
    command = ("-m", "streamlb", "run", "PartialTrace", "--problem", "TensorPCA(d=8, k=4)", "-n", "500")
    imports = partial(_python, "-c", "import numba, scipy.linalg")
    yield compare("A small `streamlb run`", partial(_python, *command), "`import numba, scipy.linalg`", imports, 2.5)
