"""Whether `overview_mpp` suits a cohort's scans, and what would."""

from scanvar_runner.errors import UserError


class WrongResolution(UserError):
    """A scan whose overview would be too small or too large."""

    def __init__(self, message: str, size_um: tuple[float, float], mpp: float) -> None:
        super().__init__(message)
        self.size_um, self.mpp = size_um, mpp
