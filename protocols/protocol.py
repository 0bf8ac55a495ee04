"""Distributed estimation protocols in the blackboard model (Definition 2 of Dudeja and Hsu)."""

from abc import abstractmethod
from typing import Any, ClassVar

from streamlb.model import (
    BLACKBOARD,
    Accounting,
    Examination,
    Method,
    Source,
    TrialSettings,
    checked,
    one_of,
    restarted_if_refuted,
    same,
    serial_blas,
    whole,
)

from .board import Board
from .cluster import Cluster
from .errors import ProtocolError, TranscriptError
from .messages import Formats, as_layout
from .referee import Referee, Rules, Speak, locally, rules_for
from .result import ProtocolRun, simulate
from .shard import Shard
from .transcript import Transcript
from .turn import Turn

_ONLY_SHARD = "a machine may read only the shard that `write` is given, and the other hooks only the board"


class Protocol(Method):
    """m machines, each holding n samples, take turns to write on a public board until each has written b bits.

    A subclass writes `write`, `estimate`, and either `budget` or `layout`. It declares its parameters as annotated
    attributes, and becomes a frozen, keyword-only dataclass. By default each machine speaks once, in order; set
    `rounds = R` for R equal rounds, or `bits_per_turn = 1` for one bit a turn. Who speaks, and for how many bits,
    follows from the board alone, since a message's length would otherwise be information that is not paid for.

    >>> import protocols
    >>> class Majority(protocols.Protocol):
    ...     def budget(self, shape, n):
    ...         return 1
    ...     def write(self, shard, board, turn):
    ...         return shard[:].sum() > 0
    ...     def estimate(self, board, turn):
    ...         return 2 * board.count(1) > turn.m
    >>> result = Majority(machines=3).run([0.5, 1.0, -2.0, 0.3, 0.1, 0.2])
    >>> result.transcript.to01(), result.estimate, result.parameters
    ('101', True, BlackboardParameters(m=3, n=2, b=1))

    Args:
        machines: m, which must divide N.
    """

    machines: int = checked(whole)

    _accounting: ClassVar[Accounting] = BLACKBOARD

    last_message_is: ClassVar[str] = ""
    """A sentence that the replay shows beside the last turn."""

    # Not parameters, unless a subclass annotates them.
    rounds = 1
    bits_per_turn = None

    def layout(self, shape: tuple[int, ...], n: int) -> Formats | None:
        """Optional: the fields of one message. `write` may then return a dict, and a message has `.fields`."""
        return None

    def count_rounds(self, shape: tuple[int, ...], n: int) -> int:
        """Optional: the number of equal rounds, where it follows from one sample's shape or from n."""
        return self.rounds

    def budget(self, shape: tuple[int, ...], n: int) -> int:
        """b: all the bits that one machine writes. With a layout, it is one message for each round by default."""
        layout = self.layout(shape, n)
        if layout is None:
            raise ProtocolError(f"{type(self).__name__} has no budget; write budget(self, shape, n), or a layout")
        return as_layout(layout).s * whole("rounds", self.count_rounds(shape, n))

    def speaker(self, board: Board, turn: Turn) -> Any:
        """Optional: the machine that writes next, from 0 to m - 1, or `protocols.DONE` to end early."""
        return turn.index % turn.m

    def length(self, board: Board, turn: Turn) -> int:
        """Optional: how many bits `turn.machine` writes now."""
        return turn.length

    @abstractmethod
    def write(self, shard: Shard, board: Board, turn: Turn) -> Any:
        """The speaker's `turn.length` bits: one bit, 0s and 1s, a bitarray, or a dict of the layout's fields."""

    def summarize(self, board: Board, turn: Turn) -> Any:
        """Optional: after each turn, bring `turn.summary` up to date with `board.last`, and return it.

        It is a function of the board alone, so it costs no bits. It spares the other hooks from rereading the board.
        """
        return turn.summary

    @abstractmethod
    def estimate(self, board: Board, turn: Turn) -> Any:
        """The answer, from the full board alone."""

    def lookback(self, shape: tuple[int, ...], n: int) -> int | None:
        """Optional: how many of the latest bits the hooks read, besides `board.last`. A run may discard the rest."""
        return None

    @property
    def _n_divisor(self) -> int:
        return self.machines

    def _count_resources(self, shape: tuple[int, ...], n: int) -> dict[str, int]:
        m = self.machines
        b = int(self.budget(shape, n // m))
        return {"N": n, "m": m, "n": n // m, "b": b, "product": m * b}

    def _check_apart(self, rows: Any, shape: tuple[int, ...], n: int) -> None:
        rules_for(self, shape, n, 0).guard.require_apart(rows, _ONLY_SHARD)

    def run(
        self, samples: Any, *, seed: int = 0, transcript: str = "keep", client: Any = None, assume: bool = False
    ) -> ProtocolRun:
        """Deal out the samples in consecutive shards, and run the protocol to its end.

        Args:
            samples: an array, a table or a stream, with one sample to a row.
            seed: fixes the public coins.
            transcript: "keep", or "discard" to keep only the counts.
            client: a `distributed.Client`, to run the machines on its workers.
            assume: skip `check_samples`.
        """
        source = Source.of(samples)
        rules = rules_for(self, source.sample_shape, source.n, seed)
        rules.guard.require_apart(samples, _ONLY_SHARD)
        if not one_of("assume", assume, (False, True)):
            self.check_samples(source)

        def attempt(source: Source) -> ProtocolRun:
            speak = self._speak_locally(rules, source) if client is None else Cluster(client, rules, samples).speak
            return simulate(rules, speak, transcript, needs_board=client is not None)

        return restarted_if_refuted(attempt, source, samples)

    def _speak_locally(self, rules: Rules, source: Source) -> Speak:
        return locally(source)

    def _run_trial(self, samples: Any, seed: int, settings: TrialSettings) -> ProtocolRun:
        return self.run(samples, seed=seed, transcript="keep" if settings.scored else "discard", assume=True)

    def estimate_from(self, transcript: Transcript) -> Any:
        """The estimate that a stored transcript stands for, with no samples. This protocol must have written it."""
        stored = transcript.parameters
        rules = Rules(self, transcript.shape, stored.n, transcript.seed)
        if (rules.m, rules.b) != (stored.m, stored.b):
            raise TranscriptError(
                f"the transcript has m = {stored.m} and b = {stored.b}, and this protocol has m = {rules.m} and "
                f"b = {rules.b}; it was written by {transcript.protocol}"
            )
        with serial_blas:
            referee = Referee(rules)
            referee.follow(transcript.bits)
            if not transcript.matches(referee.record):
                raise TranscriptError(
                    f"the transcript's turns or fields are not this protocol's; it was written by {transcript.protocol}"
                )
            # A subclass that writes as its parent does may read its parent's board.
            alike = [kind.__name__ for kind in type(self).__mro__ if getattr(kind, "write", None) is type(self).write]
            if transcript.protocol.partition("(")[0].rpartition(".")[2] not in alike:
                raise TranscriptError(
                    f"the transcript was written by {transcript.protocol}, and {type(self).__name__} may mean other "
                    "things by the same bits; read it with the class that wrote it"
                )
            return referee.estimate()

    def _examine(self, samples: Any, seed: int, assume: bool) -> Examination:
        """For `sl.check`: the board must be all that passes between the machines, and to the estimate."""
        run, source = self.run(samples, seed=seed, assume=assume), Source.of(samples)

        def compare(estimate: Any) -> str:
            return "" if same(estimate, run.estimate) else "the estimates differ"

        def same_seed() -> str:
            again = self.run(samples, seed=seed, assume=True)
            return compare(again.estimate) if again.transcript == run.transcript else "the boards differ"

        def machines_apart() -> str:
            """The last machine, a middle one and the first each take their turns again, while no other runs."""
            rules = rules_for(self, source.sample_shape, source.n, seed)
            for machine in dict.fromkeys((rules.m - 1, rules.m // 2, 0)):
                referee = Referee(rules)
                with serial_blas:
                    while (turn := referee.next_turn()) is not None:
                        bits = run.turns[turn.index].bits
                        if turn.machine == machine and referee.message(turn, source, machine * rules.n) != bits:
                            return f"machine {machine} writes other bits at turn {turn.index} when it runs alone"
                        referee.post(turn, bits)
            return ""

        tests = {
            "same seed gives same bits": same_seed,
            "a machine needs only its shard and the board": machines_apart,
            "estimate from the board alone": lambda: compare(self.estimate_from(run.to_transcript())),
            "lookback holds": lambda: compare(self.run(samples, seed=seed, transcript="discard", assume=True).estimate),
        }
        if source.matrix_free:  # its noise is conditioned on every machine's probes, so no machine can run alone
            del tests["a machine needs only its shard and the board"]
        return Examination(run, tests)
