"""Whether `overview_mpp` suits a cohort's scans, and what would."""

import math
from collections.abc import Sequence
from statistics import median

from scanvar_runner.cohort import limits
from scanvar_runner.cohort.problems import Problem
from scanvar_runner.errors import UserError

# Of the long side of a typical scan's overview.
_USELESS_PX, _DOUBTFUL_PX, _GOOD_PX = 32, 64, 512


class WrongResolution(UserError):
    """A scan whose overview would be too small or too large."""

    def __init__(self, message: str, size_um: tuple[float, float], mpp: float) -> None:
        super().__init__(message)
        self.size_um, self.mpp = size_um, mpp


def resolution_problem(
    sizes: Sequence[tuple[tuple[float, float], float]], overview_mpp: float
) -> Problem | None:
    """One problem for a cohort most of whose scans do not suit. Each has its size in µm and `mpp`.

    A few that do not suit are more likely to have a wrong `mpp`, and keep their own errors.
    """
    if not sizes:
        return None
    width_um, height_um = sorted((size for size, _ in sizes), key=max)[len(sizes) // 2]
    long_um, native_mpp = max(width_um, height_um), median(mpp for _, mpp in sizes)
    refused = sum(not _fits(size, overview_mpp) for size, _ in sizes)
    is_coarse = overview_mpp >= 2 * native_mpp and long_um / overview_mpp < _DOUBTFUL_PX
    is_error = 2 * refused > len(sizes) or (
        is_coarse and (refused > 0 or long_um / overview_mpp < _USELESS_PX)
    )
    better = float(f"{max(native_mpp, 2 ** round(math.log2(long_um / _GOOD_PX))):.3g}")
    if not (is_error or is_coarse) or (is_error and not _fits((width_um, height_um), better)):
        return None
    message = (
        f"The scans cover about {width_um / 1000:.3g} × {height_um / 1000:.3g} mm, which at "
        f"overview_mpp={overview_mpp:g} is {width_um / overview_mpp:.0f} × "
        f"{height_um / overview_mpp:.0f} px: too {'large' if better > overview_mpp else 'small'} "
        f"to segment{'' if is_error else ' well'}. Use overview_mpp={better:g}, or correct `mpp` "
        "if that is not their size."
    )
    return Problem("cohort", message, is_error)


def _fits(size_um: tuple[float, float], overview_mpp: float) -> bool:
    width, height = (round(side_um / overview_mpp) for side_um in size_um)
    return (
        min(width, height) >= limits.OVERVIEW_MIN_SIDE_PX and width * height <= limits.OVERVIEW_PX
    )
