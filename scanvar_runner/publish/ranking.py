"""The ranking of all experiments in a study folder."""

from collections.abc import Sequence

from scanvar_runner.analysis.rows import Row
from scanvar_runner.publish.results import Results, remembered
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest

_MITIGATIONS = ("regime", "normalisation", "probe")
_DATA = ("cohort", "overview_mpp", "scanner", "labels", "transfer", "folds", "fold_seed", "budget")


def ranking(folder: StudyFolder, results: Sequence[Results]) -> list[Row]:
    by_name = {result.record.name: result for result in results if _competes(result)}

    def make() -> list[Row]:
        from scanvar_runner.analysis.ranking import Entrant, rank

        return rank(
            [
                Entrant(
                    name=name,
                    data=_data(result),
                    repeat_of=digest(result.record.settings | {"seed": 0}),
                    lowest_in_domain_mcc=result.record.statistics["lowest_in_domain_mcc"],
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


def _competes(result: Results) -> bool:
    """A probe is a diagnosis, and no method to choose."""
    return result.has_rows and not (result.is_probed or result.record.classifies)


def _data(result: Results) -> str:
    return digest([result.record.cohort_content, [result.record.settings[name] for name in _DATA]])


def _baseline(result: Results, candidates: list[Results]) -> str | None:
    """The same method and settings with no mitigation; of several, the one trained most alike."""
    plain = [
        other.record
        for other in candidates
        if [other.record.settings["groups"][g] for g in _MITIGATIONS] == ["single", "none", "none"]
        and other.settings_without(*_MITIGATIONS) == result.settings_without(*_MITIGATIONS)
    ]
    if not plain or result.record in plain:
        return None
    own = result.record.settings["regime"]["training"]["augmentation"]
    return max(plain, key=lambda r: r.settings["regime"]["training"]["augmentation"] == own).name
