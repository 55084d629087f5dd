"""Rows of scores, for tests of the statistics that need no images."""

from scanvar_runner.stats.rules import Rules

RULES = Rules("patient", 0.02, 8, 0.5, None)


def score(source, target, slide, mcc, **more):
    """A slide with one object, which is found. With no source, A is the reference scanner."""
    home = source if source not in ("", "all") else "A"
    return (
        {"source": source, "partner": "", "series": "", "home": home, "target": target}
        | {"slide": f"s{slide}", "patient": f"p{slide}", "mcc": mcc, "truth": "drawn"}
        | dict.fromkeys(["dice", "true_nodes", "pred_nodes", "found_nodes"], 1)
        | dict.fromkeys(["true_mm2", "pred_mm2"], 10)
        | dict.fromkeys(["hd_um", "hd95_um", "missed", "unnormalised", "fold"], 0)
        | dict.fromkeys(["false_nodes", "false_objects"], 0)
        | more
    )
