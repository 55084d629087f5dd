import shutil
from statistics import fmean

import numpy as np
import pytest
from commands import BRIEF, write_csv
from PIL import Image
from scipy import ndimage


def test_a_probe_reuses_the_weights_and_its_cost_is_the_paired_difference(scanvar, demo):
    common = f"cohort={demo}", *BRIEF, "budget.epochs=12", "source=A", "fold=[0,1]"
    scanvar(*common)
    done = scanvar(*common, "probe=greyscale")
    assert "trained 0 of 2 networks" in done.text
    mcc = {(r["probe"], r["target"], r["slide"]): float(r["mcc"]) for r in done.table("scores")}
    for row in done.table("probe_pairs"):
        slides = [slide for probe, target, slide in mcc if (probe, target) == ("none", "A")]
        changes = [
            mcc["greyscale", row["target"], s] - mcc["none", row["target"], s] for s in slides
        ]
        assert float(row["change"]) == pytest.approx(fmean(changes))
    assert any(float(row["change"]) for row in done.table("probe_pairs"))
    assert {row["probe"] for row in done.table("ranking")} == {"none"}


@pytest.fixture
def cohort(tmp_path):
    """Purple discs on pink. One scanner is pale; on another the discs lie beside their masks."""
    rng, rows = np.random.default_rng(0), []
    y, x = np.ogrid[:96, :96]
    for slide in range(10):
        disc = np.hypot(y - 48, x - rng.uniform(36, 44)) < rng.uniform(16, 22)
        Image.fromarray(disc).save(tmp_path / f"{slide}_mask.png")
        for scanner in ("home", "pale", "moved"):
            shown = np.roll(disc, 14, 1) if scanner == "moved" else disc
            density = np.where(shown[..., None], (0.9, 1.2, 0.5), (0.1, 0.35, 0.15))
            density = ndimage.gaussian_filter(density, (1, 1, 0)) * rng.normal(1, 0.03, (96, 96, 1))
            density[:6] = 0
            rgb = 250 * np.exp(-density * (0.4 if scanner == "pale" else 1))
            Image.fromarray(rgb.astype(np.uint8)).save(tmp_path / f"{slide}{scanner}.png")
            files = {"image": f"{slide}{scanner}.png", "annotation": f"{slide}_mask.png"}
            rows.append({"slide": slide, "scanner": scanner, "mpp": 32} | files)
    return write_csv(tmp_path / "cohort.csv", rows)


def test_the_study_tells_a_colour_shift_from_another_fault(scanvar, cohort, tmp_path):
    import torch

    class Dark(torch.nn.Module):
        def forward(self, rgb):
            return 50 * (0.5 - rgb[:, 1:2])

    torch.export.save(torch.export.export(Dark(), (torch.zeros(1, 3, 96, 96),)), tmp_path / "m.pt2")
    model = "method=external method.path=m.pt2 method.input_px=96 method.scaling=unit"
    arguments = f"cohort={cohort} study=colour folds=2 {model} method.output=logits".split()
    done = scanvar(*arguments, "check_scans=false", report=True)
    findings = {row["target"]: row["finding"] for row in done.table("readings")}
    assert findings == {"pale": "colour shift", "moved": "not a colour shift"}, done.text
    assert "normalising can mend it" in done.text
    rows = [r for r in done.table("probes") if r["kind"] == "density" and r["target"] == "pale"]
    assert [float(row["strength"]) for row in rows] == [0.4, 0.7, 1.4, 2.5]
    assert float(rows[-1]["change_low"]) > 0.8
    (curves,) = done.out.glob("report/*/probes-mcc.svg")
    assert "JPEG quality" in curves.read_text()

    before = (done.out / "readings.csv").read_bytes()
    shutil.rmtree(done.out / "views")
    (done.out / "readings.csv").unlink()
    scanvar("action=report")
    assert (done.out / "readings.csv").read_bytes() == before


@pytest.mark.parametrize("method", ["hct", "hac"])
def test_classical_methods_take_probes_with_a_normaliser(scanvar, cohort, method):
    arguments = f"method={method}", "probe=blur", "probe.strength=1,6", "normalisation=reinhard"
    done = scanvar(f"cohort={cohort}", *arguments, "folds=2", "source=home", "check_scans=false")
    mild, strong = (float(r["change"]) for r in done.table("probes") if r["side"] == "home")
    assert abs(mild) < abs(strong)
