"""What the numbers say, in plain words, and no more than they say."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scanvar_runner.rows import Row, grouped
from scanvar_runner.segmentation.experiment import is_plain
from scanvar_runner.segmentation.results.wording import (
    more_patients,
    remedies_told,
    scanners,
)
from scanvar_runner.stats.comparisons import MEANINGS
from scanvar_runner.stats.rules import MARKS, NEEDS, PATIENTS_TO_HOLD
from scanvar_runner.views import wording
from scanvar_runner.views.blocks import Block, Paragraph, Sheet
from scanvar_runner.views.chapter import Chapter
from scanvar_runner.views.notices import notices
from scanvar_runner.views.report import probes
from scanvar_runner.views.results import Results
from scanvar_runner.views.wording import counted, listed, number

_MOST_TOLD = 4  # experiments that get sentences; the table has them all
_VERBS = {
    "degrades": "degrades",
    "inconclusive": "is inconclusive",
    "no loss seen": "shows no loss",
    "holds": "holds",
}


def leagues(chapter: Chapter) -> list[list[Row]]:
    """Rows of the ranking, best first."""
    return list(grouped(chapter.rows("ranking"), "league").values())


def findings(chapter: Chapter) -> Iterator[Block]:
    if not chapter.results:
        yield Paragraph("No experiment has run on this cohort, so there is no verdict.")
        return
    told = chapter.results
    if len(told) > _MOST_TOLD:
        told = [r for r in told if is_plain(r.record.settings) and r.entries][:_MOST_TOLD]
    for result in told:
        yield Paragraph(" ".join(_account(result)), chapter.label(result))
    stories = list(remedies_told(chapter.rows("ranking"), chapter.rows("remedies")))
    for row, _, text in stories if len(stories) < _MOST_TOLD else ():
        yield Paragraph(text, f"Before and after {chapter.labels[row['experiment']]}:")
    yield from _reasons(chapter)
    for league in leagues(chapter):
        yield from _leaders(league, chapter)
    yield from _uncertainty(chapter)
    if any(result.entries for result in chapter.results):
        yield _verdict_sheet(chapter)
    grey = [r for r in chapter.rows("probes") if r["kind"] == "greyscale" and r["metric"] == "mcc"]
    for (baseline,), rows in grouped(grey, "baseline").items():
        overall = (row for row in rows if not row["target"] and row["side"] != "gap")
        parts = listed(
            f"{wording.change(row, 'change', '95% interval ')} {wording.where(row)}"
            for row in overall
        )
        yield Paragraph(f"MCC changes by {parts}.", f"{chapter.labels[baseline]} in grey:")
    yield from probes.findings(chapter)


def _away(result: Results) -> list[Row]:
    return [row for row in result.tables["summary"] if row["target"] != row["in_domain"]]


def _by_verdict(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups = {verdict: [row for row in rows if row.get("verdict") == verdict] for verdict in MARKS}
    return {verdict: group for verdict, group in groups.items() if group}


def _account(result: Results) -> Iterator[str]:
    away = _away(result)
    verdicts = _by_verdict(away)
    if not verdicts:
        yield "has no verdict." if result.entries else "has no results yet."
    else:
        homes = {row["in_domain"] for row in away}

        def where(rows: list[Row]) -> str:
            if len(homes) == 1:
                return f"on {listed(row['target'] for row in rows)}"
            return f"in {len(rows)} of {len(away)} scanner pairs"

        clauses = [f"{_VERBS[verdict]} {where(rows)}" for verdict, rows in verdicts.items()]
        if undecided := [row for row in away if "verdict" not in row]:
            clauses.append(f"has no verdict {where(undecided)}")
        against = f", compared with {away[0]['in_domain']}" if len(homes) == 1 else ""
        yield f"{'; '.join(clauses)}{against}."
    if "degrades" in verdicts:
        worst = min(verdicts["degrades"], key=lambda row: row.get("mcc_change", 0))
        text = f"Where it degrades most, from {worst['in_domain']} to {worst['target']}, "
        if "mcc_change" in worst:
            text += f"MCC changes by {wording.change(worst, 'mcc_change', '95% interval ')}, and "
        yield f"{text}it is {worst['verdict_reason']}."
    if weak := next((row for row in away if row.get("is_weak")), None):
        yield f"Its {weak['verdict_reason']}."
    if unsure := [row for row in verdicts.get("inconclusive", ()) if "more_patients" in row]:
        more = more_patients(unsure)
        yield f"If the mean change stayed, deciding what is inconclusive would take {more}."
    doubts = (row for row in verdicts.get("inconclusive", ()) if not row.get("is_weak"))
    if reasons := list(dict.fromkeys(row["verdict_reason"] for row in doubts)):
        more = "; and more" * (len(reasons) > 3)
        yield f"Why it is inconclusive: {'; '.join(reasons[:3])}{more}."
    if few := verdicts.get("no loss seen"):
        yield (
            "Where no loss is seen, outright failure on up to "
            f"{max(row['failure_rate_high'] for row in few):.0%} of patients is not ruled out; "
            f"that takes {more_patients(few)}."
        )
    for kind in dict.fromkeys(row.get("comparison") for row in away):
        if kind in ("own model", "other slides"):
            yield f"The comparison is '{kind}': {MEANINGS[kind]}."
    if pairs := result.tables["consistency_summary"]:
        yield (
            f"Between its own predictions on two scanners, {_agreement(pairs)}. That is agreement, "
            "not accuracy."
        )


def _agreement(pairs: Sequence[Row]) -> str:
    dice = [row["dice_mean"] for row in pairs if row["n"]]
    text = f"mean Dice is {wording.span(dice)}" if dice else "nothing could be compared"
    left_out = {"failed_registrations": "not registered", "both_empty": "empty on both"}
    for column, cause in left_out.items():
        if count := sum(row[column] for row in pairs):
            text += f"; {counted(count, 'comparison')} left out, {cause}"
    return text


def _leaders(league: list[Row], chapter: Chapter) -> Iterator[Paragraph]:
    ranked = [row for row in league if "mcc_cross_scanner" in row]
    if len({row["repeat_of"] for row in ranked}) < 2:
        return
    among = f"in ranking {league[0]['league']}" if len(leagues(chapter)) > 1 else ""
    cheaper: list[Row] = []
    for needs in NEEDS:
        rivals = [row for row in ranked if row["needs"] == needs]
        if not rivals:
            continue
        best = rivals[0]
        is_tied = [_score(row) for row in rivals].count(_score(best)) > 1
        place = f"{'ties for' if is_tied else 'ranks'} highest of {len(rivals)}"
        place = place if len(rivals) > 1 else "is the only one"
        text = " ".join(filter(None, [chapter.labels[best["experiment"]], place, among]))
        mean = "mean MCC on all scanners" if best.get("counts_reference") else "cross-scanner MCC"
        text += (
            f", with a {mean} of {number(_score(best))} "
            f"({number(best['mcc_worst_pair'])} in its worst pair).{_gain(best, chapter)}"
        )
        floor = chapter.by_name[best["experiment"]].record.statistics["lowest_in_domain_mcc"]
        if best.get("mcc_in_domain", floor) < floor:
            text += f" Even in-domain its MCC is only {number(best['mcc_in_domain'])}."
        elif (best.get("in_domain_change_high") or 0) < 0:
            text += f" In-domain it is worse, by {number(-best['in_domain_change'])}."
        if cheaper and _score(first := max(cheaper, key=_score)) >= _score(best):
            text += f" {chapter.labels[first['experiment']]} needs less, and its mean is no lower."
        cheaper.append(best)
        yield Paragraph(text, f"Needing {needs} from the new scanner:")


def _score(row: Row) -> float:
    return row["mcc_cross_scanner"]


def _gain(row: Row, chapter: Chapter) -> str:
    if is_plain(chapter.by_name[row["experiment"]].record.settings):
        return " It uses no mitigation."
    if "gain" not in row:
        return " It has no plain baseline to be compared with."
    text = f" Against {chapter.labels[row['baseline']]} the change is "
    text += wording.change(row, "gain", "95% interval ")
    if row.get("p_holm") is None:
        return f"{text}, which could not be tested."
    outcome = "" if row["p_holm"] < wording.SIGNIFICANT else ", so no difference is shown"
    return f"{text}; Holm p{wording.p_value(row['p_holm'], '=')}{outcome}."


def _verdict_sheet(chapter: Chapter) -> Sheet:
    results = [result for result in chapter.results if result.entries]
    targets = scanners(results)
    figures = [result.tables["headlines"][0] for result in results]
    means = {"mcc_in_domain": "MCC in-domain", "mcc_cross_scanner": "MCC elsewhere"}
    means = {key: word for key, word in means.items() if any(key in own for own in figures)}
    rows = [
        [
            chapter.label(result),
            *(number(own.get(key)) for key in means),
            *("\n".join(_cell(result, target)) or "not scored" for target in targets),
        ]
        for result, own in zip(results, figures, strict=True)
    ]
    margins = " or ".join(dict.fromkeys(f"{r.record.statistics['margin']:g}" for r in results))
    key = (
        f"Degrades: MCC is clearly lower than in-domain by more than the margin ({margins}), or "
        "clearly fewer objects are found or more are false. No loss seen: all three are within "
        f"their margins. Holds: the same, with at least {PATIENTS_TO_HOLD} patients, so that "
        "outright failure is rare too. Inconclusive: the data allow either. With no single source, "
        "in-domain is the reference scanner."
    )
    return Sheet(
        f"{chapter.files}/verdicts",
        "Does each method hold on each scanner?",
        ["Experiment", *means.values(), *(f"On {target}" for target in targets)],
        rows,
        key if chapter.having("scores") else "Agreement between predictions is not accuracy.",
        notices(results),
    )


def _cell(result: Results, target: str) -> Iterator[str]:
    scored = [row for row in result.tables["summary"] if row["target"] == target]
    away = [row for row in scored if row["target"] != row["in_domain"]]
    has_sources = len({row["source"] for row in result.tables["summary"]}) > 1
    groups = {f"{MARKS[verdict]} {verdict}": rows for verdict, rows in _by_verdict(away).items()}
    groups["no verdict"] = [row for row in away if "verdict" not in row]
    for text, rows in groups.items():
        if rows:
            names = ", ".join(row["source"] for row in rows)
            sources = names if len(rows) <= 3 else f"{len(rows)} of {len(away)} sources"
            text += f" from {sources}" if has_sources else ""
            unsure = [row for row in rows if "more_patients" in row]
            yield text + (f" ({more_patients(unsure)})" if unsure else "")
    compared = result.tables["consistency_summary"]
    pairs = [row for row in compared if row["target"] == target]
    if pairs and not away:
        yield f"agreement only: {_agreement(pairs)}"
    elif not away and (homes := scored or [row for row in compared if row["home"] == target]):
        yield "source" if homes[0]["source"] == target else "reference"
    if any(row["transferred_slides"] for row in scored):
        yield "transferred outlines"


def _reasons(chapter: Chapter) -> Iterator[Paragraph]:
    concerned = defaultdict(list)
    for result in chapter.results:
        away = _away(result)
        reasons = [row["note"].removeprefix("no verdict: ") for row in away if "note" in row]
        scored = {row["target"] for row in result.tables["summary"]}
        compared = (row["target"] for row in result.tables["consistency_summary"])
        if bare := [target for target in compared if target not in scored]:
            reasons.append(f"there are no outlines to score against on {listed(bare)}")
        elif not away:
            reasons.append("only one scanner is scored" if scored else "nothing is scored yet")
        for reason in dict.fromkeys(reasons):
            concerned[reason].append(chapter.label(result))
    for reason, labels in concerned.items():
        is_general = len(labels) == len(chapter.results) > 1
        which = "all experiments" if is_general else listed(labels, 3)
        yield Paragraph(f"{reason}.", f"Why verdicts are missing for {which}:")


def _uncertainty(chapter: Chapter) -> Iterator[Paragraph]:
    compared = [result for result in chapter.results if _away(result)]
    if not compared:
        return
    text = "Intervals cover the choice of patients, not training noise."
    if any(len(set(r.record.patients.values())) == len(r.record.patients) for r in compared):
        text += " Every slide counts as a patient of its own."
    if by_slide := [r for r in compared if r.record.statistics["blocks"] == "slide"]:
        text += (
            f" For {listed(map(chapter.label, by_slide), 3)}, the verdicts' intervals resample "
            "slides instead, and are too narrow if a patient's slides are alike."
        )
    ranked = (row for row in chapter.rows("ranking") if row.get("seeds", 1) > 1)
    if repeats := [rows[0] for rows in grouped(ranked, "repeat_of").values()]:
        spreads = wording.span(row["mcc_cross_scanner_sd_over_seeds"] for row in repeats)
        seeds = wording.span((row["seeds"] for row in repeats), 0)
        text += (
            f" Over {seeds} seeds, the SD of cross-scanner MCC is {spreads} "
            f"({counted(len(repeats), 'repeated experiment')}; see the ranking)."
        )
    elif any(result.record.trainings for result in compared):
        text += " No experiment was repeated alike with another seed, so that noise is unmeasured."
    text += " Verdicts are not corrected for their number"
    if any(len(league) > 1 for league in leagues(chapter)):
        text += ", and ranks come from the test slides, which flatters the first"
    yield Paragraph(f"{text}.", "How sure:")
