"""Every feature on a small synthetic cohort and on one ten times larger, by command and by API.

The images are noisy, and unlike those that any stage was tuned on. Trainings are a few epochs of a
tiny network, so that what surrounds them shows.
"""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import SCANVAR_RUN, Bench, Row
from benchmarks.table import duration
from scanvar_runner.cohort.annotations.writing import asap_xml

_TINY = "budget=quick budget.width=4 budget.input_px=64 budget.epochs=4 budget.finetune_epochs=1"
_PAIR = "source=S0 target=S0,S1 partner=S1 fold=0"
_REGIMES = "single", "pooled", "finetune", "adversarial", "mixup", "adabn", "robust"
_FOR_SCANS = {
    "check": "action=check",
    "hct": "method=hct",
    "hac": "method=hac",
    **{n: f"method=hct normalisation={n} {_PAIR}" for n in ("macenko", "vahadane", "reinhard")},
    "calibrate": f"method=hct normalisation=calibrate {_PAIR}",
    "probe": "method=hct probe=greyscale",
    **{name: f"regime={name} {_TINY} {_PAIR}" for name in _REGIMES},
    "agreement": "action=agreement",
    "predict": "action=predict experiment=unet-single source=S0",
    "report, with MLflow": "action=report report=true mlflow.enabled=true",
}
_FOR_CROPS = {
    "mitosis check": "action=check",
    "mitosis": "probe=greyscale repeats=1 budget.epochs=2",
    "mitosis report": _FOR_SCANS["report, with MLflow"],
}
_IN_ONE_PROCESS = """
import json, sys, time
from scanvar_runner import api
seconds = []
for arguments in json.loads(sys.argv[1]):
    started = time.perf_counter()
    api.run(*arguments)
    seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))
"""


def rows(bench: Bench) -> Iterator[Row]:
    many = [_cohort(bench.folder / f"{n}", n, 10, 256) for n in (40, 400)]
    yield from _grown(bench, "4,000 scans on ten scanners", _FOR_SCANS, many)
    wide = [_cohort(bench.folder / f"{side} px", 10, 2, side) for side in (950, 3000)]
    yield from _grown(
        bench, "20 scans of 3,000 px", _FOR_SCANS | {"profile": "action=profile"}, wide
    )
    crops = [["task=mitosis", f"demo.slides={n}"] for n in (100, 1000)]
    yield from _grown(bench, "18,000 crops", _FOR_CROPS, crops)


def _grown(
    bench: Bench, size: str, features: Mapping[str, str], cohorts: list[list[str]]
) -> Iterator[Row]:
    def commands(cohort: list[str], out: str) -> list[list[str]]:
        quiet = "report=false", "mlflow.enabled=false", "mlflow.uri=null"
        common = [*cohort, f"out={bench.folder / size / out}", *quiet]
        return [common + own.split() for own in features.values()]

    small, large = (
        [bench.once(partial(_peak_mb, command)) for command in commands(cohort, f"command {n}")]
        for n, cohort in enumerate(cohorts)
    )
    by_api = [_api_s(commands(cohort, f"api {n}")) for n, cohort in enumerate(cohorts)]
    for name, few, all_, few_s, all_s in zip(features, small, large, *by_api, strict=True):
        note = (
            f"{all_.result:,} MB; API {duration(all_s)}. A tenth of it: {duration(few.seconds)}, "
            f"{few.result:,} MB; API {duration(few_s)}"
        )
        yield Row(f"{name}, {size}", all_.seconds, note=note, limit_s=round(10 * few.seconds))


def _peak_mb(arguments: list[str]) -> int:
    command = [os.environ["SCANVAR_PYTHON"], *SCANVAR_RUN, *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_maxrss // 1024


def _api_s(commands: list[list[str]]) -> list[float]:
    command = [os.environ["SCANVAR_PYTHON"], "-P", "-c", _IN_ONE_PROCESS, json.dumps(commands)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def _cohort(folder: Path, slides: int, scanners: int, side: int) -> list[str]:
    """The first scanner's scans have a second reading."""
    folder.mkdir()
    lines = ["slide,scanner,image,annotation,annotator,mpp,synthetic"]
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    for slide in range(slides):
        rng = np.random.default_rng(slide)
        radii = side * (0.22 + 0.05 * np.sin(3 * turn + rng.random(1) * 6) + 0.02 * rng.random(60))
        outline = (
            side * rng.uniform(0.42, 0.58, 2) + radii[:, None] * np.c_[np.cos(turn), np.sin(turn)]
        )
        density = np.zeros((side, side, 3), np.float32)
        cv2.circle(density, (side // 2,) * 2, side * 7 // 16, (0.15, 0.45, 0.1), cv2.FILLED)
        cv2.fillPoly(density, [outline.astype(np.int32)], (0.45, 1.1, 0.8))
        density *= cv2.resize(rng.lognormal(0, 0.3, (side // 3, side // 3)), (side, side))[
            ..., None
        ]
        for reader in range(2):
            shapes = {"node": [(outline + reader).round(2)]}
            (folder / f"{slide}-{reader}.xml").write_bytes(asap_xml(shapes, "Synthetic"))
        for scanner in range(scanners):
            gains = np.random.default_rng(scanner).uniform(0.6, 1.3, 3).astype(np.float32)
            bgr = 245 * np.exp(-density * gains) + 3 * rng.standard_normal(
                density.shape, np.float32
            )
            cv2.imwrite(folder / f"{slide}-{scanner}.jpg", bgr.clip(0, 255).astype(np.uint8))
            for reader in range(1 if scanner else 2):
                files = f"{slide}-{scanner}.jpg,{slide}-{reader}.xml"
                lines.append(f"{slide},S{scanner},{files},simulated-{reader},32,yes")
    (folder / "cohort.csv").write_text("\n".join(lines))
    return [f"cohort={folder / 'cohort.csv'}"]
