"""`task=tiles` on two copies of a synthetic slide of 10 gigapixels."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench, Check, Row, measured
from benchmarks.slide_files import write_giant

_TILES = 1000, 10_000
_MOST_MB, _MOST_GROWTH = 1500, 12


def rows(bench: Bench) -> Iterator[Row]:
    shutil.copy(write_giant(bench.folder / "A.tif"), bench.folder / "B.tif")
    (cohort := bench.folder / "cohort.csv").write_text("slide,scanner,image\ns,A,A.tif\ns,B,B.tif")
    limit_s = None
    for count in _TILES:
        command = f"cohort={cohort}", "task=tiles", "method=crowding", f"tiles.per_slide={count}"
        quiet = f"out={bench.folder / str(count)}", "mlflow.enabled=false"
        run = bench.once(partial(measured, "memory", *command, *quiet))
        check = Check(run.result < _MOST_MB, f"{run.result:.0f} MB at most")
        yield Row(
            f"{count:,} twin tiles, drawn, matched and segmented",
            run.seconds,
            check=check,
            limit_s=limit_s,
        )
        limit_s = round(_MOST_GROWTH * run.seconds)
