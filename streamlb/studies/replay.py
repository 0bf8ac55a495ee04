"""Fact 1 at the end of a study: one run, made again as a blackboard protocol."""

import dataclasses
from typing import Any

import protocols

from ..model import StreamlbError, context
from ..model.method import STREAMING
from ..presentation.section import Section

MACHINES = 8
_MOST_BITS = 2**30


def replay(study: Any, problem: Any, algorithm: Any) -> list[Any]:
    """Run at one of the study's thresholds, as a stream and as a relay, and check that the bits agree.

    Args:
        problem: as it was given to `sl.measure`; `algorithm` likewise.

    Returns:
        The sections for the report: none for a protocol, or if no threshold was found by absorbing every sample.
    """
    from ..experiments.design.grid import Factory

    table, seed = study.table, study.method["seed"]
    if study.accounting != STREAMING:
        return []
    found = table.index[~table["censored"] & ~table["summed"] & (MACHINES * table["T"] * table["s"] <= _MOST_BITS)]
    if found.empty:
        return []
    row = found[(len(found) - 1) // 2]
    size, n = table[study.axis][row].item(), -(-int(table["N"][row]) // MACHINES) * MACHINES
    planted = Factory("problem", problem, [study.axis, "seed"])({study.axis: size, "seed": seed})
    planted = dataclasses.replace(planted, seed=seed)
    method = Factory("algorithm", algorithm, [study.axis, "N"])({study.axis: size, "N": n})
    stream = planted.stream(n, matrix_free=True) if table["matrix_free"][row] else planted.stream(n)
    with context.trial():  # the study has already checked this problem's samples, unless it was told not to
        run = method.run(stream, seed=seed, assume=True)
        relayed = protocols.StateRelay(algorithm=method, machines=MACHINES).run(stream, seed=seed, assume=True)
    profile, board, written = run.profile, relayed.parameters, len(relayed.transcript or ())
    last = relayed.turns[-1].bits
    if last != run.state or written != MACHINES * profile.s * profile.T:
        raise StreamlbError(
            f"the relay's bits differ from the streaming run's at {study.axis} = {size}, N = {n}, so something besides "
            "the state is carried between samples; run sl.check on the algorithm"
        )
    title = f"Fact 1: {type(method).__name__} at {study.axis} = {size}, replayed as a blackboard protocol"
    lines = [
        f"The stream (N, T, s) = ({profile.N}, {profile.T}, {profile.s}) is the relay (m, n, b) = ({board.m}, "
        f"{board.n}, {board.b}), which writes {written:,} bits.",
        f"Its last message is the stream's final state, {last[:24].to01()}{'…' * (len(last) > 24)}, in all "
        f"{profile.s:,} bits.",
    ]
    return [Section(title, lines)]
