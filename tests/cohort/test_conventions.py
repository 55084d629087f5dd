"""What files mean is decided for the whole cohort, and what stays open is refused."""

import itertools

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from slide_files import blob, inside, picture, write_asap, write_image

from scanvar_runner.cohort.annotations.convention import decide
from scanvar_runner.cohort.annotations.reader import read_annotation, read_contents
from scanvar_runner.cohort.overview import Geometry, Overview
from scanvar_runner.cohort.problems import refuse_on_errors
from scanvar_runner.cohort.scan import Labels, Reading, ScannerSettings
from scanvar_runner.errors import UserError

SIZE = (160, 120)
RINGS = [blob(55, 55, 36), blob(128, 80, 20), blob(125, 25, 14)]
A, B, C = (inside([ring], SIZE) for ring in RINGS)
NONE = np.zeros_like(A)
GEOMETRY = Geometry(SIZE, (0, 0, *SIZE), (32, 32), "file", SIZE)
OVERVIEW = Overview(picture(RINGS, SIZE), ~NONE, GEOMETRY)
CHANCE = cv2.GaussianBlur(A.astype(np.float32), (0, 0), 2)
BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0)


def values(a=0, b=0, c=0, rest=0, dtype=np.uint8):
    return np.array([rest, a, b, c], dtype)[A + 2 * B + 3 * C]


def colours(a, b, rest):
    return values(a, b, rest, rest)


@pytest.fixture
def read(tmp_path):
    """The masks of a cohort: its predictions' if it has any. Dicts are outlines."""
    numbers = itertools.count()

    def write(content):
        path = tmp_path / str(next(numbers))
        if isinstance(content, dict):
            return write_asap(path, {name: [RINGS[i]] for name, i in content.items()})
        if isinstance(content, tuple):
            return write_image(path.with_suffix(content[1]), content[0])
        if isinstance(content, Image.Image):
            content.save(path, "png")
        else:
            tifffile.imwrite(path, content)
        return path

    def masks(annotations, predictions=(), **settings):
        labels, role = Labels(**settings), bool(predictions)
        files = [
            {path: read_contents(path, labels.for_role(is_prediction)) for path in map(write, own)}
            for is_prediction, own in ((False, annotations), (True, predictions))
        ]
        conventions = decide(*files, labels)
        refuse_on_errors(problem for own in conventions for problem in own.problems)
        return [
            read_annotation(
                Reading("", path),
                OVERVIEW,
                labels,
                ScannerSettings(),
                is_prediction=role,
                rule=rule,
            ).mask
            for path, rule in conventions[role].rules.items()
        ]

    return masks


def same(found, *expected, within=0.0):
    differing = ((one != other).sum() for one, other in zip(found, expected, strict=True))
    return all(count <= within * A.sum() for count in differing)


def test_a_prediction_without_the_chosen_class_is_empty(read):
    truth = values(2, 1)
    assert same(read([truth], [truth, values(1, 1)], include=["2"]), A, NONE)
    outlines = {"Tumor": 0, "Stroma": 1}
    assert same(read([outlines], [outlines, {"Fat": 0}], include=["tumor"]), A, NONE)
    assert same(read([outlines], [{"Stroma": 0}], include=["tumor"]), NONE)


def test_binary_predictions_beside_annotations_with_classes(read):
    assert same(read([values(2, 1)], [values(255), values()], include=["2"]), A, NONE)
    with pytest.raises(UserError, match=r"labels\.prediction_include"):
        read([values(2, 1)], [values(1)], include=["2"])
    assert same(read([values(2, 1)], [values(1)], include=["2"], prediction_include=["1"]), A)
    assert same(read([values(2, 1)], [values(1)], include=["2"], prediction_include=["2"]), NONE)


@pytest.mark.parametrize(
    "save",
    [
        lambda chance: (255 * chance).astype(np.uint8),
        lambda chance: ((255 * chance).astype(np.uint8), ".jpg"),
        lambda chance: ((65535 * chance).astype(np.uint16), ".png"),
        lambda chance: chance,
        lambda chance: 255 * chance,
    ],
    ids=["8-bit", "jpeg", "16-bit", "float", "float to 255"],
)
def test_a_collapsed_probability_map_is_empty(read, save):
    maps = [0.98 * CHANCE, 0.3 * CHANCE, 0.05 * CHANCE, 0.3 * A.astype(np.float32), 0 * CHANCE]
    assert same(read([], list(map(save, maps))), A, NONE, NONE, NONE, NONE, within=0.02)


@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [(100, 0, np.uint8), (100, 0, np.float32), (10_000, 0, np.uint16), (8, -4, np.float32)],
)
def test_a_map_of_unknown_scale_needs_a_threshold(read, scale, shift, dtype):
    maps = [(scale * share * CHANCE + shift).astype(dtype) for share in (1, 0.3)]
    with pytest.raises(UserError, match=r"labels\.prediction_threshold"):
        read([], maps)
    assert same(read([], maps, prediction_threshold=scale / 2 + shift), A, NONE, within=0.02)


def test_probabilities_by_tile_are_no_instance_ids(read):
    rng = np.random.default_rng(0)
    tiles = np.where(A[4::8, 4::8], 200, 10) + rng.integers(0, 40, (15, 20))
    heat = np.kron(tiles, np.ones((8, 8))).astype(np.uint8)
    assert same(read([], [heat]), heat > 127)


def test_a_jpeg_among_masks_of_ones(read):
    assert same(read([(values(255), ".jpg"), values(0, 1)]), A, B, within=0.01)
    with pytest.raises(UserError, match="labels or very low probabilities"):
        read([], [(values(255), ".jpg"), values(0, 1)])


def test_an_ignored_value_is_foreground_in_a_binary_prediction(read):
    truths = [values(1, 255), values(0, 255)]
    assert same(read(truths, ignore=["255"]), A, NONE)
    assert same(read(truths, [values(255)], ignore=["255"]), A)
    assert same(read(truths, truths, ignore=["255"]), A, NONE)
    assert same(read([values(1, -1, dtype=np.int16)], ignore=["-1"]), A)
    with pytest.raises(UserError, match=r"labels\.prediction_include"):
        read(truths, [values(1), values(255)], ignore=["255"])


def test_classes_in_one_colour_channel(read):
    red = [colours((2, 0, 0), (1, 0, 0), BLACK), colours((1, 0, 0), BLACK, BLACK)]
    assert same(read(red, include=["2"]), A, NONE)
    with_ids = [colours((7, 2, 0), (8, 1, 0), BLACK)]
    assert same(read(with_ids, include=["2"], channel="green"), A)
    assert same(read([colours(RED, GREEN, BLACK)], include=["#00FF00"]), B)


def test_a_blank_mask_has_the_background_of_the_others(read):
    assert same(read([colours(RED, WHITE, WHITE), colours(WHITE, WHITE, WHITE)]), A, NONE)
    indexed = [Image.fromarray(indices) for indices in (values(1), values())]
    for image in indexed:
        image.putpalette([*WHITE, *RED])
    assert same(read(indexed), A, NONE)
    reordered = [Image.fromarray(indices) for indices in (values(0, 1, 1, 1), values())]
    for image in reordered:
        image.putpalette([*RED, *BLACK])
    assert same(read(reordered), A, ~NONE)


def test_binary_masks_and_instance_ids_need_no_setting(read):
    assert same(read([values(1), values(0, 255), values()]), A, B, NONE)
    assert same(read([values(1, 2, 3), values(2, 1), values(1)]), A | B | C, A | B, A)
    assert same(read([values(300, 7, dtype=np.uint16)], threshold=1), A | B)
    assert same(read([colours(RED, GREEN, WHITE)], threshold=1), A | B)


def test_the_decision_is_put_in_a_sentence(tmp_path):
    labels = Labels(include=["2"], ignore=["255"])
    truths, maps = (
        {(path := write_image(tmp_path / name, pixels)): read_contents(path, labels)}
        for name, pixels in (("a.png", values(2, 1, 255)), ("b.tif", CHANCE))
    )
    assert [convention.sentence for convention in decide(truths, maps, labels)] == [
        "Annotations: in masks, the foreground is '2', and not '1'; '255' is ignored.",
        "Predictions: in masks, the foreground is all from 0.5 (float) up.",
    ]


def test_groups_are_compared_across_files(read):
    assert same(read([{"node": 0}, {"Node": 1}, {}]), A, B, NONE)
    assert same(read([{"node": 0}, {"fat": 1}], include=["NODE"]), A, NONE)
    assert same(read([{"Tumor": 0}, {"Tumour": 1}], include=["tumor", "tumour"]), A, B)
    assert same(read([{"Tumor": 0}, {"None": 1}], include=["tumor"], exclude=["none"]), A, NONE)


@pytest.mark.parametrize(
    ("annotations", "include", "cause"),
    [
        ([values(1, 255)], [], r"'255'.*labels\.ignore"),
        ([values(1, 2, 255)], [], "no one meaning"),
        ([values(1), values(2)], [], "no one meaning"),
        ([values(1, 2, 3), values(1, 1)], [], "no one meaning"),
        ([values(1, -1, dtype=np.int16)], [], "no one meaning"),
        ([colours(RED, GREEN, BLACK)], [], "'#00ff00'"),
        ([colours(RED, GREEN, BLACK).astype(np.uint16) * 257], [], "'#00ff00'"),
        ([(colours(RED, GREEN, BLACK), ".jpg")], [], "several colours"),
        ([(values(255, 128), ".jpg")], [], "whole areas of the value 12"),
        ([(values(255), ".jpg"), (values(150), ".jpg")], [], "whole areas of the value 1[45]"),
        ([values(0.4, dtype=np.float32)], [], r"labels\.threshold"),
        ([values(2, 1), values(255)], ["2"], "under another name: '255'"),
        ([values(2, 1)], ["3"], "have only"),
        ([{"node": 0}, {"fat": 1}], [], "different groups"),
        ([{"node": 0}, {"None": 1}], [], "different groups"),
        ([{"Positive": 0}, {"Negative": 1}], [], "no hole"),
        ([{"Tumor": 0}, {"Tumour": 1}], ["Tumor"], "under another name: 'Tumour'"),
        ([{"Tumor": 0}, {"None": 1}], ["Tumor"], "under another name: 'unclassified'"),
        ([values(2, 1), {"Tumor": 0}], ["2"], "have only 'Tumor'"),
    ],
)
def test_what_stays_ambiguous_is_refused(read, annotations, include, cause):
    with pytest.raises(UserError, match=cause):
        read(annotations, include=include)
