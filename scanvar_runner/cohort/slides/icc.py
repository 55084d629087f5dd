"""From a scanner's own colours to sRGB."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageCms

from scanvar_runner.errors import UserError


def to_srgb(profile: bytes | None) -> Callable[[np.ndarray], np.ndarray]:
    """A conversion of uint8 RGB, which is slow to make and quick to use."""
    if not profile:
        raise UserError("It has no ICC profile to apply. Set `icc` to false for its scanner.")
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except (ImageCms.PyCMSError, OSError) as error:
        raise UserError(
            f"Its ICC profile cannot be applied ({error}). Set `icc` to false for its scanner."
        ) from error
    return lambda rgb: np.array(transform.apply_in_place(Image.fromarray(rgb)))
