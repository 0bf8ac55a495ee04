"""`python -m benchmarks.whole.jax_peer NAME CORES` prints JAX's least seconds for a trial, its successes and trials.

It has a process of its own, since JAX's number of devices is fixed when it starts.
"""

import functools
import itertools
import sys
import time

import jax

from . import EXPERIMENTS

BATCH_NUMBERS = 2**22


def main(name: str, cores: int) -> None:
    jax.config.update("jax_num_cpu_devices", cores)
    jax.config.update("jax_enable_x64", True)
    experiment, found = EXPERIMENTS[name], []
    trial, each = functools.partial(experiment.in_jax, jax), max(16, experiment.trials // (8 * cores))
    batch = max(2, min(each, BATCH_NUMBERS // experiment.problem.stream(experiment.n)[:].size))
    each -= each % batch
    for generator, batch_size in itertools.product(("threefry2x32", "rbg"), (None, batch)):  # a batch is `vmap`ped
        run = jax.pmap(functools.partial(jax.lax.map, trial, batch_size=batch_size))
        keys = jax.random.split(jax.random.key(0, impl=generator), (cores, each))
        for _ in range(2):  # the first call compiles
            began = time.perf_counter()
            wins = int(run(keys).sum())
            found.append(((time.perf_counter() - began) / keys.size, wins, keys.size))
    print(*min(found))


main(sys.argv[1], int(sys.argv[2]))
