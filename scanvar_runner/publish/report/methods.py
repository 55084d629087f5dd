"""A methods paragraph, from the settings and the versions that were recorded."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from scanvar_runner.analysis.comparisons import MEANINGS
from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import PATIENTS_TO_HOLD, Rules
from scanvar_runner.learning.components import ADAM
from scanvar_runner.learning.losses import CROSS_ENTROPY
from scanvar_runner.publish.report.blocks import Paragraph
from scanvar_runner.publish.report.chapter import Chapter, scanners
from scanvar_runner.publish.results import Results
from scanvar_runner.publish.wording import counted, listed
from scanvar_runner.study.keys import plain
from scanvar_runner.study.store import software

Reader = Callable[[str], Row | None]  # a store's records by key

_KINDS = {
    "Threshold": "Otsu's threshold on the haematoxylin channel",
    "ActiveContour": "a morphological Chan-Vese contour",
    "GivenMasks": "masks that were predicted elsewhere",
    "ExternalModel": "a model that was trained elsewhere, on slides unknown to this tool",
    "PaperUNet": "a U-Net",
    "LibraryNetwork": "a network of segmentation-models-pytorch",
    "Supervised": "supervised training",
    "FineTuning": "fine-tuning on the target's annotations",
    "Adversarial": "domain-adversarial training against the other scanners' images",
    "AdaptiveNorm": "recomputing batch-norm statistics on the target's images",
    "Calibration": "a colour map fitted on slides that both had scanned",
    "Mixup": "training in stains mixed with a partner's",
    "VisionTransformer": "a vision transformer",
}
_LOSSES = {"cross_entropy": "binary cross-entropy", "dice": "the soft Dice loss of each image"}

_TESTS = {
    "friedman": "Friedman's test",
    "nemenyi": "Nemenyi's post-hoc test",
    "wilcoxon": "Wilcoxon's signed-rank test",
    "kruskal-wallis": "the Kruskal-Wallis test",
    "dunn": "Dunn's post-hoc test with Holm's correction",
    "mann-whitney": "the Mann-Whitney test",
}


def methods(chapter: Chapter, record: Reader) -> Iterator[Paragraph]:
    results = [result for result in chapter.results if result.has_rows]
    if chapter.notices:
        yield Paragraph(" ".join(map(str, chapter.notices)), "To be stated with any result.")
    for lead, topics in (_FOR_CROPS if chapter.classifies else _FOR_SLIDES).items():
        sentences = [text for topic in topics for text in _sentences(topic, results, chapter)]
        if sentences:
            yield Paragraph(" ".join(sentences), lead)
    if probes := [result.record.settings["probe"] for result in chapter.probed]:
        yield Paragraph(
            "With the same weights, test images were also changed, after any normalisation, by "
            f"{listed(map(_choice, probes))}. Greyscale is Rec. 601 luminance.",
            "Probes.",
        )
    yield Paragraph(" ".join(_provenance(results, record)), "Software.")


def _sentences(
    topic: Callable[[Results], str], results: list[Results], chapter: Chapter
) -> Iterator[str]:
    """Each names its experiments, unless it is true of them all."""
    users = defaultdict(list)
    for result in results:
        users[topic(result)].append(chapter.label(result))
    networks = [chapter.label(result) for result in results if result.record.trainings]
    for text, labels in users.items():
        if text and len(labels) == len(results):
            yield f"{text[0].upper()}{text[1:]}."
        elif text and labels == networks and len(labels) > 1:
            yield f"In all experiments that train, {text}."
        elif text:
            yield f"In {listed(labels)}, {text}."


def _settings(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{name}.")
        elif name != "kind" and value not in (None, []):
            yield f"{prefix}{name}={value}"


def _choice(values: Mapping[str, Any], *, but: object = None) -> str:
    """`but` is an augmentation that has a sentence of its own."""
    values = {name: v for name, v in values.items() if (name, v) != ("augmentation", but)}
    name, settings = values.get("kind", ""), ", ".join(_settings(values))
    return _KINDS.get(name, name) + (f" ({settings})" if settings else "")


def _cohort(result: Results) -> str:
    patients, names = result.record.patients, scanners([result])
    return (
        f"the {'synthetic ' * result.record.synthetic}cohort {result.labels['cohort']} had "
        f"{counted(len(patients), 'slide')} from {counted(len(set(patients.values())), 'patient')} "
        f"(a slide with no patient id counts as one), and the scanners studied were {listed(names)}"
    )


def _reading(result: Results) -> str:
    settings = result.record.settings
    text = f"scans were resampled to {settings['overview_mpp']:g} µm per pixel"
    if settings["frame"] == "tissue":
        text += f" and framed to their tissue with a margin of {settings['frame_margin_px']} px"
    if given := ", ".join(_settings({name: settings[name] for name in ("scanner", "labels")})):
        text += f" ({given})"
    if result.record.artefacts == "remove":
        text += "; pen ink, dust and coverslip edges were found and kept from the methods"
    if settings["transfer"]:
        text += (
            "; unannotated scans took outlines from another scan of their slide by registration, "
            "where it succeeded, and were scored only where both scans overlap"
        )
    return text


def _method(result: Results) -> str:
    return f"segmentation was by {_choice(result.record.settings['method'])}"


def _budget(result: Results) -> str:
    settings = result.record.settings
    if not result.record.trainings:
        return ""
    budget = dict(settings["budget"])
    return (
        f"networks had the budget {budget.pop('name')} ({', '.join(_settings(budget))}) and the "
        f"seed {settings['seed']}, with about {settings['validation_share']:.0%} of the training "
        f"patients kept for validation and probabilities cut at {settings['threshold']:g}"
    )


def _objective(result: Results) -> str:
    """A record leaves out a setting that is at its default."""
    if not result.record.trainings:
        return ""
    loss = result.record.settings.get("loss", plain(CROSS_ENTROPY))
    terms = (
        name if loss[key] == 1 else f"{loss[key]:g} × {name}"
        for key, name in _LOSSES.items()
        if loss[key]
    )
    optimiser = _component(result.record.settings.get("optimiser", plain(ADAM)))
    return f"the loss was {' plus '.join(terms)}, and the optimiser {optimiser}"


def _callbacks(result: Results) -> str:
    callbacks = result.record.settings.get("trainer", {}).get("callbacks")
    return f"training ran under {listed(map(_component, callbacks))}" if callbacks else ""


def _component(values: Mapping[str, Any]) -> str:
    """A user's class keeps its module and its digest, so that it cannot pass for a library's."""
    name = values["target"] if values["source"] else values["target"].rpartition(".")[2]
    settings = ", ".join(_settings({**values["arguments"], "source digest": values["source"]}))
    return name + (f" ({settings})" if settings else "")


def _augmentation(result: Results) -> str:
    own = result.record.settings["regime"]["training"]["augmentation"]
    return f"augmentation had {', '.join(_settings(own))}" if result.record.trainings else ""


def _regime(result: Results) -> str:
    regime = result.record.settings["regime"]
    if not result.record.trainings:
        return ""
    usual = regime["training"]["augmentation"]
    where = "all annotated scanners together" if regime["pooled"] else "each source scanner"
    then = (
        f", followed by {_choice(regime['adaptation'], but=usual)}" if regime["adaptation"] else ""
    )
    if regime["standardised"]:
        then += ", with each image's white point and contrast standardised"
    return f"the regime was {_choice(regime['training'], but=usual)}, on {where}{then}"


def _normaliser(result: Results) -> str:
    normaliser = result.record.settings["normalisation"]
    if not normaliser:
        return ""
    return f"scans of other scanners were mapped to the source's colours by {_choice(normaliser)}"


def _folds(result: Results) -> str:
    settings = result.record.settings
    used = {row["fold"] for table in ("scores", "consistency") for row in result.tables[table]}
    how = f"the same on every scanner (fold_seed={settings['fold_seed']})"
    how = "as the manifest gave them" if settings.get("given_folds") else how
    return (
        f"slides were split by patient into {settings['folds']} folds, {how}, and results come "
        f"from {len(used)} of them"
    )


def _scoring(result: Results) -> str:
    if not result.tables["scores"]:
        return ""
    return (
        "each slide was scored on its overview by the Matthews correlation (MCC), with true "
        "negatives counted up to its largest scanned area, by Dice, and by the Hausdorff distance "
        "between boundaries; slides with nothing annotated entered no mean of these"
    )


def _consistency(result: Results) -> str:
    if not result.tables["consistency"]:
        return ""
    return "predictions for one slide on two scanners were registered and compared by Dice"


def _statistics(result: Results) -> str:
    rules = Rules(**result.record.statistics)
    if not (kinds := result.headline.get("comparison")):
        return ""
    used = {row["test"] for row in result.tables["tests"] + result.tables["posthoc"]}
    tests = listed(text for name, text in _TESTS.items() if name in used)
    return (
        f"the targets of each source were compared over {rules.blocks}s by {tests}, with an exact "
        "or permutation p for an omnibus test of few or tied values; changes from in-domain "
        f"({'; '.join(text for kind, text in MEANINGS.items() if kind in kinds)}) were given 95% "
        f"bootstrap intervals over {rules.blocks}s (the outer ends of the expanded percentile and "
        f"the studentised intervals) and judged against margins of {rules.margin:g} for MCC, "
        f"{rules.found_margin:g} for the share of objects found and {rules.false_margin:g} plus "
        "half the in-domain number for false objects a slide, given at least "
        f"{counted(rules.fewest_patients, 'patient')}; to hold, a method also needed "
        f"{PATIENTS_TO_HOLD} patients and an in-domain MCC of {rules.lowest_in_domain_mcc:g}"
    )


def _crops(result: Results) -> str:
    settings = result.record.settings
    given = ", ".join(
        f"{name}={settings[name]}" for name in ("domain", "cut_px", "background_share")
    )
    return (
        f"the {'synthetic ' * result.record.synthetic}cohort {result.labels['cohort']} had "
        f"{counted(len(result.record.patients), 'case')}, with '{settings['positive']}' as the "
        f"positive class (for annotated images, {given})"
    )


def _classifier(result: Results) -> str:
    return f"crops were classified by {_choice(result.record.settings['method'])}"


def _schedule(result: Results) -> str:
    settings = result.record.settings
    budget = dict(settings["budget"])
    return (
        f"networks had the budget {budget.pop('name')} ({', '.join(_settings(budget))}) and "
        f"{counted(settings['repeats'], 'seed')} from {settings['seed']} on; they learnt with "
        "AdamW and class-balanced cross-entropy, keeping the epoch of lowest validation loss"
    )


def _held_out(result: Results) -> str:
    settings = result.record.settings
    use = "was split like the others" if settings["pooled"] else "was held out"
    turns = " in turn" * (len(settings["held_out"]) > 1)
    return (
        f"cases were split within each domain (test_share={settings['test_share']:g}, "
        f"validation_share={settings['validation_share']:g}, fold_seed={settings['fold_seed']}), "
        f"and the target domain {use} ({listed(settings['held_out'])}{turns})"
    )


def _crop_statistics(result: Results) -> str:
    return (
        "metrics were computed over each side's test crops for each seed and then averaged, with "
        "95% expanded percentile intervals from resampling cases, the same for all that is compared"
    )


_FOR_SLIDES = {
    "Data.": [_cohort, _reading],
    "Segmentation.": [_method],
    "Training.": [_budget, _objective, _callbacks, _augmentation, _regime],
    "Colour.": [_normaliser],
    "Evaluation.": [_folds, _scoring, _consistency, _statistics],
}
_FOR_CROPS = {
    "Data.": [_crops],
    "Classification.": [_classifier, _schedule, _callbacks],
    "Evaluation.": [_held_out, _crop_statistics],
}


def _provenance(results: list[Results], record: Reader) -> Iterator[str]:
    def stored(keys: Iterator[Any]) -> list[Row]:
        return list(filter(None, map(record, {key for key in keys if isinstance(key, str)})))

    cells = [cell for result in results for cell in result.record.cells]
    scores = stored(cell["result"] for cell in cells)
    trainings = stored(key for result in results for key in result.weights)
    predictions = stored(entry["settings"].get("predicted") for entry in scores)
    if scores:
        versions = [entry["software"] for entry in scores + trainings + predictions]
        yield f"The stored results were computed with {_versions(versions)}."
    for work, entries in ("Training", trainings), ("Prediction", predictions):
        if devices := sorted({_device(entry) for entry in entries}):
            yield f"{work} ran on {listed(devices)}."
    now = software()
    used = {name: now[name] for name in now if name in ("scanvar-runner", "source", "scipy")}
    yield f"Statistics and this report were made with {_versions([used])}."


def _device(entry: Row) -> str:
    precision = entry["facts"].get("precision")
    return entry["device"] + (f" in {precision}" if precision else "")


def _versions(versions: list[dict[str, str]]) -> str:
    names = dict.fromkeys(name for own in versions for name in own)
    return ", ".join(
        f"{'source digest' if name == 'source' else name} "
        + " or ".join(sorted({own[name] for own in versions if name in own}))
        for name in sorted(names, key=lambda name: (name != "scanvar-runner", name != "source"))
    )
