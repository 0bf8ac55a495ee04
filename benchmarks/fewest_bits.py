"""`python -m benchmarks.fewest_bits [NAME ...]`: what `sl.shrink` finds for five algorithms on real data.

Each is written in doubles. Beside the bits found stand those of float32, and those of the best single width for all
fields, which is found by trying every kind, rounding and width in turn. The data come with scikit-learn and River.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from os import times

import numpy as np

import streamlb as sl

LEVEL, TRIALS = 0.9, 560


def double(shape=()):
    return sl.Float(shape, 11, 52)


class Adam(sl.MemoryBoundedAlgorithm):
    """Logistic regression by Adam (Kingma and Ba, 2015). A sample ends with its label."""

    def layout(self, shape, n):
        return dict.fromkeys("wmv", double(shape[0] - 1))

    def update(self, state, x, step):
        gradient = (1 / (1 + np.exp(-(state.w @ x[:-1]))) - x[-1]) * x[:-1]
        state.m = 0.9 * state.m + 0.1 * gradient
        state.v = 0.99 * state.v + 0.01 * gradient**2
        state.w -= 0.02 * state.m / (np.sqrt(state.v) + 1e-3)

    def estimate(self, state, step):
        return state.w


class Kalman(sl.MemoryBoundedAlgorithm):
    """A Kalman filter whose hidden state is the weights of a regression with unit noise."""

    def layout(self, shape, n):
        d = shape[0] - 1
        return {"w": double(d), "P": double((d, d))}

    def start_pass(self, state, step):
        state.P = 0.05 * np.eye(state.w.size)

    def update(self, state, x, step):
        spread = state.P @ x[:-1]
        gain = spread / (1 + x[:-1] @ spread)
        state.w += gain * (x[-1] - state.w @ x[:-1])
        state.P -= np.outer(gain, spread)

    def estimate(self, state, step):
        return state.w


class Quantile(sl.MemoryBoundedAlgorithm):
    """Robbins and Monro's tracker of the 0.9 quantile, with steps scaled by the mean absolute deviation."""

    def layout(self, shape, n):
        return {"q": double(), "scale": double()}

    def update(self, state, x, step):
        state.scale += (abs(x - state.q) - state.scale) / (step.i + 1)
        state.q += 4 * state.scale / (step.i + 2) * (0.9 - (x <= state.q))

    def estimate(self, state, step):
        return state.q


class Welford(sl.MemoryBoundedAlgorithm):
    """Each column's standard deviation, by Welford's recurrence."""

    def layout(self, shape, n):
        return {"mean": double(shape), "squares": double(shape)}

    def update(self, state, x, step):
        change = x - state.mean
        state.mean += change / (step.i + 1)
        state.squares += change * (x - state.mean)

    def estimate(self, state, step):
        return np.sqrt(np.abs(state.squares) / step.N)


class KMeans(sl.MemoryBoundedAlgorithm):
    """MacQueen's k-means with ten centres, which begin at the first samples."""

    def layout(self, shape, n):
        return {"centres": double((10, *shape)), "counts": double(10)}

    def update(self, state, x, step):
        nearest, least = step.i, np.inf
        for k in range(10 if step.i >= 10 else 0):
            distance = np.sum((x - state.centres[k]) ** 2)
            if distance < least:
                nearest, least = k, distance
        state.counts[nearest] += 1
        state.centres[nearest] += (x - state.centres[nearest]) / state.counts[nearest]

    def estimate(self, state, step):
        return state.centres


def standard(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def from_river(name):
    from river import datasets

    pairs = list(getattr(datasets, name)())
    return np.array([list(x.values()) for x, _ in pairs]), np.array([y for _, y in pairs])


def classifying(X, y, tolerance):
    X = np.column_stack([standard(X), np.ones(len(X))])
    rows = np.column_stack([X, y])
    return sl.Dataset(rows=rows, loss=lambda w: np.mean((X @ w > 0) != y), tolerance=tolerance, shuffle=True)


def cancer():
    from sklearn.datasets import load_breast_cancer

    return classifying(*load_breast_cancer(return_X_y=True), tolerance=0.04)


def shuttle():
    return classifying(*from_river("Shuttle"), tolerance=0.01)


def diabetes():
    from sklearn.datasets import load_diabetes

    X, y = map(standard, load_diabetes(return_X_y=True))
    return sl.Dataset(rows=np.column_stack([X, y]), loss=lambda w: np.mean((X @ w - y) ** 2), tolerance=0.5)


def river_flow():
    flow = from_river("WaterFlow")[1]
    return sl.Dataset(rows=flow, loss=lambda q: abs(np.mean(flow <= q) - 0.9), tolerance=0.05, shuffle=True)


def wine():
    from sklearn.datasets import load_wine

    X = load_wine().data
    return sl.Dataset(rows=X, loss=lambda deviations: np.abs(deviations / X.std(axis=0) - 1).max(), tolerance=0.05)


def digits():
    from sklearn.datasets import load_digits

    X = load_digits().data[:600]

    def loss(centres):
        return np.mean(np.min((centres**2).sum(axis=1) - 2 * X @ centres.T, axis=1) + (X**2).sum(axis=1))

    return sl.Dataset(rows=X, loss=loss, tolerance=800)


SUBJECTS = {
    "adam": (Adam, cancer),
    "kalman": (Kalman, diabetes),
    "quantile": (Quantile, river_flow),
    "welford": (Welford, wine),
    "kmeans": (KMeans, digits),
    "long": (Adam, shuttle),
}


def of_width(width, peaks) -> Iterator[dict]:
    """Every kind and rounding with so many bits in each entry. Limits are set from each field's own greatest value."""
    for rounding in "nearest", "stochastic":
        for room in 1.1, 1.5, 2:
            yield {name: sl.Fixed((), width, room * peak, rounding=rounding) for name, peak in peaks.items()}
        yield dict.fromkeys(peaks, sl.BlockFloat((), width, rounding=rounding))
        for exponent in range(2, min(width - 1, 9)):
            yield dict.fromkeys(peaks, sl.Float((), exponent, width - 1 - exponent, rounding=rounding))


def best_single_width(data, algorithm):
    """The least s at which some single width is shown to pass the level."""
    n, peaks = data.shape[0], {}

    def look(state):
        peaks.update({name: max(peaks.get(name, 0), np.abs(value).max()) for name, value in vars(state).items()})

    for seed in range(5):
        algorithm.run(sl.shuffled(data.rows, seed), observe=look, every=1)
    options = [sl.with_formats(algorithm, formats) for width in range(2, 33) for formats in of_width(width, peaks)]
    for option in sorted(options, key=lambda option: sl.Layout(option.layout(data.shape[1:], n)).s):
        alone = sl.least(data, lambda only, option=option: option, "only", n=n, values=[0], level=LEVEL, trials=TRIALS)
        if alone.value is not None:
            return int(alone.table["s"][0])
    return None


def cpu_seconds():
    """Of this process, and of those children that have ended."""
    return sum(times()[:4])


def main():
    print(
        "| Algorithm | Rows | float32 | One width | shrink | Rate | Another seed | CPU s | Wall s |\n"
        + "|---" * 9
        + "|"
    )
    for name in sys.argv[1:] or SUBJECTS:
        algorithm, data = (make() for make in SUBJECTS[name])
        began, n = (cpu_seconds(), time.monotonic()), data.shape[0]
        found = sl.shrink(data, algorithm, level=LEVEL, trials=TRIALS)
        cpu, wall = cpu_seconds() - began[0], time.monotonic() - began[1]
        print(found, file=sys.stderr)
        again = successes(data, found.algorithm)
        single = "" if name == "long" else f"{best_single_width(data, algorithm):,}"
        cells = f"{n:,}", f"{32 * found.table['entries'].sum():,}", single, f"{found.s:,}", f"{found.rate:.3f}"
        print(f"| {name} | {' | '.join(cells)} | {again:.3f} | {cpu:.0f} | {wall:.0f} |", flush=True)


def successes(data, algorithm, trials=2000):
    """The share of plain runs that succeed, on shuffles and coins that no experiment has used."""

    def succeeds(seed):
        try:
            return data.success(algorithm.run(sl.shuffled(data.rows, seed), seed=seed).estimate)
        except sl.StateOverflowError:
            return False

    with warnings.catch_warnings(action="ignore"):
        return np.mean([succeeds(seed) for seed in range(trials)])


if __name__ == "__main__":
    main()
