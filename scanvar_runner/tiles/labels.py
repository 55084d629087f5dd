"""An annotation's classes at the resolution of tiles."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from scanvar_runner.cohort.annotations.contents import Rule, value_names
from scanvar_runner.cohort.scan import UNKNOWN
from scanvar_runner.engine.step import Result, Step, Workspace
from scanvar_runner.scans.truth import ReadMask
from scanvar_runner.tiles.applying import packed
from scanvar_runner.tiles.placing import Chunk


class LabelTiles(Step):
    """For each tile of a chunk, each pixel's place in `labels.include` from 1, or 0 if it has none.

    With no such setting, all the foreground is 1.
    """

    kind: ClassVar = "labels"
    imports: ClassVar = ("cohort.annotations.at_tiles",)
    chunk: Chunk
    annotation: ReadMask  # of the chunk's own scan

    @property
    def title(self) -> str:
        return "labelling tiles of {} on {}".format(*self.chunk.on.scan.name)

    def run(self, work: Workspace) -> Result:
        from scanvar_runner.cohort.annotations.at_tiles import classes_of_tiles

        own, px = self.annotation, self.chunk.on.tiles.px
        rule = own.rule or Rule()
        names = [(name, *value_names([name])) for name in own.labels.include]
        rules = (
            [replace(rule, include=spellings) for spellings in names] if len(names) > 1 else [rule]
        )
        matrices = work.load(self.chunk).arrays["matrices"]
        about = own.reading, own.of.geometry(work), own.labels, own.scanner
        labels, found = np.full((len(matrices), px, px), UNKNOWN, np.uint8), self.chunk.found(work)
        each = classes_of_tiles(*about, rules, matrices[found], px)
        for position, classes in zip(np.flatnonzero(found), each, strict=True):
            labels[position] = classes
        return Result(*packed(labels))


def as_classes(labels: np.ndarray, names: int, classes: int) -> np.ndarray:
    """In a model's own numbers. It has a class for the background first, or has none for it.

    An encoder has 0 `classes`. Its tiles count as background only beside a single foreground.
    """
    if classes == max(names, 1) + 1 or (not classes and names < 2):
        return labels
    return np.where(labels == UNKNOWN, labels, labels - np.uint8(1))  # which turns 0 into UNKNOWN


def majority(labels: np.ndarray) -> np.ndarray:
    """Each tile's class, if that covers over half of it."""
    counts = np.reshape([np.bincount(tile.ravel(), minlength=256) for tile in labels], (-1, 256))
    return np.where(2 * counts.max(1) > counts.sum(1), counts.argmax(1), UNKNOWN)
