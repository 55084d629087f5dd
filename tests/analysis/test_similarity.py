import cv2
import numpy as np
import pytest

from scanvar_runner.analysis.similarity import SCALE_WEIGHTS, ms_ssim, scale_count


def texture(shape, seed=0):
    rng = np.random.default_rng(seed)
    fields = [
        cv2.resize(rng.normal(0, 25, (shape[0] // grain, shape[1] // grain, 3)), shape[::-1])
        for grain in (1, 4, 16)
    ]
    return to_bytes(140 + sum(fields))


def to_bytes(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def everywhere(image):
    return np.ones(image.shape[:2], bool)


def disk(shape):
    return cv2.circle(np.zeros(shape, np.uint8), (100, 100), 90, 1, cv2.FILLED).view(bool)


CHANGES = {
    "pale": lambda image: to_bytes(255 * (image / 255) ** (0.6, 0.35, 0.7)),
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), 2),
    "shifted": lambda image: np.pad(image, ((0, 0), (3, 0), (0, 0)), "reflect")[:, :-3],
    "darker": lambda image: to_bytes(image - 60.0),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("shape", "scales"), [((384, 448), 5), ((160, 320), 4)])
def test_agrees_with_torchmetrics(change, shape, scales):
    torch = pytest.importorskip("torch")
    oracle = pytest.importorskip("torchmetrics.functional.image")
    first = texture(shape)
    second = CHANGES[change](first)
    weights = np.array(SCALE_WEIGHTS[:scales])
    expected = oracle.multiscale_structural_similarity_index_measure(
        *(torch.tensor(image).float().permute(2, 0, 1)[:, None] for image in (first, second)),
        data_range=255.0,
        **({} if scales == 5 else {"betas": tuple((weights / weights.sum()).tolist())}),
    )
    assert expected < 0.98
    assert ms_ssim(first, second, everywhere(first)) == pytest.approx(float(expected), abs=0.003)


def test_identical_images_score_one_and_opposite_ones_zero():
    image = texture((200, 200))
    assert ms_ssim(image, image, disk((200, 200))) == pytest.approx(1, abs=1e-5)
    assert ms_ssim(image, 255 - image, disk((200, 200))) == 0


def test_flat_images_score_their_luminance_term_whatever_the_mask():
    dark, light = (np.full((200, 200, 3), value, np.uint8) for value in (100, 200))
    expected = ((2 * 100 * 200 + 2.55**2) / (100**2 + 200**2 + 2.55**2)) ** SCALE_WEIGHTS[-1]
    assert ms_ssim(dark, light, disk((200, 200))) == pytest.approx(expected, abs=2e-4)


def test_nothing_outside_the_mask_moves_the_score():
    first, where = texture((201, 203)), disk((201, 203))
    second = CHANGES["blurred"](first)
    score = ms_ssim(first, second, where)
    assert ms_ssim(first, np.where(where[..., None], second, 0), where) == score

    margin = ((37, 300), (5, 111))
    with_glass = (
        np.pad(image, (*margin, (0, 0)), constant_values=250) for image in (first, second)
    )
    assert ms_ssim(*with_glass, np.pad(where, margin)) == score


def test_a_mask_of_even_texture_scores_as_the_whole():
    first = texture((200, 200))
    second = CHANGES["pale"](first)
    whole = ms_ssim(first, second, everywhere(first))
    assert ms_ssim(first, second, disk((200, 200))) == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize(
    ("side_px", "scales"), [(1, 1), (21, 1), (22, 2), (87, 3), (175, 4), (176, 5), (400, 5)]
)
def test_small_masks_use_fewer_scales(side_px, scales):
    image, where = texture((400, 400)), np.zeros((400, 400), bool)
    where[:side_px] = True
    assert scale_count(where) == scales
    assert 0 < ms_ssim(image, CHANGES["pale"](image), where) < 1


def test_meaningless_input_is_refused():
    image = texture((32, 32))
    with pytest.raises(ValueError, match="empty"):
        ms_ssim(image, image, ~everywhere(image))
    with pytest.raises(ValueError, match="one size"):
        ms_ssim(image, image[1:], everywhere(image))
    with pytest.raises(ValueError, match="uint8"):
        ms_ssim(image, image / 255, everywhere(image))
