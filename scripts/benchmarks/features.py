"""Every feature on a small synthetic input and on one ten times larger, by command and by API.

The images are noisy, and unlike those that any stage was tuned on. Trainings are a few epochs of a
tiny network, so that what surrounds them shows. The features share one folder in the order given,
so `check` reads the scans for all, and `single` trains the baseline for `finetune` and `adabn`.
"""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import Bench, Growth, measured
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
    "patches": f"budget.patches=4 name=patched {_TINY} {_PAIR}",
    "agreement": "action=agreement",
    "predict": "action=predict experiment=unet-single source=S0",
    "export": "action=export experiment=hct-single-calibrate source=S0",
    "report, with MLflow": "action=report report=true mlflow.enabled=true",
    "share": "action=share to={out}-shared",
    "list": "action=list",
    "remove": "action=remove experiment=patched mlflow.enabled=true",
}
_FOR_CROPS = {
    "mitosis check": "action=check",
    "mitosis": "probe=greyscale repeats=1 budget.epochs=2",
    "mitosis report": _FOR_SCANS["report, with MLflow"],
}


def rows(bench: Bench) -> Iterator[Growth]:
    """The first cohort of each three only warms the API's process."""
    warm = _cohort(bench.folder / "warm", 10, 2, 256)
    many = [_cohort(bench.folder / f"{n} slides", n, 10, 256) for n in (40, 400)]
    yield from _grown(bench, "400 and 4,000 scans of 256 px, ten scanners", _FOR_SCANS, warm, *many)
    wide = [_cohort(bench.folder / f"{side} px", 10, 2, side) for side in (950, 3000)]
    profile = {"profile": "action=profile"}  # on ten scanners it would register 18,000 pairs
    yield from _grown(bench, "20 scans of 950 and 3,000 px", _FOR_SCANS | profile, warm, *wide)
    crops = [["task=mitosis", f"demo.slides={n}"] for n in (40, 100, 1000)]
    yield from _grown(bench, "The mitosis demo of 100 and 1,000 images", _FOR_CROPS, *crops)


def _grown(
    bench: Bench, inputs: str, features: Mapping[str, str], *cohorts: list[str]
) -> Iterator[Growth]:
    def commands(interface: str, size: int) -> list[list[str]]:
        quiet = "report=false", "mlflow.enabled=false", "mlflow.uri=null"
        out = bench.folder / inputs / f"{interface} {size}"
        own = ([word.format(out=out) for word in words.split()] for words in features.values())
        return [[*cohorts[size], f"out={out}", *quiet, *words] for words in own]

    calls = [json.dumps(command) for size in range(3) for command in commands("api", size)]
    api_s = np.reshape(measured("calls", *calls), (3, -1))[1:].T
    sized = zip(commands("command", 1), commands("command", 2), strict=True)
    for name, both, seconds in zip(features, sized, api_s, strict=True):
        runs = [bench.once(partial(measured, "memory", *command)) for command in both]
        yield Growth(inputs, name, [r.seconds for r in runs], seconds, [r.result for r in runs])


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
