"""`streamlb grade`."""

import contextlib
import math
import os
import pickle
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from protocols.transcript import printable

from ...estimators import RandomGuess
from ...model import InputError, Source, real, whole
from ...problems.testing import Test
from .. import terminal
from ..inputs import FILE, open_samples, require_output, sample_options
from ..specs import parse_value
from .evidence import Score
from .examination import MARK, STACK, TASK, Mark, Rubric, main, scorer
from .submissions import collect, place

if TYPE_CHECKING:
    import pandas as pd

_GRACE_SECONDS = 60
"""Time for starting Python, after which a process that has ignored its own time limit is killed."""
_NO_LIMIT = 10**6
"""So many seconds or gigabytes stand for any more, which the system's calls could not take."""
_PROGRAM = f"from {main.__module__} import main; main()"


def _run_apart(folder: str, seconds: float) -> int | None:
    """Examine in a new process, and end it with all that it started. Its exit code, or None if it had not ended."""
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    # -P keeps a submission that is named like a library from being imported in its place.
    command = [sys.executable, "-P", "-B", "-c", _PROGRAM, folder]
    places = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[3])]))
    environment = os.environ | {"PYTHONPATH": places, "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "Agg"}
    with subprocess.Popen(command, env=environment, start_new_session=True, **quiet) as process:
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            process.kill()
            if sys.platform != "win32":
                with contextlib.suppress(ProcessLookupError, PermissionError):  # nothing may be left of the group
                    os.killpg(process.pid, signal.SIGKILL)


def _mark(file: Path, rubric: Rubric) -> Mark:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / TASK).write_bytes(pickle.dumps((file, rubric)))
        code = _run_apart(name, rubric.timeout + _GRACE_SECONDS)
        if not (folder / STACK).exists():
            raise InputError(f"Python could not start on {file.name}, so it was not marked; try again, or raise --ram")
        mark: Mark = pickle.loads((folder / MARK).read_bytes()) if (folder / MARK).exists() else Mark()
        stack = (folder / STACK).read_text("utf-8", "replace")
    if mark.fault is None:
        escaped = Path(str(file).encode("ascii", "backslashreplace").decode())  # as faulthandler writes it
        lines = (place(escaped, filename, line) for filename, line in re.findall(r'File "(.*)", line (\d+)', stack))
        late = code is None or stack.startswith("Timeout")
        mark.place = next(filter(None, lines), mark.place)
        mark.fault = f"timed out after {rubric.timeout:g} s" if late else f"exited with code {code}"
    return mark


def _table(marks: dict[Path, Mark], resources: list[str]) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for path, mark in marks.items():
        name, score = printable(path.as_posix()), mark.score or Score(math.nan, math.nan, math.nan, close=False)
        rows.append(
            {"submission": name, "passed": not mark.fault, "score": score.mean}
            | {resource: mark.counts.get(resource) for resource in resources}
            | {"reason": mark.fault and printable(f"{name}{mark.place}: {mark.fault}")}
            | {"class": printable(mark.class_name), "runs": mark.runs}
            | {"score_low": score.low, "score_high": score.high, "close": score.close}
        )
    return pd.DataFrame(rows).astype(dict.fromkeys(resources, "Int64"))


def _show(table: "pd.DataFrame", resources: list[str]) -> None:
    intervals = [f"[{row.score_low:.3g}, {row.score_high:.3g}]" for row in table.itertuples()]
    texts = table.assign(
        passed=table["passed"].map({True: "yes", False: "no"}) + table["close"].map({True: " (close)", False: ""}),
        score=table["score"].map("{:.3g}".format, na_action="ignore"),
        interval=[text.replace("[nan, nan]", "") for text in intervals],
    )[["submission", "class", "passed", "score", "interval", "runs", *resources]]
    terminal.table(texts.astype("string").fillna(""), left=[0, 1, 2])
    click.echo("\n".join(["", *filter(None, table["reason"]), f"{table['passed'].sum()} of {len(table)} passed."]))
    if close := ", ".join(table["submission"][table["close"]]):
        click.echo(f"Too close to call, so look at them or raise --seeds and --timeout: {close}")


@click.command("grade")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@sample_options
@click.option("--class", "class_name", metavar="NAME", help="The class to mark.  [default: any that passes]")
@click.option("--memory", "s", metavar="BITS", help="Fail a state of more bits than this.")
@click.option("--passes", metavar="T", help="Fail more passes than this.")
@click.option("--machines", "-m", type=click.IntRange(1), help="Mark protocols, on this many machines.")
@click.option("--bits-sent", metavar="BITS", help="Fail a protocol whose machines write more than this in all.")
@click.option("--seeds", type=click.IntRange(1), default=1000, show_default=True, help="The most runs of a class.")
@click.option("--score", metavar="FILE:NAME", help="Your function of an estimate.  [default: the problem's success]")
@click.option("--pass-mark", type=float, help="The least mean score that passes.  [default: 1/2, or 2/3 for a Test]")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=120, show_default=True, help="Seconds.")
@click.option("--ram", type=click.FloatRange(1), default=4, show_default=True, help="GB for each process, on Linux.")
@click.option("--csv", type=FILE, help="Write the table to this file.")
def command(
    folder: Path,
    class_name: str | None,
    machines: int | None,
    seeds: int,
    score: str | None,
    pass_mark: float | None,
    timeout: float,
    ram: float,
    csv: Path | None,
    **source: Any,
) -> None:
    """Mark each Python file and notebook in a folder. This is no sandbox: each file's code runs as you.

    A submission passes if it conforms to the model, keeps to the caps, takes its estimate from the samples, and has a
    mean score that reaches the pass mark. It is run until that is clear.

    \b
      streamlb grade homework --problem 'TensorPCA(d=8, k=4)' -n 500 --memory 1000 --csv marks.csv
      streamlb grade homework --data table.csv --score marking.py:score --machines 2 --bits-sent 64
    """
    from ...presentation.export import write_csv

    given = {"s": source.pop("s"), "T": source.pop("passes"), "bits_sent": source.pop("bits_sent")}
    caps = {name: whole(f"the cap on {name}", parse_value(cap), 0) for name, cap in given.items() if cap is not None}
    resources = ["N", "T", "s"] if machines is None else ["N", "m", "b", "bits_sent"]
    if caps.keys() - resources:
        raise click.UsageError(
            "--memory and --passes are for algorithms; for protocols give --machines and --bits-sent"
        )
    if source["data"] is not None and score is None:
        raise click.UsageError("--data needs --score file.py:function, since nothing else can tell a good estimate")
    require_output("--csv", csv, ".csv", source["data"])
    # The lecturer's own mistakes must show here, and not as the failure of every submission.
    scorer(score)
    samples = open_samples(RandomGuess(), **source)
    if (n := Source.of(samples.rows).n) % (machines or 1):
        raise InputError(f"--machines {machines} does not divide N = {n:,}; change one of them")
    usual = Test.default_level if isinstance(samples.problem, Test) else 0.5
    pass_mark = real("--pass-mark", usual if pass_mark is None else pass_mark)
    timeout, ram = real("--timeout", min(timeout, _NO_LIMIT)), real("--ram", min(ram, _NO_LIMIT))
    rubric = Rubric(source, class_name, machines, caps, seeds, score, pass_mark, timeout, int(ram * 10**9))

    named = (text.partition("(")[0].rpartition(":")[0] for text in (score, source["problem"]) if text)
    files, others = collect(folder, {Path(file).expanduser().resolve() for file in named if file})
    if not files:
        raise InputError(f"{folder} has no Python files or notebooks; give the folder that holds the submissions")
    with click.progressbar(files, label="Marking", file=sys.stderr) as shown:
        marks = {file.relative_to(folder): _mark(file.resolve(), rubric) for file in shown}
    # In a student's own folder, a file with no class is a helper of the one that has a class.
    homes = {path.parts[0] for path, mark in marks.items() if mark.has_class}
    helpers = [path for path, mark in marks.items() if not mark.has_class and path.parts[0] in homes]
    table = _table({path: mark for path, mark in marks.items() if path not in helpers}, resources)
    if csv is not None:
        write_csv(table, csv)
    _show(table, resources)
    if passed_over := sorted([*helpers, *(path.relative_to(folder) for path in others)]):
        click.echo(f"Not marked: {', '.join(map(printable, passed_over))}")
    click.echo(f"To repeat this grading, give --seed {source['seed']}")


_seed: Any = next(option for option in command.params if option.name == "seed")
_seed.default, _seed.show_default = lambda: secrets.randbelow(10**14), "one that no student can guess"
