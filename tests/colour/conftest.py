import numpy as np
import pytest

from scanvar_runner.colour.picture import Picture


class Slides:
    """Pictures made from known stains by the Beer-Lambert law, without the product's code."""

    glass = (240, 235, 238)
    stains = np.array([[0.58, 0.76, 0.29], [0.13, 0.95, 0.28]])
    stains /= np.linalg.norm(stains, axis=1, keepdims=True)
    other_stains = np.array([[0.62, 0.66, 0.42], [0.18, 0.83, 0.53]])
    other_stains /= np.linalg.norm(other_stains, axis=1, keepdims=True)
    tissue = np.s_[10:70, 10:90]

    def stained(self, stains=stains, strength=1.0, glass=glass):
        """The same tissue every time: a third each of pure stains, and a third mixed."""
        rng = np.random.default_rng(0)
        amounts = np.zeros((80, 100, 2))
        amounts[self.tissue] = rng.uniform(0.7, 1.4, (60, 80, 2)) * strength
        amounts[10:30, :, 1] = amounts[50:70, :, 0] = 0
        amounts[30:50] *= 0.6
        return self.picture(glass * np.exp(-amounts @ stains), glass)

    def blank(self, shape=(80, 100)):
        return self.picture(self.glass + np.random.default_rng(1).normal(0, 1, (*shape, 3)))

    def picture(self, values, glass=glass):
        rgb = np.clip(np.rint(values), 0, 255).astype(np.uint8)
        return Picture(rgb, np.ones(rgb.shape[:2], bool), np.array(glass, float))

    def with_margin(self, picture, margin_px, is_scanned):
        rgb = np.pad(picture.rgb, [(margin_px, margin_px)] * 2 + [(0, 0)])
        rgb[np.pad(~picture.scanned, margin_px, constant_values=True)] = picture.glass
        scanned = np.pad(picture.scanned, margin_px, constant_values=is_scanned)
        return Picture(rgb, scanned, picture.glass)


@pytest.fixture(scope="session")
def slides():
    return Slides()
