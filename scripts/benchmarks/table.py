"""Rows as Markdown."""

import os
import platform
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from benchmarks.bench import Growth, Row

_HEADINGS = ("What", "Ours", "Peer", "Its time", "Faster by", "Target", "Outputs", "Note")
_GROWTH_HEADINGS = ("Command, s", "API, s", "API grows", "Peak MB")


def page(rows: Sequence[Row | Growth], threads: int) -> str:
    lines = [
        f"{_processor()}, {os.cpu_count()} cores; {platform.system()}, "
        f"Python {platform.python_version()}. Elapsed time, "
        f"with {threads} thread{'s' * (threads > 1)} for us and for the peers."
    ]
    for headings, own in groupby(rows, _headings):
        lines += ["", _cells(headings), "|---" * len(headings) + "|", *map(line, own)]
    return "\n".join(lines)


def line(row: Row | Growth) -> str:
    return _growth(row) if isinstance(row, Growth) else _race(row)


def _headings(row: Row | Growth) -> tuple[str, ...]:
    return (row.inputs, *_GROWTH_HEADINGS) if isinstance(row, Growth) else _HEADINGS


def _growth(row: Growth) -> str:
    times = ("{:.1f}, {:.1f}".format(*seconds) for seconds in (row.command_s, row.api_s))
    factor = f"{row.api_s[1] / row.api_s[0]:.1f}×"
    return _cells((row.what, *times, factor, "{:.0f}, {:.0f}".format(*row.peak_mb)))


def _race(row: Row) -> str:
    peer_time, faster, target = "not measured" if row.peer else "", "", ""
    if row.target:
        target = f"{row.target:,g}×"
    if row.peer_s is not None:
        ratio = row.peer_s / row.ours_s
        peer_time, faster = duration(row.peer_s), f"{_figure(ratio)}×"
        target += _verdict(ratio >= row.target) if row.target else ""
    if row.limit_s:
        target = f"under {row.limit_s:g} s{_verdict(row.ours_s < row.limit_s)}"
    outputs = f"{'' if row.check.holds else '**Failed:** '}{row.check.finding}" if row.check else ""
    cells = (row.what, duration(row.ours_s), row.peer, peer_time, faster, target, outputs, row.note)
    return _cells(cells)


def duration(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1000)} ms"


def _figure(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def _verdict(is_met: bool) -> str:
    return ", met" if is_met else ", **missed**"


def _cells(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _processor() -> str:
    facts = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", facts.read_text()) if facts.exists() else None
    return name[1] if name else platform.processor() or platform.machine()
