"""An experiment's method in plain words, for a report or a paper."""

from typing import Any

from .fit import REPLICATES


def methods_of(result: Any) -> list[str]:
    """One paragraph for each step from trials to exponents."""
    method = result.method
    level, precision = f"{100 * method['confidence']:g}%", method["precision"]
    lines = [
        f"The result rests on {len(result.trials):,} trials, from seed {method['seed']}. Each has its own truth, "
        "samples and coins, and the problem's own rule decides whether it succeeded. Every pass of a trial reads the "
        "same samples.",
        f"Success rates carry {level} Clopper-Pearson intervals.",
    ]
    if result.matrix_free:
        lines.append(
            "Matrix-free streams were used: no tensor was formed, and each contraction that the algorithm asked for "
            "was drawn from its exact law given the earlier ones."
        )
    if result.kind == "rates":
        early = f", or until its interval's half-width was at most {precision:g}" if precision else ""
        return [*lines, f"Each cell was to run for {method['trials']:,} trials{early}."]
    lines += [
        "A threshold is the least N at which at least half the trials succeed. N was doubled, within "
        f"{method['min_n']:,} to {method['max_n']:,}, until most trials succeeded. Further trials were run on both "
        f"sides of the best guess until its {level} interval was within about ±{100 * precision:g}%, or for at most "
        f"{method['trials']:,} trials.",
        "The interval is Bayesian. It takes the success rate to be logistic in ln N near the threshold, and averages "
        "over the curve's steepness, floor and ceiling. A threshold that was not located is censored and never fitted.",
    ]
    if result.kind == "study":
        lines.append(
            f"Exponents are unweighted least-squares slopes against ln {result.axis}. Their {level} intervals come "
            f"from {REPLICATES:,} parametric bootstrap replicates, each of which redraws every threshold. They "
            "cover the noise of the trials, but not the bending that logarithms and lower-order terms cause at "
            "these sizes; the local slopes show that."
        )
    if result.kind == "frontier":
        lines.append(
            "The cheapest of several noisy products tends to be measured too low, so every cell whose interval "
            "overlaps its interval is marked as a contender."
        )
    return lines
