"""`streamlb grade`."""

import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from ...estimators import RandomGuess
from ...model import InputError, Source
from ...model.validate import whole
from .. import terminal
from ..inputs import open_samples, require_output, sample_options
from ..specs import parse_value
from .examination import FINISHED, MARK, STACK, TASK, Mark, Rubric, main, scorer

_GRACE_SECONDS = 60
"""Time for starting Python, after which a process that has ignored its own time limit is killed."""
_PROGRAM = f"from {main.__module__} import main; main()"


def _mark(file: Path, rubric: Rubric) -> Mark:
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.monotonic()
        (folder / TASK).write_bytes(pickle.dumps((file, rubric)))
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        # -P keeps a submission that is named like a library from being imported in its place.
        command = [sys.executable, "-P", "-B", "-c", _PROGRAM, name]
        places = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[3])]))
        environment = os.environ | {"PYTHONPATH": places, "OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(command, env=environment, **quiet) as process:
            try:
                process.wait(rubric.timeout + _GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                pass
            finally:
                process.kill()
        if not (folder / STACK).exists():
            raise InputError(f"Python could not start on {file.name}, so it was not marked; try again, or raise --ram")
        noted = (folder / MARK).read_bytes() if (folder / MARK).exists() else b""
        mark = Mark(*json.loads(noted)) if noted else Mark(reason=f"{file.name}, line 1")
        if (folder / FINISHED).exists():
            return mark
        stack = (folder / STACK).read_text("utf-8", "replace")
        line = re.search(rf'File "{re.escape(str(file))}", line (\d+)', stack)
        late = time.monotonic() - began >= rubric.timeout
        cause = f"timed out after {rubric.timeout:g} s" if late else f"exited with code {process.returncode}"
        return mark._replace(reason=f"{f'{file.name}, line {line[1]}' if line else mark.reason}: {cause}")


@click.command("grade")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@sample_options
@click.option("--memory", metavar="BITS", help="Fail a state of more bits than this.")
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True, help="The runs of each submission.")
@click.option("--score", metavar="FILE:NAME", help="Your function of an estimate.  [default: the problem's success]")
@click.option("--pass-mark", type=float, default=0.5, show_default=True, help="The least mean score that passes.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=120, show_default=True, help="Seconds.")
@click.option("--ram", type=click.FloatRange(1), default=4, show_default=True, help="GB for each process, on Linux.")
@click.option("--csv", type=click.Path(dir_okay=False, path_type=Path), help="Write the table to this file.")
def command(
    folder: Path,
    memory: str | None,
    seeds: int,
    score: str | None,
    pass_mark: float,
    timeout: float,
    ram: float,
    csv: Path | None,
    **source: Any,
) -> None:
    """Mark the algorithm in each Python file of a folder. This is no sandbox: each file's code runs as you.

    A submission passes if it conforms to the model and its mean score over the seeds reaches the pass mark.

    \b
      streamlb grade homework --problem 'TensorPCA(d=8, k=4)' -n 500 --memory 1000 --csv marks.csv
      streamlb grade homework --data table.csv --score marking.py:score
    """
    import pandas as pd

    from ...presentation.export import write_csv

    if source["data"] is not None and score is None:
        raise click.UsageError("--data needs --score file.py:function, since nothing else can tell a good estimate")
    require_output("--csv", csv, ".csv", source["data"])
    cap = None if memory is None else whole("memory", parse_value(memory), 0)
    rubric = Rubric(source, seeds, cap, score, pass_mark, timeout, int(ram * 10**9))
    # The lecturer's own mistakes must show here, and not as the failure of every submission.
    scorer(score)
    Source.of(open_samples(RandomGuess(), **source).rows)
    named = (text.partition("(")[0].rpartition(":")[0] for text in (score, source["problem"]) if text)
    own = {Path(file).resolve() for file in named if file}
    files = sorted(file for file in folder.resolve().glob("*.py") if file.resolve() not in own)
    if not files:
        raise InputError(f"{folder} has no Python files; give the folder that holds the submissions")
    with click.progressbar(files, label="Marking", file=sys.stderr) as shown:
        marks = [{"submission": file.name, **_mark(file.resolve(), rubric)._asdict()} for file in shown]
    table = pd.DataFrame(marks).astype({"score": float} | dict.fromkeys("NTs", "Int64"))
    if csv is not None:
        write_csv(table, csv)
    texts = table.assign(score=table["score"].round(3), passed=table["passed"].map({True: "yes", False: "no"}))
    terminal.table(texts.drop(columns="reason").astype("string").fillna(""), left=[0])
    click.echo("\n".join(["", *filter(None, table["reason"]), f"{table['passed'].sum()} of {len(table)} passed."]))
