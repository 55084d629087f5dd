"""Tables that set experiments side by side: what probes cost, and what that suggests."""

from collections import defaultdict
from collections.abc import Sequence

from scanvar_runner.analysis.rows import Row
from scanvar_runner.publish.results import Results, remembered
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest

PROBE_TABLES = ("probes", "probe_pairs", "contrasts", "readings")


def probe_tables(folder: StudyFolder, results: Sequence[Results]) -> dict[str, list[Row]]:
    by_name = {result.record.name: result for result in results if result.has_rows}

    def make() -> dict[str, list[Row]]:
        from scanvar_runner.publish.comparing import compare  # SciPy takes a second to load

        tables = defaultdict(list)
        for table, row in compare(folder, list(by_name.values())):
            tables[table].append(row)
        return tables

    states = digest({name: result.state for name, result in by_name.items()})
    is_due = any(result.is_probed or result.record.classifies for result in by_name.values())
    tables = remembered(folder, "probes", states, make) if is_due else {}
    labels = {name: result.labels for name, result in by_name.items()}
    return {
        table: [labels[row["experiment"]] | row for row in tables.get(table, [])]
        for table in PROBE_TABLES
    }
