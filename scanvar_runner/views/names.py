"""Names to show: short ones for experiments, and safe ones for files and MLflow's keys."""

import re

from scanvar_runner.engine.keys import digest


def safe_name(name: str) -> str:
    """The name itself if it is harmless. A digest keeps altered names apart."""
    allowed = re.sub(r"^-|[^A-Za-z0-9_-]", "_", name)[:60]
    return name if allowed == name else f"{allowed}-{digest(name)[:6]}"
