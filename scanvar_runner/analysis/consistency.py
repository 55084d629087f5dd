"""How well a method agrees with itself across scanners, which needs no annotations."""

from scanvar_runner.analysis.rows import Row, grouped, mean_and_sd


def summarise_consistency(rows: list[Row]) -> list[Row]:
    summary = []
    pairing = ("source", "partner", "series", "home", "target")
    for names, slides in grouped(rows, *pairing).items():
        registered = [row for row in slides if row["registered"]]
        compared = [row for row in registered if row["dice"] is not None]
        home_mm2 = sum(row["in_domain_mm2"] for row in compared)
        target_mm2 = sum(row["target_mm2"] for row in compared)
        summary.append(
            dict(zip(pairing, names, strict=True))
            | mean_and_sd(compared, ["dice"])
            | {
                "n": len(compared),
                "failed_registrations": len(slides) - len(registered),
                "both_empty": len(registered) - len(compared),
                "area_ratio": target_mm2 / home_mm2 if home_mm2 else None,
                "same_node_count": sum(r["in_domain_nodes"] == r["target_nodes"] for r in compared),
            }
        )
    return summary
