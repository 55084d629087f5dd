"""How often intervals hold the true change, and how often a scanner holds, on simulated cohorts."""

import numpy as np

from scanvar_runner.stats.comparisons import scanner_pairs
from scanvar_runner.stats.intervals import change
from scanvar_runner.stats.rules import Rules
from scanvar_runner.stats.verdicts import judge

COHORTS = 2000
SIZES = (8, 14, 30, 60, 120)
RULES = Rules("patient", 0.02, 8, 0.5, None)
rng = np.random.default_rng(0)


def blocks(sums, sizes):
    return {str(n): pair for n, pair in enumerate(zip(sums, sizes, strict=True))}


def slides(per_patient):
    """Patients have one slide or two, with a little noise of their own."""
    sizes = rng.integers(1, 3, len(per_patient))
    return blocks(per_patient * sizes + rng.normal(0, 0.01 * np.sqrt(sizes)), sizes)


def paired(draw):
    def interval(n):
        after = slides(draw(n))
        return change({b: (0, size) for b, (_, size) in after.items()}, after, is_paired=True)

    return interval


def unpaired(before, after):
    return lambda n: change(slides(before(n)), slides(after(n)), is_paired=False)


def found(lost, is_paired):
    def interval(n):
        objects = rng.integers(1, 6, n)
        others = objects if is_paired else rng.integers(1, 6, n)
        # A patient's objects are lost together more often than by chance.
        kept = rng.binomial(objects, 1 - rng.beta(4 * lost, 4 * (1 - lost), n))
        sides = blocks(others, others), blocks(kept, objects)
        return change(*sides, is_paired=is_paired, are_counts=True)

    return interval


def false(more, is_paired):
    def interval(n):
        sides = (blocks(rng.poisson(rng.exponential(r, n)), np.ones(n)) for r in (0.2, 0.2 + more))
        return change(*sides, is_paired=is_paired, are_counts=True)

    return interval


def own_model(n):
    """Both models find the same slides hard."""
    hardness = rng.beta(8, 2, n)
    return hardness * rng.beta(8, 2, n) - hardness * rng.beta(18, 2, n)


# Each gives an interval for so many patients a scanner, and has its true mean.
INTERVALS = {
    "Same slides: normal": (paired(lambda n: rng.normal(0, 0.05, n)), 0),
    "Same slides: losses with an exponential tail": (
        paired(lambda n: -rng.exponential(0.05, n)),
        -0.05,
    ),
    "Same slides: log-normal losses": (
        paired(lambda n: -0.02 * rng.lognormal(0, 1, n)),
        -0.02 * np.exp(0.5),
    ),
    "Same slides: one patient in ten loses 0.4": (
        paired(lambda n: -0.4 * (rng.random(n) < 0.1)),
        -0.04,
    ),
    "Own model: skewed scores": (paired(own_model), -0.08),
    "Other slides: normal, of unequal spread": (
        unpaired(lambda n: rng.normal(0.8, 0.03, n), lambda n: rng.normal(0.7, 0.1, n)),
        -0.1,
    ),
    "Other slides: skewed scores": (
        unpaired(lambda n: rng.beta(9, 1, n), lambda n: rng.beta(4, 1, n)),
        -0.1,
    ),
    "Objects found, paired: 1% lost": (found(0.01, True), -0.01),
    "Objects found, paired: 15% lost": (found(0.15, True), -0.15),
    "Objects found, other slides: 15% lost": (found(0.15, False), -0.15),
    "False objects, paired: 0.5 more": (false(0.5, True), 0.5),
    "False objects, other slides: 0.5 more": (false(0.5, False), 0.5),
}


def holds(n, failing):
    """Slides have five objects, and both scanners now and then miss one or add one."""
    rows = []
    for target in "AB":
        for slide in range(n):
            works = target == "A" or rng.random() >= failing
            place = {"source": "A", "series": "", "home": "A", "target": target}
            counts = {"true_nodes": 5, "found_nodes": works * rng.binomial(5, 0.97)}
            counts |= {"false_objects": rng.poisson(0.2), "true_mm2": 10}
            mcc = works * rng.normal(0.9, 0.02)
            rows.append(place | counts | {"slide": slide, "patient": slide, "mcc": mcc})
    return judge(next(scanner_pairs(rows, 8, False)), RULES).verdict == "holds"


def show(heading, cells):
    print(f"| {heading} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    show("Patients a scanner", map(str, SIZES))
    print("|---" * (len(SIZES) + 1) + "|")
    for name, (draw, truth) in INTERVALS.items():
        ends = (np.transpose([draw(n).interval for _ in range(COHORTS)]) for n in SIZES)
        show(name, (f"{np.mean((low <= truth) & (truth <= high)):.1%}" for low, high in ends))
    for name, failing in ("Harmless: holds", 0), ("5% of slides fail: holds", 0.05):
        show(
            name, (f"{np.mean([holds(n, failing) for _ in range(5 * COHORTS)]):.1%}" for n in SIZES)
        )
