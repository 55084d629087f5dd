"""The summary-level tables, rounded and headed for reading."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import MARKS
from scanvar_runner.publish import wording
from scanvar_runner.publish.report.blocks import Notice, Sheet
from scanvar_runner.publish.tables import Table
from scanvar_runner.publish.wording import change, mean_and_sd, number, p_value

Columns = Mapping[str, Callable[[Row], Any]]  # by heading


def _as_is(**headings: str) -> Columns:
    return {heading: _field(name) for name, heading in headings.items()}


def _field(name: str, form: Callable[[Any], Any] = lambda value: value) -> Callable[[Row], Any]:
    return lambda row: form(row.get(name))


def _verdict(row: Row) -> str:
    if "more_patients" in row:
        return f"{row['verdict']} ({wording.more_patients([row])})"
    return row.get("verdict") or row.get("note", "")


def _marked(verdict: str | None) -> str | None:
    return f"{MARKS[verdict]} {verdict}" if verdict else None


def _vector(name: str, digits: int) -> Callable[[Row], str]:
    return lambda row: ", ".join(
        number(row[f"{name}_{channel}_mean"], digits) for channel in "rgb" if row["n"]
    )


def _estimate(name: str) -> Callable[[Row], str]:
    return lambda row: change(row, name, sign="")


def _changes(before: str, after: str) -> Columns:
    return {
        "Metric": _field("metric", lambda metric: _METRICS[metric]),
        before: _field("before", number),
        after: _field("after", number),
        "Change (95% interval)": lambda row: change(row, "change"),
        "SD over seeds": _field("change_sd", number),
        "n": _field("n"),
    }


def _seeds(row: Row) -> str:
    spread = number(row.get("mcc_cross_scanner_sd_over_seeds"))
    return spread and f"{spread} ({row['seeds']} seeds)"


_METRICS = {"mcc": "MCC", "dice": "Dice", "hd_um": "Hausdorff", "hd95_um": "HD95"} | {
    "consistency_dice": "Agreement (Dice)",
    "ap": "AP",
    "ap_matched": "AP at matched class shares",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "recall": "Recall",
    "ap_lost_to_probe": "AP lost to the probe",
}
_PLACE = _as_is(label="Experiment", source="Source", partner="Partner")
_SCORES: Columns = {
    "MCC": lambda row: mean_and_sd(row, "mcc"),
    "Dice": lambda row: mean_and_sd(row, "dice"),
    "Hausdorff (µm)": lambda row: mean_and_sd(row, "hd_um", 0),
}
_SAID_ELSEWHERE = ("method", "regime", "normalisation", "probe", "budget", "data", "cohort")
_PAIR = _as_is(scanner_a="Scanner", scanner_b="Against")
_BLOCKS = "n counts the patients who take part, or the slides if statistics.blocks=slide."

# For each kind, its columns and the key that goes beneath it.
_KINDS: dict[str, tuple[Columns, str]] = {
    "summary": (
        {
            **_PLACE,
            **_as_is(target="Target", n="Slides", patients="Patients"),
            **_SCORES,
            "Missed": lambda row: row["missed_slides"] or None,
            "Transferred": lambda row: row["transferred_slides"] or None,
            "Not normalised": lambda row: row["unnormalised_slides"] or None,
            "Node-free": lambda row: row["node_free_slides"] or None,
            "False area there (mm²)": _field("false_mm2_mean", number),
            "Comparison": _field("comparison"),
            "MCC change (95% interval)": lambda row: change(row, "mcc_change"),
            "Verdict": _verdict,
            "Why": _field("verdict_reason"),
            "Test": _field("test"),
            "p": _field("p", p_value),
        },
        "Mean ± SD over slides, less the node-free ones. The change is from in-domain. A missed "
        "slide has an empty prediction, and its diagonal as its distance.",
    ),
    "remedies": (
        {
            **_as_is(source="From", target="On", n="Slides"),
            "MCC before": _field("mcc_before", number),
            "MCC after": _field("mcc_after", number),
            "Gain (95% interval)": lambda row: change(row, "gain"),
            "Verdict before": _field("verdict_before", _marked),
            "Verdict after": _field("verdict_after", _marked),
        },
        "The same scans with and without the remedy. Intervals resample patients.",
    ),
    "tests": (
        {
            **_PLACE,
            "Metric": _field("metric", _METRICS.get),
            **_as_is(test="Test", n="n"),
            "Statistic": _field("statistic", lambda value: number(value, 2)),
            "p": _field("p", p_value),
            "Slides left out": lambda row: row["slides_left_out"] or None,
            "Note": _field("note"),
        },
        f"Whether the targets of one source differ. {_BLOCKS}",
    ),
    "posthoc": (
        {
            **_PLACE,
            "Metric": _field("metric", _METRICS.get),
            **_PAIR,
            **_as_is(test="Test", n="n"),
            "p": _field("p", p_value),
        },
        f"Pairs of targets of one source. {_BLOCKS}",
    ),
    "ranking": (
        {
            **_as_is(rank="Rank", label="Experiment", needs="Needs"),
            "Cross-scanner MCC": _field("mcc_cross_scanner", number),
            "Worst pair": _field("mcc_worst_pair", number),
            "In-domain MCC": _field("mcc_in_domain", number),
            "False area on node-free slides (mm²)": _field("false_mm2_cross_scanner", number),
            "Agreement (Dice)": _field("consistency_dice", number),
            "Baseline": _field("baseline_label"),
            "Gain over baseline": lambda row: change(row, "gain"),
            "Holm p": _field("p_holm", p_value),
            "Change from baseline's in-domain": lambda row: change(row, "from_baseline_in_domain"),
            "SD over seeds": _seeds,
        },
        "Ranks order the means, and neighbours are not tested against each other. Needs is what it "
        "takes from a new scanner. Gain and change are of cross-scanner MCC, paired, with 95% "
        "intervals over patients; p is Wilcoxon's for the gain. For an experiment with no single "
        "source, its score on a scanner stands for every ranked pair that ends there.",
    ),
    "consistency_summary": (
        {
            **_PLACE,
            **_as_is(home="Scanner", target="Against", n="Slides compared"),
            "Dice": lambda row: mean_and_sd(row, "dice"),
            "Area ratio": _field("area_ratio", number),
            **_as_is(same_node_count="Same node count", both_empty="Empty on both"),
            "Failed registrations": _field("failed_registrations"),
        },
        "Agreement between one method's predictions on two scanners, not accuracy: it can be "
        "wrong on both. Mean ± SD over slides; empty and unregistered ones are left out. The area "
        "ratio is the second scanner's over the first's.",
    ),
    "probes": (
        {**_as_is(label="Experiment", probe="Probe", where="Where"), **_changes("Without", "With")},
        "Paired changes. n counts the patients or cases that the interval resamples. A gap is the "
        "score away less that at home.",
    ),
    "contrasts": (
        {
            **_as_is(label="Experiment", baseline_label="Against", where="Where"),
            **_changes("Theirs", "Its own"),
        },
        "On the n cases that both scored. The interval covers the choice of cases and not the luck "
        "of training, so read it beside the SD over seeds.",
    ),
    "readings": (
        _as_is(
            label="Experiment", in_domain="From", target="On", finding="Finding", evidence="Why"
        ),
        "Suggestions, not tests: intervals (95%) are not corrected for their number, and the best "
        "change of colour is picked after the fact.",
    ),
    "crop_summary": (
        {
            **_as_is(label="Experiment", where="Where", cases="Cases", crops="Crops"),
            "Chance AP": _field("prevalence", number),
            **{_METRICS[m]: _estimate(m) for m in ("ap", "balanced_accuracy", "f1", "recall")},
            "Gap at matched shares": lambda row: number(row.get("ap_matched_change"), sign="+"),
            "AP's SD": _field("ap_sd", number),
        },
        "Means and SD over seeds; 95% intervals over cases. AP, F1 and recall are of the positive "
        "class, whose share of the crops is the AP of guessing.",
    ),
    "colour_cost": (
        {
            "Arm": _field("label"),
            "AP at home": lambda row: number(row["home"].get("before")),
            "Lost in grey at home": lambda row: change(row["home"], "lost", sign=""),
            "Cases away": lambda row: row["away"].get("n"),
            "AP away": lambda row: number(row["away"].get("before")),
            "Lost in grey away": lambda row: change(row["away"], "lost", sign=""),
            "More lost at home by": lambda row: change(row["gap"], "change"),
            "Its SD over seeds": lambda row: number(row["gap"].get("change_sd")),
            "Gap in colour": lambda row: number(row["gap"].get("before"), sign="+"),
            "Gap in grey": lambda row: number(row["gap"].get("after"), sign="+"),
        },
        "Means over seeds, with paired 95% intervals over cases. A gap is the AP away less that at "
        "home; it also reflects how common the positive class is on each side. A pooled arm has "
        "learnt from most cases of the domain away, and is scored on the rest.",
    ),
    "agreement_summary": (
        {**_as_is(kind="Readings", scanner="Scanner", n="Scans"), **_SCORES},
        "Between two readings of one scan. Mean ± SD over scans, each of which counts once.",
    ),
    "stains_summary": (
        {
            **_as_is(scanner="Scanner", n="Scans", failed="Too blank to fit"),
            "Haematoxylin (R, G, B)": _vector("h", 3),
            "Eosin (R, G, B)": _vector("e", 3),
            "Glass (R, G, B)": _vector("glass", 0),
        },
        "Means over scans of Macenko's unit vectors of optical density, and of the glass's colour.",
    ),
    "similarity_summary": (
        {
            **_PAIR,
            **_as_is(n="Slides", failed="Failed registrations"),
            "MS-SSIM": lambda row: mean_and_sd(row, "ms_ssim"),
        },
        "Of one slide's tissue on two scanners, after registration. Mean ± SD over slides.",
    ),
}


def sheet(kind: str, file: str, title: str, rows: Sequence[Row], notices: list[Notice]) -> Sheet:
    columns, key = _KINDS[kind]
    if choice := next((row["source_choice"] for row in rows if row.get("source_choice")), None):
        key += f" The source was {choice}."
    if kind == "summary":
        key = f"{key} {wording.comparisons(rows)}".strip()
    return Sheet(file, title, *_filled(columns, rows), key, notices)


def plain_sheet(table: Table, title: str, key: str, notices: list[Notice]) -> Sheet:
    """Under its own column names."""

    def rounded(value: Any) -> Any:
        return number(value) if isinstance(value, float) else value

    names = (name for name in table.columns if name not in _SAID_ELSEWHERE)
    columns = {name.replace("_", " ").capitalize(): _field(name, rounded) for name in names}
    return Sheet(table.name, title, *_filled(columns, list(table.rows)), key, notices)


def _filled(columns: Columns, rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Headings and cells, less the columns that are empty throughout."""
    cells = {
        heading: ["" if (value := read(row)) is None else str(value) for row in rows]
        for heading, read in columns.items()
    }
    used = {heading: column for heading, column in cells.items() if any(column)}
    return list(used), [list(row) for row in zip(*used.values(), strict=True)]
