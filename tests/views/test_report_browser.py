"""The report in a browser, for a cohort whose names are all markup of some kind."""

import re
import shutil
from itertools import product

import pytest
from commands import write_csv
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from slide_files import box, picture, write_asap, write_image

NAMES = ["<b>", "=1+1", "../x", "$x$", "a|b", "50%_&", "走査機", '"><img>', r"\input{x}", "[*_a_*]"]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CUT_OFF = """() => [...document.querySelectorAll("text")].filter(text => {
    const own = text.getBoundingClientRect(), all = document.rootElement.getBoundingClientRect();
    return own.top < all.top || own.bottom > all.bottom || own.left < all.left;
}).map(text => text.textContent)"""


@pytest.fixture
def hostile(scanvar, tmp_path):
    """Ten scanners and three slides."""
    image = write_image(tmp_path / "a.png", picture([box(100, 100, 300, 300)], (600, 400)))
    rows = []
    for place, (scanner, slide) in enumerate(product(NAMES, NAMES[:3])):
        outline = write_asap(
            tmp_path / f"{place}.xml", {"node": [box(100 + 2 * place, 100, 300, 300)]}
        )
        files = {"image": shutil.copy(image, tmp_path / f"{place}.png"), "annotation": outline}
        rows.append({"slide": slide, "scanner": scanner, "mpp": 10} | files)
    cohort = write_csv(tmp_path / "c.csv", rows)
    options = "method=hct", "overview_mpp=20", "cohort_name=../<i>", "check_scans=false"
    return scanvar(f"cohort={cohort}", *options, report=True).out


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_opens_offline_with_no_errors_and_names_stay_text(hostile):
    address = (hostile / "report.html").as_uri()
    complaints, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.locator("script, b, i, img:not([data-file])").count() == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        headings = page.locator("table[data-file$=verdicts] th").all_text_contents()
        assert headings[-len(NAMES) :] == [f"On {name}" for name in NAMES]
        titles = page.locator("h4").all_text_contents()
        assert sorted(titles) == sorted(f"hct-single on {slide}" for slide in NAMES[:3])

        # The prediction lies on the stained box, which spans 1/6 to 1/2 across and 1/4 to 3/4 down.
        tile = page.locator(".strip svg").first
        frame = tile.bounding_box()
        outline = tile.locator("use:not(.t)").evaluate(
            "use => { const b = use.getBBox(); return [b.x, b.y, b.width, b.height]; }"
        )
        assert outline == pytest.approx([500 / 6, 125, 500 / 3, 250], abs=10)
        assert frame["width"] / frame["height"] == pytest.approx(1.5, abs=0.02)

        for figure in hostile.glob("report/*/*.svg"):
            page.goto(figure.as_uri())
            assert set(NAMES) <= set(page.locator("text").all_text_contents()), figure
            assert page.evaluate(CUT_OFF) == [], figure
        browser.close()


def test_names_stay_text_in_markdown_latex_and_file_names(hostile):
    files = [path.relative_to(hostile).as_posix() for path in hostile.glob("report/*/*")]
    assert [name for name in files if not re.fullmatch(r"report/[\w-]+/[\w-]+\.\w+", name)] == []
    (verdicts,) = hostile.glob("report/*/verdicts.md")
    tokens = MarkdownIt().enable("table").parse(verdicts.read_text(encoding="utf-8"))
    cells = [[(part.type, part.content) for part in token.children or ()] for token in tokens]
    assert [name for name in NAMES if [("text", f"On {name}")] not in cells] == []

    lines = verdicts.with_suffix(".tex").read_text(encoding="utf-8").splitlines()
    headings = next(line for line in lines if line.startswith("Experiment")).split(" & On ")[1:]
    assert headings == [
        r"\textless{}b\textgreater{}",
        "=1+1",
        "../x",
        r"\$x\$",
        r"a\textbar{}b",
        r"50\%\_\&",
        "走査機",
        r'"\textgreater{}\textless{}img\textgreater{}',
        r"\textbackslash{}input\{x\}",
        r"{[}{*}\_a\_{*}{]} \\",
    ]
