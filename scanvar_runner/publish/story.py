"""What a remedy does for the gap, in the same words for the terminal and the report."""

from collections.abc import Iterator, Sequence

from scanvar_runner.analysis.rows import Row, grouped
from scanvar_runner.publish import wording
from scanvar_runner.publish.wording import counted, number


def remedies_told(
    ranks: Sequence[Row], pairs: Sequence[Row]
) -> Iterator[tuple[Row, list[Row], str]]:
    """Each remedy's row of the ranking, its rows by scanner pair, and what they say."""
    by_experiment = grouped(pairs, "experiment")
    for row in widest_gains(ranks):
        own = by_experiment.get((row["experiment"],), [])
        yield row, own, " ".join(_sentences(row, own))


def widest_gains(ranks: Sequence[Row]) -> list[Row]:
    """Of each remedy's rows in several leagues, the one that rests on most patients."""
    by_remedy = grouped((row for row in ranks if "gain" in row), "experiment")
    return [max(rows, key=lambda row: row["patients"]) for rows in by_remedy.values()]


def _sentences(row: Row, pairs: list[Row]) -> Iterator[str]:
    yield (
        f"Across scanners, MCC goes from {number(row['mcc_before'])} without it to "
        f"{number(row['mcc_after'])} with it, a change of "
        f"{wording.change(row, 'gain', '95% interval ')}."
    )
    if row["gain_low"] is None or row["gain_low"] <= 0 <= row["gain_high"]:
        yield "That is no clear difference."
    elif row["gain"] < 0:
        yield "It does harm."
    elif closed := row.get("gap_closed"):
        yield f"That closes {'all' if closed >= 1 else f'{closed:.0%}'} of the gap to in-domain."
    if judged := [pair for pair in pairs if pair["verdict_before"] and pair["verdict_after"]]:
        before, after = (
            sum(pair[f"verdict_{when}"] == "degrades" for pair in judged)
            for when in ("before", "after")
        )
        yield (
            f"Of {counted(len(judged), 'scanner pair')}, the verdict is 'degrades' for {before} "
            f"before and {after} after."
        )
