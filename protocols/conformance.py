"""What `sl.check` asks of a protocol: the board must be all that passes between the machines, and to the estimate."""

from typing import Any

from streamlb.model import Examination, Source, same, serial_blas

from .referee import Referee
from .simulator import rules_for


def examine(protocol: Any, samples: Any, seed: int, assume: bool) -> Examination:
    """Run the protocol, and return the tests of that run."""
    run, source = protocol.run(samples, seed=seed, assume=assume), Source.of(samples)

    def compare(estimate: Any) -> str:
        return "" if same(estimate, run.estimate) else "the estimates differ"

    def same_seed() -> str:
        again = protocol.run(samples, seed=seed, assume=True)
        return compare(again.estimate) if again.transcript == run.transcript else "the boards differ"

    def machines_apart() -> str:
        """The last machine, a middle one and the first each take their turns again, while no other machine runs."""
        rules = rules_for(protocol, source.sample_shape, source.n, seed)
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
        "estimate from the board alone": lambda: compare(protocol.estimate_from(run.to_transcript())),
        "lookback holds": lambda: compare(protocol.run(samples, seed=seed, transcript="discard", assume=True).estimate),
    }
    if source.matrix_free:  # its noise is conditioned on every machine's probes, so no machine can run alone
        tests = {name: test for name, test in tests.items() if test is not machines_apart}
    return Examination(run, tests)
