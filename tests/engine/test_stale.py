"""An edited file never returns the old numbers, and a moved one recomputes nothing."""

import os
import shutil

import numpy as np
import pytest
import tifffile
from commands import write_csv
from painted import NODE, painted_cohort
from PIL import Image

from scanvar_runner.cohort.fingerprint import fingerprint
from scanvar_runner.scans import readers


@pytest.fixture
def large(tmp_path):
    """An uncompressed slide of 48 MB with one square of tissue, and its manifest."""
    (folder := tmp_path / "lab").mkdir()
    rgb = np.full((4000, 4000, 3), 240, np.uint8)
    rgb[1000:3000, 1000:3000] = 140, 80, 160
    tifffile.imwrite(folder / "s.tif", rgb, rowsperstrip=16)
    Image.fromarray(rgb[::8, ::8, 0] < 200).save(folder / "s.png")
    row = {"slide": "s", "scanner": "S", "image": "s.tif", "annotation": "s.png", "mpp": 8}
    return write_csv(folder / "cohort.csv", [row])


def test_an_edit_between_the_samples_of_a_large_slide_is_seen(scanvar, large, tmp_path):
    def dice(run):
        return {(r["method"], r["status"]): r["dice_mean"] for r in run.table("summary")}

    scanvar(f"cohort={large}", "method=hac", "overview_mpp=64")
    before = dice(scanvar(f"cohort={large}", "method=hct"))
    moved = shutil.copytree(large.parent, tmp_path / "elsewhere/lab") / large.name
    assert "Computed 0 results" in scanvar(f"cohort={moved}", "method=hct").text

    slide = moved.with_name("s.tif")
    sampled, times = fingerprint(slide), slide.stat()
    pixels = tifffile.memmap(slide)
    pixels[368:400, 1000:3000] = 140, 80, 160
    pixels.flush()
    del pixels
    os.utime(slide, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert fingerprint(slide) == sampled
    after = dice(scanvar(f"cohort={moved}", "method=hct"))
    assert after.keys() == {("hac", "outdated"), ("hct", "complete")}
    assert after["hct", "complete"] < before["hct", "complete"]


def test_a_cached_rerun_reads_no_large_slide(scanvar, large, monkeypatch):
    from scanvar_runner.cohort.slides import reader

    reads, read = [], reader.read_overview
    monkeypatch.setattr(reader, "read_overview", lambda *given: reads.append(1) or read(*given))
    for action in "check", "run", "run":
        scanvar(f"cohort={large}", "method=hct", f"action={action}")
    assert len(reads) == 1


def test_a_corrected_scanner_file_outdates_what_the_old_one_gave(scanvar, tmp_path):
    cohort = painted_cohort(tmp_path / "c", [(0, "A", NODE, NODE, {"mpp": ""})])

    def current(mpp):
        (tmp_path / "lab.yaml").write_text(f"A: {{mpp: {mpp}}}")
        scores = scanvar(cohort, "method=hct", "scanner=lab.yaml").table("scores")
        return [round(float(row["true_mm2"]), 1) for row in scores if row["status"] == "complete"]

    assert [current(mpp) for mpp in (32, 64, 32)] == [[3.7], [14.7], [3.7]]


@pytest.mark.parametrize(
    ("reader", "kinds"), [("tiff", set()), ("asap", {"annotation", "pairing", "scores"})]
)
def test_a_revised_reader_recomputes_only_what_it_read(scanvar, demo, monkeypatch, reader, kinds):
    command = f"cohort={demo}", "method=hct", "target=A", "fold=0"
    before = set((out := scanvar(*command).out).glob("store/*/*"))
    monkeypatch.setitem(readers.REVISED, reader, 2)
    scanvar(*command)
    assert {path.parent.name for path in set(out.glob("store/*/*")) - before} == kinds
