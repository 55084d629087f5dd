"""The tables that a study names, cut from its experiments' summaries and post-hoc tests."""

from collections.abc import Mapping

from scanvar_runner.analysis.rows import Row
from scanvar_runner.publish.results import Results

_AFTER_THE_FACT = "chosen after the fact, as the source with the best MCC on its own scans"


def study_table(table: Row, names: Mapping[str, str], results: Mapping[str, Results]) -> list[Row]:
    """Summary rows come with their series' omnibus test on MCC, as in the paper."""
    rows = []
    for result in (results[name] for name in table["experiments"] if name in results):
        tests = {
            (test["source"], test["partner"]): {"test": test["test"], "p": test["p"]}
            for test in result.tables["tests"]
            if test["metric"] == "mcc"
        }
        best = _best_source(result) if table["best_source"] else None
        for row in result.tables[table["of"]]:
            if best in (None, row["source"]):
                test = tests[row["source"], row["series"]] if table["of"] == "summary" else {}
                choice = {"source_choice": _AFTER_THE_FACT if best else ""}
                rows.append(
                    {"name": names[result.record.name]} | result.labels | row | test | choice
                )
    return rows


def _best_source(result: Results) -> str | None:
    own = [row for row in result.tables["summary"] if row["source"] == row["target"]]
    return max(own, key=lambda row: row["mcc_mean"] or 0)["source"] if own else None
