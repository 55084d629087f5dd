import weakref
from collections.abc import Sequence

import numpy as np
import pytest

from scanvar_runner.colour.mosaic import build_mosaic
from scanvar_runner.colour.normalisers import MosaicSettings, Reinhard
from scanvar_runner.errors import UserError

NODE, STROMA = (100, 50, 150), (220, 120, 180)
SETTINGS = MosaicSettings(tiles=32, tile_px=8)


@pytest.fixture
def slide(slides):
    """Makes tissue in two corners, so that its box holds glass: a square node, and stroma."""

    def make(node_px=64, colour=NODE):
        picture = slides.picture(np.full((130, 130, 3), slides.glass))
        picture.rgb[1 : 1 + node_px, 1 : 1 + node_px] = colour
        picture.rgb[97:129, 97:129] = STROMA
        return picture, (picture.rgb == colour).all(axis=2)

    return make


def area(rgb, colour):
    return np.count_nonzero((rgb == colour).all(axis=2))


def test_nodes_are_above_and_as_many_background_tiles_below(slide):
    mosaic = build_mosaic([slide()] * 3, SETTINGS, 0)
    above, below = np.split(mosaic.rgb, 2)
    assert mosaic.rgb.shape == (64, 64, 3)
    assert mosaic.scanned.reshape(8, 8, 8, 8).any(axis=(1, 3)).all()  # every place has a tile
    assert area(above, NODE) > 0.9 * 32 * 64
    assert area(below, NODE) < 0.05 * 32 * 64
    assert area(below, STROMA) > 0
    assert area(below, mosaic.glass) > 0


def test_the_tissue_is_mixed_as_on_the_slides(slide):
    rgb = build_mosaic([slide()] * 20, MosaicSettings(tiles=600, tile_px=8), 0).rgb
    assert area(rgb, STROMA) / area(rgb, NODE) == pytest.approx(32**2 / 64**2, rel=0.15)


def test_large_and_small_slides_weigh_alike(slide):
    other = (90, 60, 160)
    samples = [slide(), slide(colour=other)]
    picture, nodes = samples[1]
    large = np.tile(picture.rgb, (3, 3, 1)), np.tile(picture.scanned, (3, 3)), picture.glass
    samples[1] = type(picture)(*large), np.tile(nodes, (3, 3))
    rgb = build_mosaic(samples, MosaicSettings(tiles=64, tile_px=8), 0).rgb
    assert area(rgb, other) / area(rgb, NODE) == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize("mask", [None, np.zeros((130, 130), bool)])
def test_with_no_nodes_tissue_is_above_and_glass_below(slide, mask):
    mosaic = build_mosaic([(slide()[0], mask)] * 2, SETTINGS, 0)
    above, below = np.split(mosaic.rgb, 2)
    assert min(area(above, NODE), area(above, STROMA)) > 0
    assert (below == mosaic.glass).all()
    assert mosaic.scanned.reshape(8, 8, 8, 8).any(axis=(1, 3)).all()  # every place has a tile


def test_a_node_smaller_than_a_tile_is_taken_among_slides_without_any(slides, slide):
    picture, _ = slide(node_px=0)
    picture.rgb[100:103, 100:103] = NODE
    tiny = picture, (picture.rgb == NODE).all(axis=2)
    blank = slides.blank(), np.zeros((80, 100), bool)
    mosaic = build_mosaic([slide(node_px=0), tiny, blank], SETTINGS, 0)
    assert area(np.split(mosaic.rgb, 2)[0], NODE) == 9


@pytest.mark.parametrize("shape", [(40, 40), (7, 5)])
@pytest.mark.parametrize("annotated", [False, True])
def test_a_field_that_is_all_tissue_gives_only_its_own_pixels(slides, shape, annotated):
    picture = slides.picture(np.full((*shape, 3), NODE))
    mosaic = build_mosaic([(picture, picture.scanned if annotated else None)], SETTINGS, 0)
    assert area(mosaic.rgb, NODE) == mosaic.scanned.sum() == shape[0] * shape[1]
    assert (mosaic.rgb[~mosaic.scanned] == mosaic.glass).all()


@pytest.mark.parametrize("count", [0, 2])
def test_blank_slides_give_a_mosaic_that_is_refused(slides, count):
    mosaic = build_mosaic([(slides.blank(), None)] * count, SETTINGS, 0)
    with pytest.raises(UserError, match="mosaic"):
        Reinhard().reference(mosaic)


def test_tiles_keep_their_density_where_the_glass_differs(slides):
    glasses = np.array([(200, 220, 240), (240, 240, 240), (250, 250, 250)])
    pictures = [slides.picture(np.full((16, 16, 3), g * [0.5, 0.2, 0.6]), g) for g in glasses]
    mosaic = build_mosaic([(picture, None) for picture in pictures], SETTINGS, 0)
    assert np.unique(mosaic.rgb[mosaic.scanned], axis=0).tolist() == [[120, 48, 144]]


@pytest.mark.parametrize("is_scanned", [False, True])
def test_only_the_seed_changes_the_draw_and_a_margin_does_not(slides, is_scanned):
    picture, nodes = slides.stained(), np.zeros((80, 100), bool)
    nodes[10:40, 10:90] = True
    wide = slides.with_margin(picture, 13, is_scanned), np.pad(nodes, 13)
    plain = build_mosaic([(picture, nodes)], SETTINGS, 0).rgb
    np.testing.assert_array_equal(build_mosaic([wide], SETTINGS, 0).rgb, plain)
    assert not np.array_equal(build_mosaic([wide], SETTINGS, 1).rgb, plain)


def test_each_slide_is_read_once_and_let_go(slide):
    loaded, held = [], []

    class Lazy(Sequence):
        def __len__(self):
            return 6

        def __getitem__(self, index):
            if index >= len(self):
                raise IndexError
            picture, nodes = slide()
            held.append(sum(reference() is not None for reference in loaded))
            loaded.append(weakref.ref(picture.rgb))
            return picture, nodes

    build_mosaic(Lazy(), SETTINGS, 0)
    assert len(loaded) == 6
    assert max(held) <= 1
