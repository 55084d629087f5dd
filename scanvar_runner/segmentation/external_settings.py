"""What a user declares about a model that was made elsewhere."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from scanvar_runner.cohort.fingerprint import fingerprint
from scanvar_runner.errors import UserError
from scanvar_runner.options import ADDED, UNKEYED, Count, Positive, Share, Whole, options


@options
class ExternalSettings:
    path: Path = field(metadata=UNKEYED)
    input_px: Annotated[Count, Field(ge=8, le=8192)]
    scaling: Literal["unit", "byte", "signed", "imagenet", "custom"]
    output: Literal["logits", "probabilities", "multilabel", "classes"]
    mean: tuple[float, float, float] | None
    std: tuple[Positive, Positive, Positive] | None
    foreground: Whole | None
    layout: Literal["nchw", "nhwc"]
    fit: Literal["pad", "stretch", "tiles"]
    threshold: Share
    output_name: str | None = field(default=None, metadata=ADDED)
    margin_px: Whole | None = field(default=None, metadata=ADDED)
    content: str = field(init=False, default="")  # the fingerprint of its files

    def __post_init__(self) -> None:
        if {self.mean is None, self.std is None} != {self.scaling != "custom"}:
            raise UserError(
                "Give method.mean and method.std with method.scaling=custom, and only then."
            )
        if self.output == "classes" and self.foreground is None:
            raise UserError("With method.output=classes, set method.foreground to the object's.")
        if self.input_px - 2 * (self.margin_px or 0) < 2:
            raise UserError("method.margin_px leaves nothing of method.input_px. Lower it.")
        path = self.path.expanduser()
        if path.suffix.lower() not in (".onnx", ".pt2") or not path.is_file():
            raise UserError(
                f"method.path={self.path} is no .onnx or .pt2 file. Give the path of one."
            )
        object.__setattr__(self, "path", path)
        object.__setattr__(
            self, "content", " ".join(fingerprint(file, whole=True) for file in _model_files(path))
        )


def _model_files(path: Path) -> list[Path]:
    """ONNX may keep its weights in other files, which it names."""
    if path.suffix.lower() != ".onnx":
        return [path]
    import onnx
    from google.protobuf.message import DecodeError

    try:
        tensors = onnx.load(path, load_external_data=False).graph.initializer
    except DecodeError as error:
        raise UserError(f"{path.name} is damaged or no ONNX file. Export it again.") from error
    names = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    return [path, *(path.parent / name for name in sorted(names))]
