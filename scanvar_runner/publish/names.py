"""Names to show: short ones for experiments, and safe ones for files and MLflow's keys."""

import re
from collections import Counter
from collections.abc import Sequence

from scanvar_runner.publish.results import Results
from scanvar_runner.study.keys import digest


def safe_name(name: str) -> str:
    """The name itself if it is harmless. A digest keeps altered names apart."""
    allowed = re.sub(r"^-|[^A-Za-z0-9_-]", "_", name)[:60]
    return name if allowed == name else f"{allowed}-{digest(name)[:6]}"


def title(result: Results) -> str:
    return result.record.title


def short_names(results: Sequence[Results]) -> dict[str, str]:
    """By full name, a short one that still tells the experiments apart and shows a status."""
    varied = [k for k in ("budget", "seed") if len({r.labels[k] for r in results} - {""}) > 1]
    short = [
        " ".join([title(r), *(f"{k}={r.labels[k]}" for k in varied if r.labels[k] != "")])
        for r in results
    ]
    uses = Counter(short)
    return {
        result.record.name: name
        + (f" {result.record.name.rpartition('-')[2]}" if uses[name] > 1 else "")
        + ("" if result.status == "complete" else f" ({result.status})")
        for result, name in zip(results, short, strict=True)
    }
