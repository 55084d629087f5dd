from pathlib import Path

import pytest

from scanvar_runner.cohort.annotations.group_checks import ScanGroups, group_problems
from scanvar_runner.cohort.scan import Labels, Reading, Scan


def facts(slide, groups=("node",)):
    readings = (Reading("", Path("a.xml")),)
    return ScanGroups(Scan(slide, "A", slide, Path("a.svs"), slide, readings=readings), groups)


@pytest.mark.parametrize(
    ("other", "include", "expected"),
    [
        (("Node",), (), []),
        ((), (), []),
        (("fat",), (), [True]),
        (("unclassified",), (), [False]),
        (("fat",), ("NODE",), []),
        (("nodes: left",), ("node", "nodes"), []),
        (("fat",), ("lymph",), [True]),
        (("fat",), ("node", "fatt"), [False]),
    ],
)
def test_groups_across_files(other, include, expected):
    problems = list(group_problems([facts("1"), facts("2", groups=other)], Labels(include=include)))
    assert [problem.is_error for problem in problems] == expected
    assert all("labels.include" in problem.message for problem in problems)
