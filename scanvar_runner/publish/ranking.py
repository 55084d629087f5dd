"""The ranking of all experiments in a study folder."""

from collections.abc import Sequence
from typing import Any

from scanvar_runner.analysis.rows import Row
from scanvar_runner.publish.results import Results, remembered
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest

_MITIGATIONS = ("regime", "normalisation", "probe")
_DATA = ("cohort", "overview_mpp", "scanner", "labels", "transfer", "folds", "fold_seed")


def ranking(folder: StudyFolder, results: Sequence[Results]) -> list[Row]:
    by_name = {result.record.name: result for result in results if result.has_rows}

    def make() -> list[Row]:
        from scanvar_runner.analysis.ranking import Entrant, rank

        return rank(
            [
                Entrant(
                    name=name,
                    league=_league(result),
                    repeat_of=digest([result.record.settings | {"seed": 0}, _league(result)]),
                    baseline=_baseline(result, list(by_name.values())),
                    scores=result.tables["scores"],
                    consistency=result.tables["consistency"],
                )
                for name, result in by_name.items()
            ]
        )

    states = digest({name: result.state for name, result in by_name.items()})
    rows = remembered(folder, "ranking", states, make) if by_name else []
    about = {name: r.labels | {"needs": r.record.needs} for name, r in by_name.items()}
    return [about[row["experiment"]] | row for row in rows]


def _league(result: Results) -> str:
    """Experiments that scored the same slides on the same scanners, at one budget."""
    settings = result.record.settings
    rows = result.tables["scores"] + result.tables["consistency"]
    scored = sorted({(row["target"], row["slide"]) for row in rows})
    data = [settings[name] for name in _DATA]
    return digest([data, settings["budget"], result.record.cohort_content, scored])[:8]


def _baseline(result: Results, candidates: list[Results]) -> str | None:
    """The same method and settings with no mitigation; of several, the one trained most alike."""
    plain = [
        other.record
        for other in candidates
        if [other.record.settings["groups"][g] for g in _MITIGATIONS] == ["single", "none", "none"]
        and _rest(other) == _rest(result)
    ]
    if not plain or result.record in plain:
        return None
    own = result.record.settings["regime"]["training"]["augmentation"]
    return max(plain, key=lambda r: r.settings["regime"]["training"]["augmentation"] == own).name


def _rest(result: Results) -> dict[str, Any]:
    settings = result.record.settings | {"content": result.record.cohort_content}
    return {name: v for name, v in settings.items() if name not in (*_MITIGATIONS, "groups")}
