"""The ranking of all experiments in a study folder, and each remedy beside its baseline."""

from collections.abc import Sequence

from scanvar_runner.analysis.rows import Row
from scanvar_runner.analysis.rules import Rules
from scanvar_runner.publish.results import Results, remembered
from scanvar_runner.study.baselines import is_baseline
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest

_DATA = (
    "cohort",
    "overview_mpp",
    "scanner",
    "labels",
    "artefacts",
    "check_scans",
    "transfer",
    "folds",
    "fold_seed",
)
_JUDGED = ("verdict", "verdict_reason", "mcc_change", "mcc_change_low", "mcc_change_high")


def ranking(folder: StudyFolder, results: Sequence[Results]) -> list[Row]:
    return _tables(folder, results)["ranking"]


def remedies(folder: StudyFolder, results: Sequence[Results]) -> list[Row]:
    """By scanner pair, with the verdicts of both experiments where they have that pair."""
    summaries = {
        (result.record.name, row["in_domain"], row["target"]): row
        for result in results
        for row in result.tables["summary"]
    }
    rows = _tables(folder, results)["remedies"]
    for row in rows:
        names = {"before": row["baseline"], "after": row["experiment"]}
        judged = {w: summaries.get((n, row["source"], row["target"]), {}) for w, n in names.items()}
        # A change against the target's own model and one against other slides are not alike.
        kinds = {own["comparison"] for own in judged.values() if "comparison" in own}
        for when, own in judged.items():
            row |= {f"{c}_{when}": own.get(c) if len(kinds) == 1 else None for c in _JUDGED}
    return rows


def _tables(folder: StudyFolder, results: Sequence[Results]) -> dict[str, list[Row]]:
    by_name = {result.record.name: result for result in results if _competes(result)}

    def make() -> dict[str, list[Row]]:
        from scanvar_runner.analysis import ranking

        entrants = [
            ranking.Entrant(
                name=name,
                data=_data(result),
                budget=digest(result.record.settings["budget"]) if result.record.trainings else "",
                repeat_of=digest(result.record.settings | {"seed": 0}),
                baseline=_baseline(result, list(by_name.values())),
                rules=Rules(**result.record.statistics),
                scores=result.tables["scores"],
                consistency=result.tables["consistency"],
            )
            for name, result in by_name.items()
        ]
        return {"ranking": ranking.rank(entrants), "remedies": list(ranking.remedies(entrants))}

    states = digest({name: result.state for name, result in by_name.items()})
    tables = remembered(folder, "ranking", states, make) if by_name else {}
    about = {name: r.labels | {"needs": r.record.needs} for name, r in by_name.items()}
    return {
        table: [about[row["experiment"]] | row for row in tables.get(table, [])]
        for table in ("ranking", "remedies")
    }


def _competes(result: Results) -> bool:
    """A probe is a diagnosis, and no method to choose."""
    return result.has_rows and not (result.is_probed or result.record.classifies)


def _data(result: Results) -> str:
    settings = [result.record.settings.get(name) for name in _DATA]
    return digest([result.record.cohort_content, result.status == "outdated", settings])


def _baseline(result: Results, candidates: list[Results]) -> str | None:
    own = result.record.settings
    equals = [
        r for r in candidates if _data(r) == _data(result) and is_baseline(r.record.settings, own)
    ]
    return max(equals, key=lambda r: len(r.cells)).record.name if equals else None
