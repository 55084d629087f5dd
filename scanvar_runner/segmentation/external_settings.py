"""What a user declares about a segmenter that was made elsewhere."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from scanvar_runner.errors import UserError
from scanvar_runner.options import ADDED, Count, Share, Whole, options
from scanvar_runner.training.model_file import ModelFile


@options
class ExternalSettings(ModelFile):
    input_px: Annotated[Count, Field(ge=8, le=8192)]
    output: Literal["logits", "probabilities", "multilabel", "classes"]
    foreground: Whole | None
    fit: Literal["pad", "stretch", "tiles"]
    threshold: Share
    margin_px: Whole | None = field(default=None, metadata=ADDED)

    def __post_init__(self) -> None:
        if self.output == "classes" and self.foreground is None:
            raise UserError("With method.output=classes, set method.foreground to the object's.")
        if self.input_px - 2 * (self.margin_px or 0) < 2:
            raise UserError("method.margin_px leaves nothing of method.input_px. Lower it.")
        super().__post_init__()
