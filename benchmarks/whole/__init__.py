"""Whole experiments, each written three ways: with streamlb as a user would, by hand in numba, and in JAX."""

from . import heavy_hitter, logistic, oja, regression

EXPERIMENTS = {
    "tiny": oja.experiment("Oja, 50 samples of 4", d=4, n=50, passes=1, snr=2.0, trials=20_000),
    "one-pass": oja.experiment("Oja, 2,000 samples of 32", d=32, n=2000, passes=1, snr=0.6, trials=5000),
    "eight-passes": oja.experiment("Oja, 8 passes over 6,000 of 128", d=128, n=6000, passes=8, snr=0.4, trials=400),
    "long": regression.experiment("Least squares, 400,000 samples of 9", d=8, n=400_000, trials=100),
    "integers": heavy_hitter.experiment("Count-Min, 20,000 integer keys", n=20_000, trials=4000),
    "dataset": logistic.experiment("Logistic regression, 3 passes over the digits", passes=3, trials=2000),
}
