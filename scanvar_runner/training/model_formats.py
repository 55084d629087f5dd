"""Which kind of model a file holds. Its content tells, since `.pt` is the suffix of most kinds."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from scanvar_runner.errors import UserError

if TYPE_CHECKING:
    import numpy as np

IN_TRAINING = "it was exported in training mode; call .eval() first"
_GIVE = (
    "Give an ONNX file, one from torch.export.save, TorchScript, or a state_dict or Lightning "
    "checkpoint with method.module."
)
_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer, not the model. Fetch that with git lfs pull.",
    b"\x89HDF": "an HDF5 file, as Keras writes. Convert the model to ONNX.",
}


class Format(Enum):
    ONNX = "ONNX"
    EXPORTED = "torch.export"
    SCRIPT = "TorchScript"
    PICKLE = "torch.save"
    SAFETENSORS = "safetensors"

    @property
    def is_weights(self) -> bool:
        return self in (Format.PICKLE, Format.SAFETENSORS)


@dataclass(frozen=True)
class LoadedModel:
    """A model of any format, ready on its device."""

    run: Callable[["np.ndarray"], dict[str, "np.ndarray"]]  # it casts to the type that it takes
    takes_integers: bool
    on_gpu: bool
    shape: tuple[int | None, ...] | None = None  # of one input picture, as far as the file fixes it
    smallest_batch: int = 1
    largest_batch: int | None = None
    batch_sizes: dict[object, int] = field(default_factory=dict)  # as trials have found them


def format_of(path: Path) -> Format:
    try:
        with path.open("rb") as file:
            head = file.read(32)
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}).") from error
    if head[4:9] == b"\0\0\0\0{":  # the length of a header, and then that header in JSON
        return Format.SAFETENSORS
    if head.startswith(b"PK"):
        return _archive_format(path)
    if head.startswith(b"\x80"):
        return Format.PICKLE
    if head.startswith(b"\x08"):
        return Format.ONNX
    for start, what in _OTHER_FILES.items():
        if head.startswith(start):
            raise UserError(f"{path.name} is {what}")
    raise UserError(f"{path.name} {'holds no model that we know' if head else 'is empty'}. {_GIVE}")


def _archive_format(path: Path) -> Format:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.split("/", 1)[-1] for name in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise UserError(f"{path.name} is damaged or cut short. Copy it again.") from error
    if names & {"archive_format", "serialized_exported_program.json"}:
        return Format.EXPORTED
    if "data.pkl" in names:
        return Format.SCRIPT if "constants.pkl" in names else Format.PICKLE
    raise UserError(f"{path.name} is a ZIP archive that PyTorch did not write. {_GIVE}")


def files_of(path: Path) -> list[Path]:
    """ONNX may keep its weights in other files, which it names."""
    if format_of(path) is not Format.ONNX:
        return [path]
    import onnx
    from google.protobuf.message import DecodeError

    try:
        tensors = onnx.load(path, "protobuf", load_external_data=False).graph.initializer
    except DecodeError as error:
        raise UserError(f"{path.name} is damaged or no ONNX file. Export it again.") from error
    names = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    return [path, *(path.parent / name for name in sorted(names))]


def check_one_input(names: list[str]) -> None:
    if len(names) != 1:
        raise ValueError(f"it takes {len(names)} inputs ({', '.join(names)}), not just an image")


def brief(error: Exception) -> str:
    """A library's error within a sentence of ours. TorchScript's ends with its cause."""
    text = str(error).strip() or type(error).__name__
    text = text.splitlines()[-1] if "Traceback of TorchScript" in text else text
    return " ".join(text.split())[:300].rstrip(".")
