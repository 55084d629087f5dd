import numpy as np
import openslide
from commands import read_csv

from scanvar_runner.cohort.demo.writer import write_demo


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_seed_alone_decides_the_files(tmp_path):
    for name, seed in ("first", 0), ("again", 0), ("other", 1):
        write_demo(tmp_path / name, slides=1, seed=seed)
    assert contents(tmp_path / "first") == contents(tmp_path / "again")
    assert contents(tmp_path / "first") != contents(tmp_path / "other")


def test_scans_are_pyramids_with_their_own_pixel_sizes_and_one_is_pale(demo):
    slides = {n: openslide.OpenSlide(demo.parent / n / "synthetic-01.tif") for n in "ABCD"}
    assert all(slide.level_count == 3 for slide in slides.values())
    assert len({slide.properties["openslide.mpp-x"] for slide in slides.values()}) == 4
    green = {n: np.array(slide.get_thumbnail((200, 200)))[..., 1] for n, slide in slides.items()}
    density = {n: np.log(np.median(g) / np.percentile(g, 2)) for n, g in green.items()}
    assert 0.3 < density["D"] / density["A"] < 0.5
    rows = read_csv(demo)
    assert len({row["patient"] for row in rows}) < len({row["slide"] for row in rows})
