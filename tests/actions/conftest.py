import re
import sys
from pathlib import Path

import pytest
from commands import copy_cohort, forget_lab_code

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def lab(demo, tmp_path, monkeypatch):
    """The manual's files, and a small cohort."""
    manual = "".join((DOCS / name).read_text() for name in ("plugins.md", "tasks.md"))
    for text, name in re.findall(r"```\w+\n((?:# @[^\n]*\n)?# (\S+)\n.*?)```", manual, re.S):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    cohort = copy_cohort(demo, tmp_path / "c", lambda row: row if row["scanner"] in "AD" else None)
    yield "hydra.searchpath=[file://lab]", f"cohort={cohort}", "source=A", "fold=0"
    forget_lab_code()
