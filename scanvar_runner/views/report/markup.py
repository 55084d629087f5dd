"""Tables as Markdown and LaTeX, in which no name can act as markup."""

import re
from collections.abc import Iterable

from scanvar_runner.views.blocks import Sheet
from scanvar_runner.views.wording import MINUS, one_line

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a row's end, a bracket or a star would be read as an option of the line break.
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "µ": r"\textmu{}",
        "▼": r"$\downarrow$",
        MINUS: "$-$",
    }
)


def markdown(sheet: Sheet) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(_markdown(cell) for cell in cells)} |"

    table = [line(sheet.headings), line("---" for _ in sheet.headings), *map(line, sheet.rows)]
    heading = [f"**{_markdown(str(text))}**" for text in (sheet.title, *sheet.notices)]
    return "\n\n".join(filter(None, [*heading, "\n".join(table), _markdown(sheet.key)])) + "\n"


def latex(sheet: Sheet) -> str:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    warnings = (rf"\textbf{{{_latex(str(notice))}}}" for notice in sheet.notices)
    title = _latex(sheet.title) + ("" if sheet.title.endswith("?") else ".")
    caption = " ".join([title, *warnings, _latex(sheet.key)]).strip()
    lines = [
        r"% Needs \usepackage{longtable}.",
        rf"\begin{{longtable}}{{{'l' * len(sheet.headings)}}}",
        rf"\caption{{{caption}}} \\",
        r"\hline",
        line(sheet.headings),
        r"\hline",
        *map(line, sheet.rows),
        r"\hline",
        r"\end{longtable}",
    ]
    return "\n".join(lines) + "\n"


def _flat(text: str) -> str:
    return one_line(text.replace("\n", "; "))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~^@]", r"\\\g<0>", _flat(text))


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", _flat(text).translate(_LATEX))
