"""What the report says, against the CSV tables, and when it is drawn."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from commands import TINY, copy_cohort, read_csv, write_csv
from frames import synthetic_scan
from mlflow import MlflowClient
from slide_files import box, picture, write_asap, write_image, write_tiff

from scanvar_runner.segmentation.report import gallery
from scanvar_runner.segmentation.results.wording import more_patients
from scanvar_runner.views import wording
from scanvar_runner.views.report import drawing, page

SVG = "{http://www.w3.org/2000/svg}"


def words(run):
    html = (run.out / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(re.sub(r"<[^>]*>", " ", html).replace(wording.MINUS, "-").split())


def texts(path):
    return [
        node.text.replace(wording.MINUS, "-") for node in ElementTree.parse(path).iter(f"{SVG}text")
    ]


def exported(run, pattern):
    (path,) = (run.out / "report").glob(pattern)
    return path


def assert_everywhere(run, *tags):
    paths = list((run.out / "report").glob("*/*"))
    assert {path.suffix for path in paths} == {".svg", ".md", ".tex"}
    for path in paths:
        text = " ".join(texts(path)) if path.suffix == ".svg" else path.read_text(encoding="utf-8")
        assert [tag for tag in tags if tag not in text] == [], path
    assert all(tag in words(run).partition("Findings")[0] for tag in tags)


@pytest.fixture
def drawn(monkeypatch):
    """The files of the figures that are drawn from now on."""
    files, svg = [], drawing.svg
    monkeypatch.setattr(drawing, "svg", lambda figure: files.append(figure.file) or svg(figure))
    return files


@pytest.fixture
def shifted(tmp_path):
    """Given masks of ten slides: exact on two scanners, far off on one, mixed on one."""
    shifts = {"home": [0] * 10, "same": [0] * 10, "worse": range(40, 90, 5), "mixed": [0, 6] * 5}
    image = write_image(tmp_path / "a.png", picture([box(100, 100, 300, 300)], (600, 400)))
    rows = []
    for scanner, own in shifts.items():
        for slide, shift in enumerate(own):
            outline = {"node": [box(100 + shift, 100, 300 + shift, 300)]}
            files = {"prediction": write_asap(tmp_path / f"{len(rows)}.xml", outline).name}
            truth = write_asap(
                tmp_path / f"truth-{len(rows)}.xml", {"node": [box(100, 100, 300, 300)]}
            )
            files |= {
                "annotation": truth,
                "image": shutil.copy(image, tmp_path / f"{len(rows)}.png"),
            }
            rows.append({"slide": f"s{slide}", "scanner": scanner, "mpp": 10} | files)
    cohort = f"cohort={write_csv(tmp_path / 'c.csv', rows)}"
    return cohort, "method=masks", "overview_mpp=20", "check_scans=false"


def test_findings_figures_and_tables_give_the_numbers_of_the_csvs(scanvar, shifted):
    run = scanvar(*shifted, report=True)
    assert run.text.endswith(f"Report: {Path('out/report.html')}\n")
    rows = {row["target"]: row for row in run.table("summary")}
    text = words(run)
    assert (
        "degrades on worse; is inconclusive on mixed; shows no loss on same, compared with home."
        in text
    )
    mean, low, high = (float(rows["worse"][f"mcc_change{end}"]) for end in ("", "_low", "_high"))
    assert f"MCC changes by {mean:+.3f} (95% interval {low:+.3f} to {high:+.3f})" in text
    assert f"about {rows['mixed']['more_patients']} more patients" in text
    assert "not training noise" in text
    assert re.findall(r"masks-single on (s\d)", text) == [f"s{n}" for n in range(9, -1, -1)]
    assert not re.search("SYNTHETIC|Training curves|Mosaics|Ranking|Consistency", text)

    cells = [
        [f"{float(row['mcc_mean']):.3f}"]
        + [f"{float(change):+.3f}" for change in [row["mcc_change"]] if change]
        + [row["verdict"]]
        for row in rows.values()
    ]
    heat_map = " ".join(texts(exported(run, "*/heat-map.svg")))
    assert " ".join(part for cell in cells for part in cell) in heat_map
    p_values = [float(row["p"]) for row in run.table("posthoc") if row["metric"] == "mcc"]
    assert [
        t for t in texts(exported(run, "*/posthoc.svg")) if re.fullmatch(r"<?[\d.]+\*?", t)
    ] == [("<0.001" if p < 0.001 else f"{p:.3f}") + "*" * (p < 0.05) for p in p_values]
    spread = f"{float(rows['worse']['mcc_mean']):.3f} ± {float(rows['worse']['mcc_sd']):.3f}"
    table = exported(run, "*/summary.md").read_text(encoding="utf-8")
    assert f"| worse | 10 | 10 | {spread} |" in table

    paths = ElementTree.parse(exported(run, "*/paired.svg")).iter(f"{SVG}path")
    lines = next(path.get("d") for path in paths if "#9db4c4" in path.get("style", ""))
    heights = np.array(re.findall(r"[ML] \S+ (\S+)", lines), float).reshape(10, 4)
    scores = {(row["slide"], row["target"]): float(row["mcc"]) for row in run.table("scores")}
    expected = [[scores[f"s{n}", target] for target in rows] for n in range(9, -1, -1)]
    assert np.corrcoef(heights.ravel(), np.ravel(expected))[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("counts", "phrase"),
    [
        ([1], "about 1 more patient"),
        ([30, 4], "about 4 to 30 more patients"),
        ([1000], "1000 or more further patients"),
        ([1000, 4], "about 4 to 1000 or more further patients"),
    ],
)
def test_the_ceiling_on_further_patients_is_not_given_as_an_estimate(counts, phrase):
    assert more_patients([{"more_patients": count} for count in counts]) == phrase


def test_networks_are_ranked_with_their_needs_seeds_and_curves(scanvar, demo, tmp_path):
    cohort = copy_cohort(demo, tmp_path / "c", lambda row: row if row["scanner"] in "AD" else None)
    common = f"cohort={cohort}", *TINY, "budget.epochs=20", "source=A", "fold=0", "folds=2"
    scanvar(*common, "seed=1")
    scanvar(*common, "regime=mixup")
    scanvar(*common, "normalisation=reinhard", "normalisation.statistics=scan")
    run = scanvar("-m", *common, "regime=single,robust", report=True)
    assert "share=0.3), fitted to each scan." in words(run)
    assert run.text.endswith(f"Report: {Path('out/report.html')}\n")
    text, ranks = words(run), run.table("ranking")
    (mixup,) = (row for row in ranks if row["regime"] == "mixup")
    assert (
        "Needing images from the new scanner: unet-mixup seed=0 (partial) is the only one, with a "
        f"cross-scanner MCC of {float(mixup['mcc_cross_scanner']):z.3f}"
    ) in text
    (spread,) = {row["mcc_cross_scanner_sd_over_seeds"] for row in ranks} - {""}
    assert len({row["mcc_cross_scanner"] for row in ranks}) > 2
    assert f"Over 2 seeds, the SD of cross-scanner MCC is {float(spread):.3f}" in text
    assert "missing for all experiments: fewer than 8 patients." in text
    assert all(part in text for part in ("Mosaics", "Training ran on cpu", "epochs=20", "torch 2."))
    table = exported(run, "*/ranking-*.md").read_text(encoding="utf-8").replace(wording.MINUS, "-")
    assert re.findall(r"^\| (\d) \| .*? \| (\w+) \| (\S+)", table, re.M) == [
        (row["rank"], row["needs"], f"{float(row['mcc_cross_scanner']):z.3f}") for row in ranks
    ]
    assert "A with D" in texts(exported(run, "unet-mixup*/heat-map.svg"))
    assert "validation loss" in texts(exported(run, "unet-mixup*/curves.svg"))
    assert_everywhere(run, "SYNTHETIC", "budget=quick-modified", "PARTIAL")


def test_unannotated_transferred_and_outdated_results_say_so(scanvar, demo, tmp_path):
    def on_a_only(row):
        if (
            row["slide"] > "synthetic-03"
            or row["scanner"] in "BC"
            or "reading" in row["annotation"]
        ):
            return None
        return row if row["scanner"] == "A" else row | {"annotation": "", "annotator": ""}

    cohort = copy_cohort(demo, tmp_path / "c", on_a_only)
    write_tiff(cohort.parent / "D/synthetic-01.tif", synthetic_scan(99, "D")[0], (20, 20))
    run = scanvar(
        f"cohort={cohort}", "method=hct", "transfer=true", "check_scans=false", report=True
    )
    assert_everywhere(run, "TRANSFERRED outlines")
    assert words(run).count("TRANSFERRED outline ") == 2

    write_csv(cohort, [row | {"annotation": "", "annotator": ""} for row in read_csv(cohort)])
    for outlines in cohort.parent.glob("*/*.xml"):
        outlines.unlink()
    run = scanvar(f"cohort={cohort}", "method=hct", "check_scans=false", report=True)
    assert "OUTDATED" in " ".join(texts(exported(run, "*/heat-map.svg")))
    (pair,) = (row for row in run.table("consistency_summary") if row["status"] == "complete")
    assert (
        f"mean Dice is {float(pair['dice_mean']):.3f}; 1 comparison left out, not registered. "
        "That is agreement, not accuracy."
    ) in words(run)
    assert "there are no outlines to score against on D." in words(run)


def test_cohorts_of_one_slide_or_one_scanner_share_a_folder(scanvar, demo, tmp_path):
    one = copy_cohort(demo, tmp_path / "s", lambda r: r if r["slide"] == "synthetic-01" else None)
    for action in "agreement", "profile":
        run = scanvar(f"cohort={one}", "cohort_name=one", f"action={action}", report=True)
    assert "No experiment has run on this cohort" in words(run)
    assert {f"{float(row['ms_ssim_mean']):.3f}" for row in run.table("similarity_summary")} <= set(
        texts(exported(run, "*/similarity.svg"))
    )
    scanvar(f"cohort={one}", "cohort_name=one", "method=hct")
    other = copy_cohort(demo, tmp_path / "b", lambda row: row if row["scanner"] == "B" else None)
    text = words(scanvar(f"cohort={other}", "cohort_name=two", "method=hct", report=True))
    assert re.search(
        "Cohort one hct.* fewer than 8 patients.* Cohort two .* only one scanner", text
    )
    assert all(part in text for part in ("Stain vectors", "Observer agreement"))


def test_only_what_changed_is_drawn_and_missing_entries_are_named(scanvar, shifted, drawn):
    run = scanvar(*shifted, "fold=0", report=True)
    before = list(drawn)
    code = "import sys; from scanvar_runner.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, *shifted, "fold=0", "out=out", "mlflow.enabled=false"]
    assert {"matplotlib", "jinja2"}.isdisjoint(subprocess.check_output(command, text=True).split())

    exported(run, "*/heat-map.svg").unlink()
    (run.out / "report/mine.txt").touch()
    scanvar(*shifted, "fold=0", report=True)
    assert drawn == before
    assert exported(run, "*/heat-map.svg").exists()
    scanvar(*shifted, "fold=0", "frame=scan", report=True)
    assert len(drawn) == len(set(drawn)) > len(before)

    first = before[0].partition("/")[0]
    (run.out / f"experiments/{first}.json").unlink()
    shutil.rmtree(run.out / "store/overview")
    (run.out / "views/report/drawings.json").unlink()
    assert "scan no longer stored" in words(scanvar("action=report", report=True))
    assert not (run.out / "report" / first).exists()
    assert (run.out / "report/mine.txt").exists()


def test_a_large_cohort_shows_its_worst_slides_and_says_so(scanvar, shifted, monkeypatch):
    monkeypatch.setattr(gallery, "_MOST_TILES", 8)
    text = words(scanvar(*shifted, report=True))
    assert re.findall(r"masks-single on (s\d)", text) == ["s9", "s8"]
    assert "Only the worst 2 of its 10 slides" in text


def test_a_fault_while_drawing_costs_no_result(scanvar, shifted, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no ink")

    with monkeypatch.context() as patch:
        patch.setattr(page, "make_page", fail)
        run = scanvar(*shifted, report=True)
    assert all(part in run.text for part in ("mean MCC", "was not updated", "no ink"))
    assert len(run.table("scores")) == 40
    with monkeypatch.context() as patch:
        patch.setitem(drawing.KINDS, "strips", fail)
        assert "no ink" in scanvar("action=report", report=True, fails=True).text
    assert all(part in words(run) for part in ("Could not be made", "degrades on worse"))
    assert "Could not be made" not in words(scanvar(*shifted, report=True))
    assert "was not refreshed" in scanvar(*shifted).text


def test_figures_reach_mlflow_even_if_they_come_later(scanvar, shifted):
    scanvar(*shifted, mlflow=True)
    run = scanvar(*shifted, mlflow=True, report=True)
    client = MlflowClient(f"sqlite:///{run.out / 'mlflow.db'}")
    (parent,) = client.search_runs([client.get_experiment_by_name("scanvar").experiment_id])
    sent = {Path(file.path).name for file in client.list_artifacts(parent.info.run_id, "figures")}
    assert sent == {"heat-map.svg", "paired.svg", "posthoc.svg"}


def test_a_recommendation_follows_the_findings(scanvar, demo, tmp_path):
    cohort = copy_cohort(demo, tmp_path / "c", lambda row: row if row["scanner"] in "AD" else None)
    study = tmp_path / "study.yaml"
    study.write_text("recommend: true\nexperiments: {a: {}, b: {normalisation: reinhard}}")
    common = f"cohort={cohort}", "method=hct", "folds=2", "source=A", "fold=0"
    run = scanvar(*common, f"study_file={study}", report=True)
    html = (run.out / "report.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", html)[:2] == ["Findings", "Recommendation"]
    advice = read_csv(*run.out.glob("study-*/recommendation.csv"))
    assert [row["has"] for row in advice] == ["nothing", "images"]
    assert all(f"{row['has']} {row['name']} {row['measure']}" in words(run) for row in advice)
