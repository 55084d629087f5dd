"""How often the verdicts' interval holds the true change, on simulated cohorts."""

import numpy as np

from scanvar_runner.analysis.intervals import paired_change

COHORTS = 1000
SIZES = (8, 14, 30, 69)
rng = np.random.default_rng(0)
# Each patient's change in MCC, and its true mean.
SHAPES = {
    "Normal": (lambda n: rng.normal(0, 0.05, n), 0),
    "Losses with an exponential tail": (lambda n: -rng.exponential(0.05, n), -0.05),
    "Log-normal losses": (lambda n: -0.02 * rng.lognormal(0, 1, n), -0.02 * np.exp(0.5)),
    "One patient in ten loses 0.4": (lambda n: -0.4 * (rng.random(n) < 0.1), -0.04),
}


def interval(per_patient: np.ndarray) -> tuple[float, float]:
    """Patients have one slide or two, with a little noise of their own."""
    patients = np.repeat(np.arange(len(per_patient)), rng.integers(1, 3, len(per_patient)))
    after = dict(enumerate(per_patient[patients] + rng.normal(0, 0.01, len(patients))))
    return paired_change(dict.fromkeys(after, 0.0), after, dict(enumerate(patients))).interval


if __name__ == "__main__":
    print("| Change per patient |", " | ".join(f"{n} patients" for n in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, (draw, truth) in SHAPES.items():
        cells = []
        for n in SIZES:
            low, high = np.transpose([interval(draw(n)) for _ in range(COHORTS)])
            covered, too_hopeful = np.mean((low <= truth) & (truth <= high)), np.mean(low > truth)
            cells.append(f"{covered:.0%} ({too_hopeful:.0%})")
        print(f"| {name} |", " | ".join(cells), "|")
