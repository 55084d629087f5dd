"""The settings that turn scores into tests and verdicts."""

from typing import Literal

from scanvar_runner.options import Count, NonNegative, Share, options


@options
class Rules:
    blocks: Literal["patient", "slide"]
    margin: Share
    fewest_patients: Count
    lowest_in_domain_mcc: NonNegative
    reference: str | None  # stands for in-domain where an experiment has no single source
