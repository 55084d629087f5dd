"""The options of the `method` group under `task=mitosis`, and their budget."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from scanvar_runner.cohort.fingerprint import fingerprint
from scanvar_runner.errors import UserError
from scanvar_runner.options import (
    ADDED,
    UNKEYED,
    Choice,
    Count,
    NonNegative,
    Positive,
    Share,
    options,
)
from scanvar_runner.training.encoders import PretrainedEncoder

if TYPE_CHECKING:
    from scanvar_runner.mitosis.transformer import Transformer


@options
class ClassifierBudget:
    name: str
    width: Count
    depth: Count
    heads: Count
    batch_size: Count
    epochs: Count
    pretrain_epochs: Count
    learning_rate: Positive
    weight_decay: NonNegative

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise UserError(f"budget.width={self.width} must be a multiple of {self.heads} heads.")


@options
class SelfSupervision(Choice):
    """An encoder that learnt to fill in hidden patches, here or in a checkpoint."""

    hidden_share: Share
    checkpoint: Path | None = field(metadata=UNKEYED)
    content: str = field(init=False, default="")  # the checkpoint's fingerprint

    def __post_init__(self) -> None:
        if self.checkpoint is not None:
            if not (path := self.checkpoint.expanduser()).is_file():
                raise UserError(f"encoder={self.checkpoint} is not a file. Give a checkpoint.")
            object.__setattr__(self, "checkpoint", path)
            object.__setattr__(self, "content", fingerprint(path, whole=True))


@options
class VisionTransformer(Choice):
    crop_px: Count
    patch_px: Annotated[Count, Field(ge=2)]
    stain_jitter: Annotated[NonNegative, Field(lt=1)]  # each HED stain is scaled by 1 ± this
    start: SelfSupervision | None
    # The SD of the window over which patches are pooled. With None the class token is read.
    focus_px: Positive | None = field(default=None, metadata=ADDED)

    def __post_init__(self) -> None:
        if self.crop_px % self.patch_px or self.crop_px == self.patch_px:
            raise UserError(
                f"method.crop_px={self.crop_px} must hold two or more whole patches of "
                f"{self.patch_px} px a side."
            )

    def try_out(self, budget: ClassifierBudget) -> None:
        """Raise now, once, if its checkpoint would make every training fail."""
        if self.start and self.start.checkpoint:
            from scanvar_runner.mitosis.transformer import load_encoder

            load_encoder(self.architecture(budget, 0).build(None), self.start.checkpoint)

    def architecture(self, budget: ClassifierBudget, classes: int) -> "TransformerArchitecture":
        sizes = budget.width, budget.depth, budget.heads
        return TransformerArchitecture(self.crop_px, self.patch_px, *sizes, classes, self.focus_px)


@dataclass(frozen=True)
class TransformerArchitecture:
    input_px: int
    patch_px: int
    width: int
    depth: int
    heads: int
    classes: int  # 0 for an encoder alone
    focus_px: float | None = field(default=None, metadata=ADDED)

    @property
    def fits_one_core(self) -> bool:
        return self.width * self.depth <= 512

    @property
    def seconds_per_image(self) -> float:
        """Roughly, in training on a laptop."""
        return 3e-4 + (self.input_px / self.patch_px * self.width) ** 2 * self.depth * 7e-10

    def build(self, seed: int | None) -> "Transformer":
        from scanvar_runner.mitosis.transformer import Transformer

        return Transformer(**vars(self), seed=seed)


@options
class EncoderClassifier(PretrainedEncoder):
    """A logistic regression on a frozen encoder's features of the cell at a crop's centre."""

    crop_px: Count
    input_px: Annotated[Count, Field(le=1024)]  # crops are resized to the nearest whole cells
    focus_px: Positive  # the SD of the window over which cells are pooled, in the crop's pixels
    depths: Annotated[tuple[Annotated[Positive, Field(le=1)], ...], Field(min_length=1)]
