"""The steps that say where tiles lie. Pixels are never stored, but read again as needed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from scanvar_runner.cohort.overview import scaled
from scanvar_runner.colour.picture import Picture
from scanvar_runner.engine.keys import digest
from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.scans.aligning import Register
from scanvar_runner.scans.overview import ReadOverview
from scanvar_runner.tiles.settings import TileSettings

if TYPE_CHECKING:
    from scanvar_runner.cohort.slides.regions import Regions


class DrawTiles(Step):
    """Squares of a grid, drawn by seed on a scan's tissue, and kept in reading order."""

    kind: ClassVar = "tiles"
    imports: ClassVar = ("tiles.matching",)
    scan: ReadOverview
    tiles: TileSettings

    @property
    def title(self) -> str:
        return "drawing tiles of {} on {}".format(*self.scan.name)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.colour.tissue import slide_glass
        from scanvar_runner.tiles.matching import on_tissue, tile_scale

        overview, tiles = self.scan.overview(work), self.tiles
        glass = slide_glass(overview.rgb, overview.scanned)
        scale = tile_scale(overview.geometry, tiles.mpp)
        cells = on_tissue(overview, glass, tiles.px * scale, tiles.least_tissue)
        order = np.random.default_rng(
            int(digest([tiles.seed, self.scan.scan.slide]), 16)
        ).permutation(len(cells))
        cells = cells[np.sort(order if tiles.per_slide == "all" else order[: tiles.per_slide])]
        facts = {"count": len(cells), "scale": scale.tolist(), "glass": glass.tolist()}
        return Result(facts, {"cells": cells.astype(np.int32)})

    def opened(self) -> AbstractContextManager["Regions"]:
        from scanvar_runner.cohort.slides.regions import open_regions

        return open_regions(self.scan.scan.image, icc=self.scan.scanner.icc)


class Chunk(Step):
    """Some of a scan's tiles: its own, or the twins of another scan's.

    Chunks are what runs side by side, and what is kept when a run is stopped. Its `matrices` place
    each tile, and its `states` say which were found.
    """

    kind: ClassVar = "chunk"
    imports: ClassVar = ("tiles.matching",)
    on: DrawTiles
    span: tuple[int, int]  # among the tiles that were drawn

    @property
    def title(self) -> str:
        return "placing tiles {} to {} of {} on {}".format(*self.span, *self.on.scan.name)

    def run(self, work: Workspace) -> Result:
        drawn, corner = work.load(self.on), self.on.scan.geometry(work).bounds_px[:2]
        scale = np.array(drawn.facts["scale"])
        corners = corner + drawn.arrays["cells"][slice(*self.span)] * self.on.tiles.px * scale
        matrices = np.reshape([scaled(scale, own) for own in corners], (-1, 3, 3))
        return Result({}, {"matrices": matrices, "states": np.zeros(len(matrices), np.uint8)})

    def found(self, work: Workspace) -> np.ndarray:
        return work.load(self).arrays["states"] == 0

    def pictures(self, work: Workspace, chosen: np.ndarray | None = None) -> Iterator[Picture]:
        """Of the tiles that were found, or of those `chosen` by position or by mask."""
        matrices = work.load(self).arrays["matrices"][
            self.found(work) if chosen is None else chosen
        ]
        glass = np.array(work.facts(self.on)["glass"])
        with self.on.opened() as regions:
            for matrix in matrices:
                work.check_stopped()
                yield Picture(*regions.read(matrix[:2], self.on.tiles.px), glass)


class MatchedChunk(Chunk):
    """Carried over by the overviews' registration, and then refined at the tiles' resolution."""

    twins: Chunk
    registration: Register

    @property
    def effort(self) -> float:
        return 0.006 * (self.span[1] - self.span[0])

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.tiles import matching

        tiles, px = work.load(self.twins).arrays["matrices"], self.on.tiles.px
        states = np.full(len(tiles), matching.UNMATCHED, np.uint8)
        if (found := self.registration.onto(self.on.scan, work)) is None:
            return Result({}, {"matrices": tiles, "states": states})
        own, other = (drawn.scan.geometry(work) for drawn in (self.on, self.twins.on))
        between = own.to_level0 @ np.vstack([found.matrix, (0, 0, 1)])
        matrices = between @ np.linalg.inv(other.to_level0) @ tiles
        radius_px = matching.search_px(own, self.on.tiles.mpp)
        with self.twins.on.opened() as source, self.on.opened() as target:
            for n, tile in enumerate(tiles):
                work.check_stopped()
                states[n], matrices[n] = matching.refined(
                    source, tile, target, matrices[n], px, radius_px
                )
        return Result({}, {"matrices": matrices, "states": states})
