"""Observer agreement and scanner profiles as tables, each with its summary."""

from collections.abc import Callable
from statistics import fmean

from scanvar_runner.rows import Row, grouped, mean_and_sd
from scanvar_runner.segmentation.metrics import DICE, HAUSDORFF, MCC, NAMES
from scanvar_runner.stats.scores import Metric
from scanvar_runner.views.table import Table, as_is, each, spreads
from scanvar_runner.views.wording import number

_COLOURS = [f"{name}_{channel}" for name in ("h", "e", "glass") for channel in "rgb"]
_SPREAD, _CONTEXT = "{0}_mean {0}_sd", "cohort data status"


def _agreement(rows: list[Row]) -> list[Row]:
    """A scan counts once, however many pairs of readings it has."""
    summary = []
    for (kind, scanner), pairs in sorted(grouped(rows, "kind", "scanner").items()):
        scans = [
            {metric: fmean(row[metric] for row in readings) for metric in NAMES}
            for readings in grouped(filter(_shows_something, pairs), "slide").values()
        ]
        about = {"kind": kind, "scanner": scanner, "n": len(scans)}
        summary.append(about | mean_and_sd(scans, NAMES))
    return summary


def _shows_something(pair: Row) -> bool:
    """Two readings that are both empty, or both full, have no MCC."""
    return bool(pair["true_nodes"] or pair["pred_nodes"]) and not (
        pair.get("one_class") and pair["dice"] == 1
    )


def _stains(rows: list[Row]) -> list[Row]:
    return [
        {"scanner": scanner} | _measured(scans, _COLOURS)
        for (scanner,), scans in grouped(rows, "scanner").items()
    ]


def _similarity(rows: list[Row]) -> list[Row]:
    return [
        {"scanner_a": a, "scanner_b": b} | _measured(slides, ["ms_ssim"])
        for (a, b), slides in grouped(rows, "scanner_a", "scanner_b").items()
    ]


def _measured(rows: list[Row], columns: list[str]) -> Row:
    measured = [row for row in rows if columns[0] in row]
    return {"n": len(measured), "failed": len(rows) - len(measured)} | mean_and_sd(
        measured, columns
    )


def _vector(name: str, digits: int) -> Callable[[Row], str]:
    return lambda row: ", ".join(number(row[f"{name}_{c}_mean"], digits) for c in "rgb" if row["n"])


DESCRIPTIVES = (
    Table(
        "agreement",
        f"slide scanner patient kind annotator_a annotator_b {' '.join(NAMES)} missed {_CONTEXT}",
    ),
    Table(
        "agreement_summary",
        f"kind scanner n {each(_SPREAD, NAMES)} {_CONTEXT}",
        "Agreement between readings of one scan",
        {**as_is(kind="Readings", scanner="Scanner", n="Scans"), **spreads([MCC, DICE, HAUSDORFF])},
        "Mean ± SD over scans, each of which counts once.",
        condenses=("agreement", _agreement),
    ),
    Table("stains", f"slide scanner {' '.join(_COLOURS)} note {_CONTEXT}"),
    Table(
        "stains_summary",
        f"scanner n failed {each(_SPREAD, _COLOURS)} {_CONTEXT}",
        "Mean stain vectors and glass colour (R, G, B)",
        {
            **as_is(scanner="Scanner", n="Scans", failed="Too blank"),
            **{
                "Haematoxylin": _vector("h", 3),
                "Eosin": _vector("e", 3),
                "Glass": _vector("glass", 0),
            },
        },
        "Means over scans of Macenko's unit vectors of optical density, and of the glass's colour.",
        condenses=("stains", _stains),
    ),
    Table(
        "similarity",
        f"slide scanner_a scanner_b ms_ssim scales registration_quality note {_CONTEXT}",
    ),
    Table(
        "similarity_summary",
        f"scanner_a scanner_b n failed ms_ssim_mean ms_ssim_sd {_CONTEXT}",
        "Multi-scale SSIM between scanners",
        {
            **as_is(scanner_a="Scanner", scanner_b="Against", n="Slides", failed="Not registered"),
            **spreads([Metric("ms_ssim", "MS-SSIM")]),
        },
        "Of one slide's tissue on two scanners, after registration. Mean ± SD over slides.",
        condenses=("similarity", _similarity),
    ),
)
