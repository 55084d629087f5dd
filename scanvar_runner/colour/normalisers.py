"""The options of the `normalisation` group. Each imports what it needs only when it works."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from scanvar_runner.colour.picture import P, Picture
from scanvar_runner.errors import UserError
from scanvar_runner.options import ADDED, Choice, Count, NonNegative, Positive, Share, options

if TYPE_CHECKING:
    import numpy as np

    from scanvar_runner.colour.pixels import ColourMap, Sample

Statistics = Mapping[str, "np.ndarray"]
Pixels = Literal["tissue", "all"]

_OWN = "own/"  # in a stored map, marks the statistics of the scanner that it recolours


@options
class MosaicSettings:
    tiles: Annotated[Count, Field(le=16384)] = 1024  # of each kind: node and background
    tile_px: Annotated[Count, Field(ge=8, le=256)] = 16


class Normaliser(Choice, ABC):
    """Makes a scan look as if from another scanner."""

    paired: ClassVar[bool] = False  # whether it is fitted to slides that both scanners have

    @property
    def fits_each_scanner(self) -> bool:
        """Whether it has one map for each scanner, which is wrong for any other."""
        return self.paired

    @abstractmethod
    def apply(self, picture: P, reference: Statistics) -> P | None:
        """A recoloured copy, of the same class; None if there is too little stain to fit."""


@options
class Calibration(Normaliser):
    """One map for all scans of a scanner, so that differences between slides are left alone."""

    paired: ClassVar = True
    imports: ClassVar = ("colour.calibration",)
    tone_curve: bool
    most_slides: Count
    sample_px: Annotated[Count, Field(ge=100)]

    def apply(self, picture: P, reference: Statistics) -> P:
        from scanvar_runner.colour.calibration import calibrated

        return calibrated(picture, reference)


@options
class MosaicNormaliser(Normaliser):
    """Maps colour statistics onto those of a mosaic of the source scanner's training slides.

    With `statistics="scanner"` they are those of a mosaic of the target's training slides, and all
    its scans share one map. With "scan" each scan is mapped by its own, which makes its darkest
    tissue look like a node. A subclass writes `describe_colours` and `colour_map`.
    """

    mosaic: MosaicSettings = Field(default_factory=MosaicSettings)
    pixels: Pixels = "tissue"
    fewest_px: Annotated[Count, Field(ge=16)] = 256
    sample_px: Annotated[Count, Field(ge=1000)] = 50_000
    faintest_share: Share = 0.15  # for pixels=tissue
    # Our config files say "scanner". A record that lacks this setting was fitted to each scan.
    statistics: Literal["scanner", "scan"] = field(default="scan", metadata=ADDED, kw_only=True)

    @property
    def fits_each_scanner(self) -> bool:
        return self.statistics == "scanner"

    def reference(self, mosaic: Picture) -> dict[str, "np.ndarray"]:
        """What `apply` needs to know of a scanner."""
        statistics = self.describe(mosaic)
        if statistics is None:
            raise UserError(
                f"{type(self).__name__} found too little stained tissue in a scanner's "
                "mosaic. Check that its training slides show H&E in colour, lower overview_mpp "
                "if they are tiny, or use normalisation=none."
            )
        return statistics

    def between(self, own: Statistics, reference: Statistics) -> dict[str, "np.ndarray"]:
        """What `apply` needs for `statistics="scanner"`, from the target's and the source's."""
        return {**reference, **{_OWN + name: own[name] for name in own.keys() - {"mosaic"}}}

    def apply(self, picture: P, reference: Statistics) -> P | None:
        from scanvar_runner.colour.pixels import recoloured

        fitted = {n.removeprefix(_OWN): v for n, v in reference.items() if n.startswith(_OWN)}
        own = fitted if self.fits_each_scanner else self.describe(picture)
        if own is None:
            return None
        return recoloured(picture, self.colour_map(own, reference))

    def describe(self, picture: Picture) -> dict[str, "np.ndarray"] | None:
        """This method's description of the picture's colours; None if it cannot be fitted."""
        from scanvar_runner.colour.pixels import scanned_sample, tissue_sample

        if self.pixels == "tissue":
            sample = tissue_sample(picture, self.fewest_px, self.sample_px, self.faintest_share)
        else:
            sample = scanned_sample(picture, self.fewest_px, self.sample_px)
        return None if sample is None else self.describe_colours(sample)

    def describe_colours(self, sample: "Sample") -> dict[str, "np.ndarray"] | None:
        """Statistics of a mosaic or of one scan, as named arrays; None if it cannot be fitted.

        `sample.rgb` is (n, 3) uint8: tissue pixels, or with `pixels=all` any scanned ones.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method describe_colours.")

    def colour_map(self, own: Statistics, reference: Statistics) -> "ColourMap":
        """A function from (n, 3) uint8 colours of a scan to those that it should have.

        Both arguments come from `describe_colours`: of the target, and of the source's mosaic.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method colour_map.")


@options
class StainNormaliser(MosaicNormaliser):
    """Separates two stains, scales each, and renders them in the reference's stains."""

    concentration_percentile: Annotated[Positive, Field(ge=50, le=100)] = 99
    lightest_share: Share = 0.8  # for pixels=all

    def describe_colours(self, sample: "Sample") -> dict[str, "np.ndarray"] | None:
        from scanvar_runner.colour.stain_transfer import darker_than, describe

        stained = sample if self.pixels == "tissue" else darker_than(sample, self.lightest_share)
        stains = self._stains(stained.density) if len(stained.rgb) else None
        if stains is None:
            return None
        return describe(sample, stains, self._l1_weight(), self.concentration_percentile)

    def colour_map(self, own: Statistics, reference: Statistics) -> "ColourMap":
        from scanvar_runner.colour.stain_transfer import colour_map

        return colour_map(own, reference, self._l1_weight())

    @abstractmethod
    def _stains(self, density: "np.ndarray") -> "np.ndarray | None": ...

    def _l1_weight(self) -> float | None:
        """Of non-negative concentrations; None for plain least squares."""
        return None


@options
class Macenko(StainNormaliser):
    angle_percentile: Annotated[NonNegative, Field(lt=50)] = 1

    def _stains(self, density: "np.ndarray") -> "np.ndarray | None":
        from scanvar_runner.colour.unmixing import extreme_stains

        return extreme_stains(density, self.angle_percentile)


@options
class Vahadane(StainNormaliser):
    stain_l1_weight: Positive = 0.1
    concentration_l1_weight: NonNegative = 0.01
    most_iterations: Count = 300

    def _stains(self, density: "np.ndarray") -> "np.ndarray | None":
        from scanvar_runner.colour.unmixing import sparse_stains

        return sparse_stains(density, self.stain_l1_weight, self.most_iterations)

    def _l1_weight(self) -> float:
        return self.concentration_l1_weight


@options
class Reinhard(MosaicNormaliser):
    """Matches the mean and standard deviation in CIELAB."""

    imports: ClassVar = ("colour.lab_transfer",)
    fade_share: Share = 0.3  # for pixels=tissue

    def describe_colours(self, sample: "Sample") -> dict[str, "np.ndarray"]:
        from scanvar_runner.colour.lab_transfer import describe

        return describe(sample)

    def colour_map(self, own: Statistics, reference: Statistics) -> "ColourMap":
        from scanvar_runner.colour.lab_transfer import colour_map

        return colour_map(own, reference, self.fade_share if self.pixels == "tissue" else None)
