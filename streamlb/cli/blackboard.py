"""`streamlb blackboard`."""

import re
import textwrap
import time
from pathlib import Path
from typing import Any

import click
import numpy as np

import protocols
from protocols.frames import Field, Frame, choose_turns, frames

from ..model import InputError, MemoryBoundedAlgorithm
from .inputs import FILE, assume_option, open_samples, require_defaults, require_output, sample_options
from .specs import Spec

_EXAMPLE = "PartialTrace(passes=3, bits=11)"
_EXAMPLE_SAMPLES = {"problem": "TensorPCA(d=3, k=4, snr=9)", "n": "24"}
_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")
_WIDTH = 80
_INDENT = " " * 4
_GAUGE = 10
_ENTRIES = 6


def _field_line(field: Field) -> str:
    more = f" ... ({field.size:,} entries)" if field.size > _ENTRIES else ""
    return f"{field.name} = {' '.join(field.text.split()[:_ENTRIES])}{more}"


def _turn_lines(frame: Frame, transcript: protocols.Transcript) -> list[str]:
    m, b, colour = transcript.parameters.m, transcript.parameters.b, _COLOURS[frame.machine % len(_COLOURS)]
    left = frame.left[frame.machine - frame.first_machine]
    filled, digits = -(-_GAUGE * left // b), len(f"{b:,}")
    head = [
        f"turn {frame.turn:>{len(str(len(transcript.turns) - 1))}}",
        click.style(f"machine {frame.machine:<{len(str(m - 1))}}", fg=colour, bold=True),
        f"[{'#' * filled:.<{_GAUGE}}] {left:>{digits},} left",
    ]
    room = _WIDTH - len(_INDENT)
    bits = frame.bits if frame.length <= 2 * room else f"{frame.bits[: room - 20]} +{frame.length - room + 20:,} more"
    if frame.length <= 16:
        lines = ["  ".join([*head, f"writes {click.style(bits, fg=colour)}"])]
    else:
        lines = ["  ".join([*head, f"writes {frame.length:,} bits"])]
        lines += [_INDENT + click.style(part, fg=colour) for part in textwrap.wrap(bits, room)]
    return lines + [_INDENT + _field_line(field) for field in frame.fields]


def _show(transcript: protocols.Transcript, most: int, keep: slice | None, step: bool, delay: float) -> None:
    m, n, b = transcript.parameters.m, transcript.parameters.n, transcript.parameters.b
    count = len(transcript.turns)
    click.secho(transcript.protocol, bold=True)
    click.echo(f"machines m = {m:,}; samples on each n = {n:,}; bits from each b = {b:,}\n")
    expected = 0
    for frame in frames(transcript, choose_turns(count, most, keep)):
        if frame.turn > expected:
            click.secho(f"... {frame.turn - expected:,} turns left out; --turns and --keep choose others ...", dim=True)
        click.echo("\n".join(_turn_lines(frame, transcript)))
        expected = frame.turn + 1
        if step and expected < count:
            click.pause("")
        time.sleep(delay)
    sent = "" if transcript.bits_sent in (None, m * b) else f", of which {transcript.bits_sent:,} were sent"
    click.echo(f"\nboard     m*b = {m * b:,} bits in {count:,} turns{sent}\nestimate  {transcript.estimate_text}")


def _run(
    text: str | None, machines: int | None, assume: bool, source: dict[str, Any]
) -> tuple[protocols.Transcript, list[str]]:
    """The transcript, and what can be said of it only with the samples at hand."""
    if text is None and source["problem"] is None and source["data"] is None:
        source = source | {name: source[name] or value for name, value in _EXAMPLE_SAMPLES.items()}
    spec = Spec.parse(text or _EXAMPLE, "protocol", "algorithm")
    if machines is not None and "machines" in spec.arguments:
        raise click.UsageError("the number of machines is given twice; leave out --machines")
    protocol = spec.build(machines=machines or 4)
    if isinstance(protocol, MemoryBoundedAlgorithm):
        protocol = protocols.StateRelay(algorithm=protocol, machines=machines or 4)
    samples = open_samples(protocol, **source)
    result, notes = protocol.run(samples.rows, seed=source["seed"], assume=assume), []
    if samples.white is not None:
        notes.append("whitened  the board and the estimate above are those of the whitened samples")
    if (direction := samples.direction(result.estimate)) is not None:
        notes.append(f"direction {np.array2string(direction, prefix=' ' * 10)}, as weights on the file's own columns")
    if assume:
        notes.append("assumed   the samples were not checked")
    if (problem := samples.problem) is not None:
        try:
            verdict = "success" if problem.success(result.estimate) else "failure"
        except InputError:
            verdict = "not scored, as the estimate is not of the truth's form"
        notes.append(f"problem   {problem!r}: {verdict}")
    run = None
    if isinstance(protocol, protocols.StateRelay) and result.turns:
        run = protocol.algorithm.run(samples.rows, seed=source["seed"], engine=protocol.engine, assume=True)
        verb = "equals" if run.state == result.last_message else "DIFFERS FROM"
        notes.append(f"Fact 1    the last message {verb} the streaming state (s = {run.profile.s:,} bits)")
    return result.to_transcript(run), notes


def _turns(context: click.Context, option: click.Parameter, text: str | None) -> slice | None:
    if text is None:
        return None
    if not re.fullmatch(r"(-?\d+)?:(-?\d+)?(:[1-9]\d*)?", text):
        raise click.BadParameter(f"{text!r} is not a range of turns; give START:STOP, such as 100:200 or -50:")
    return slice(*(int(part) if part else None for part in text.split(":")))


@click.command("blackboard")
@click.argument("protocol", required=False)
@click.option("--machines", "-m", type=click.IntRange(1), help="m, unless PROTOCOL gives it.  [default: 4]")
@sample_options
@assume_option
@click.option("--load", type=FILE, help="Show a saved transcript, and run nothing.")
@click.option("--save", type=FILE, help="Store the transcript in this file.")
@click.option("--html", type=FILE, help="Write a replay to this HTML file.")
@click.option("--turns", type=click.IntRange(2), default=24, show_default=True, help="The most turns to print.")
@click.option("--keep", metavar="START:STOP", callback=_turns, help="The turns to print and to replay, as a slice.")
@click.option("--step", is_flag=True, help="Wait for a key after each turn.")
@click.option("--delay", type=click.FloatRange(0, 60), default=0, metavar="SECONDS", help="Pause after each turn.")
def command(
    protocol: str | None,
    machines: int | None,
    assume: bool,
    load: Path | None,
    save: Path | None,
    html: Path | None,
    turns: int,
    keep: slice | None,
    step: bool,
    delay: float,
    **source: Any,
) -> None:
    """Show a blackboard protocol turn by turn.

    PROTOCOL is Name, 'Name(a=1)' or 'file.py:Name(a=1)'. An algorithm is run through the relay of Fact 1.
    With no arguments, the partial trace is relayed on a small Tensor PCA problem.

    \b
      streamlb blackboard --step
      streamlb blackboard SignVote -m 8 --data table.csv --html replay.html
      streamlb blackboard --load run.transcript
    """
    require_output("--save", save, "", load, source["data"])
    require_output("--html", html, "", load, source["data"], save)
    if load is None:
        transcript, notes = _run(protocol, machines, assume, source)
    else:
        message = "--load runs nothing, so leave out the protocol, the machines and the samples"
        require_defaults(["protocol", "machines", "assume", *source], message)
        transcript, notes = protocols.load_transcript(load), []
    if save is not None:
        protocols.save_transcript(transcript, save)
        notes.append(f"saved     {save}")
    if html is not None:
        protocols.Replay(transcript, keep).save(html)
        notes.append(f"replay    {html}")
    _show(transcript, turns, keep, step, delay)
    for note in notes:
        click.echo(note)
