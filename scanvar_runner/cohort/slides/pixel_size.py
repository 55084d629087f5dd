"""Which pixel size to go by, and when a file's own is not to be believed."""

import math

from scanvar_runner.cohort.scan import ScannerSettings
from scanvar_runner.cohort.slides.raster import Raster
from scanvar_runner.errors import UserError

PLAUSIBLE_MPP = (0.05, 250.0)
LARGEST_GLASS_MM = 210  # whole mounts come on up to 6 × 8 inches
_MOST_OBLONG = 4
# What screens, cameras and drawing programs write. The first two are 5 and 10 px per mm.
_DEFAULT_DPI = (
    127, 254, 72, 96, 120, 144, 168, 180, 192, 216, 220, 240, 288, 314, 330, 360, 384, 480, 576,
    720, 960, 1200, *range(100, 1001, 50),
)  # fmt: skip


def pixel_size(
    raster: Raster, manifest_mpp: float | None, scanner: ScannerSettings
) -> tuple[tuple[float, float], str]:
    """In µm along the upright x and y, and where it comes from."""
    if manifest_mpp is not None:
        return (manifest_mpp, manifest_mpp), "manifest"
    cause = "It does not state its pixel size"
    if raster.mpp:
        doubt = _doubt(raster.mpp, (raster.bounds_px or (0, 0, *raster.levels[0].size_px))[2:])
        if doubt is None:
            return raster.turned(raster.mpp), "file"
        claim = " × ".join(dict.fromkeys(f"{value:.5g}" for value in raster.mpp))
        cause = f"It claims {claim} µm/px, {doubt}"
    if scanner.mpp is not None:
        return (scanner.mpp, scanner.mpp), "scanner"
    raise UserError(
        f"{cause}. Give the µm per pixel in the manifest's `mpp` column, "
        "or as `mpp` in the scanner's settings."
    )


def _doubt(mpp: tuple[float, float], size_px: tuple[int, ...]) -> str | None:
    low, high = PLAUSIBLE_MPP
    if not all(low <= value <= high for value in mpp):
        return f"outside the plausible {low:g}–{high:g}"
    for dpi in _DEFAULT_DPI:
        if math.isclose(25400 / mpp[0], dpi, rel_tol=1e-3):
            return f"which is a program's default of {dpi} dpi"
    if max(mpp) > _MOST_OBLONG * min(mpp):
        return "which no camera's pixels are shaped like"
    side_mm = max(value * side for value, side in zip(mpp, size_px, strict=True)) / 1000
    if side_mm > LARGEST_GLASS_MM:
        return f"which makes it {side_mm:.0f} mm long, more than any glass slide"
    return None
