"""A piece of an overview that may be ink, dust or a coverslip's edge, and its measurements."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from scanvar_runner.cohort.artefacts.hues import STEPS, Colours, Hue
from scanvar_runner.cohort.artefacts.pieces import Piece, picked
from scanvar_runner.colour.quantile import quantile

SMOOTH = 0.012  # as `Mark.roughness`; of real nodes, only small patches are smoother
_PEN_MM = (0.09, 4.0)
_LINE_MM, _HAIRLINE_MM = 6, 0.22
_FEWEST_CORE_PX = 12


@dataclass(frozen=True, eq=False)
class Mark:
    piece: Piece
    hue: Hue
    colours: Colours
    pixel_mm: float

    @property
    def width_mm(self) -> float:
        return self.piece.width_px * self.pixel_mm

    @property
    def length_mm(self) -> float:
        return self.piece.perimeter_px * self.pixel_mm / 2

    @property
    def straight_mm(self) -> float:
        return self.piece.straight_px * self.pixel_mm

    @cached_property
    def core(self) -> np.ndarray:
        """Clear of the blurred edge, or the middle line if it is too thin for that."""
        depth = self.piece.depth_px
        return depth >= min(4, 0.99 * quantile(depth[self.piece.mask], 0.7))

    @cached_property
    def density(self) -> np.ndarray:
        """Of red, green and blue, in the core."""
        own = picked(self.colours.rgb[self.piece.window], self.core)
        return self.colours.density(np.sort(own, axis=0, kind="stable")[len(own) // 2])

    @cached_property
    def peak_density(self) -> float:
        return self.colours.strength[self.piece.window][self.piece.mask].max() / STEPS

    @cached_property
    def on_tissue(self) -> float:
        """The share of its surroundings that is not bare glass, nor fat as faint."""
        around = self.colours.strength[self.piece.window][self.piece.surroundings()]
        return np.count_nonzero(around) / max(len(around), 1)

    @property
    def is_at_edge(self) -> bool:
        """Of the overview."""
        sides = zip(self.piece.window, self.colours.hues.shape, strict=True)
        return any(part.start == 0 or part.stop > side for part, side in sides)

    @property
    def is_along_edge(self) -> bool:
        """It keeps within a few millimetres of the edge that it touches."""
        return self.is_at_edge and min(self.piece.mask.shape) * self.pixel_mm < 2.5

    @cached_property
    def roughness(self) -> float:
        """The median departure from the local mean, as a share of its contrast with the glass."""
        if np.count_nonzero(self.core) < _FEWEST_CORE_PX:
            return 1.0
        grey = cv2.cvtColor(self.colours.rgb[self.piece.window], cv2.COLOR_RGB2GRAY)
        total, count = (
            cv2.boxFilter(plane, cv2.CV_32F, (11, 11), normalize=False)[self.core]
            for plane in (grey * self.core, self.core.view(np.uint8))
        )
        own = grey[self.core]
        glass = np.count_nonzero(self.colours.levels[:, 1] > 0)
        return float(np.median(np.abs(own - total / count)) / max(glass - np.median(own), 1))

    @property
    def is_pen_sized(self) -> bool:
        return self.length_mm > 0.5 and _PEN_MM[0] <= self.width_mm <= _PEN_MM[1]

    @cached_property
    def is_neat(self) -> bool:
        """Of a pen's size, with an outline that is round or sweeps along as no tissue's does."""
        if self.length_mm < 0.5 or self.piece.raggedness > 0.25 or not self.is_pen_sized:
            return False
        # A stroke's outline frays where it meets tissue, and a long one meets more.
        most = np.interp(self.length_mm, (5, 10), (0.095, 0.15))
        if self.piece.elongation < 3.7 or self.piece.raggedness < most:
            return True
        return self.is_stroke and self.roughness < SMOOTH / 2

    @property
    def is_colourless(self) -> bool:
        return np.ptp(self.density) < 0.16 * self.density.max() + 0.01

    @property
    def is_dot(self) -> bool:
        return self.piece.elongation < 4.5 and self.width_mm > 0.35

    @property
    def is_stroke(self) -> bool:
        """Long, and of one width."""
        mean_width_px = 2 * self.piece.area_px / self.piece.perimeter_px
        return (
            self.piece.elongation > 6
            and self.length_mm > 3
            and mean_width_px > 0.4 * self.piece.width_px
        )

    @property
    def is_drawn(self) -> bool:
        return self.is_stroke or (self.is_dot and self.roughness < 5 * SMOOTH)

    @property
    def may_be_pen(self) -> bool:
        return self.is_neat or (self.is_pen_sized and self.length_mm > 1 and self.on_tissue < 0.5)

    @cached_property
    def is_line(self) -> bool:
        """Thinner and straighter than any section."""
        return self.length_mm > _LINE_MM and self.is_hairline and self.straight_mm > _LINE_MM

    @property
    def is_hairline(self) -> bool:
        area_mm2 = self.piece.area_px * self.pixel_mm**2
        return area_mm2 < _HAIRLINE_MM * self.length_mm * (1 - self.piece.raggedness)

    @property
    def is_stain_coloured(self) -> bool:
        """Like haematoxylin or pigment; green, deep blue and opaque black are not."""
        red, green, blue = self.density
        if self.hue == Hue.COOL:
            return red < min(1.3 * green, 1.7) and blue > 0.14 * self.density.sum()
        return self.density.min() < 1.6
