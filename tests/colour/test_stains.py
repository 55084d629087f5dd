import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.decomposition import DictionaryLearning
from sklearn.linear_model import Lasso

from scanvar_runner.colour.stains import concentrations, macenko_stains, vahadane_stains
from scanvar_runner.colour.unmixing import sparse_stains

both = pytest.mark.parametrize("estimate", [macenko_stains, vahadane_stains])


def degrees(first, second):
    return np.degrees(np.arccos(np.minimum((first * second).sum(axis=1), 1)))


def test_concentrations_are_non_negative_least_squares():
    rng = np.random.default_rng(0)
    for _ in range(20):  # of any length, and at obtuse angles too
        stains, density = rng.normal(size=(2, 3)), rng.normal(size=(40, 3))
        expected = [nnls(stains.T, pixel)[0] for pixel in density]
        np.testing.assert_allclose(concentrations(density, stains), expected, atol=1e-3)


@pytest.mark.parametrize("weight", [0.01, 0.1, 0.8])
def test_concentrations_with_a_weight_are_the_lasso(slides, weight):
    density = np.random.default_rng(1).uniform(-0.2, 1.5, (200, 3))
    lasso = Lasso(weight / 3, fit_intercept=False, positive=True, tol=1e-12, max_iter=10_000)
    expected = lasso.fit(slides.stains.T, density.T).coef_
    np.testing.assert_allclose(concentrations(density, slides.stains, weight), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 4, 5)])
def test_concentrations_keep_the_shape(slides, shape):
    amounts = np.random.default_rng(2).random((*shape, 2)).astype(np.float32)
    found = concentrations(amounts @ slides.stains, slides.stains)
    np.testing.assert_allclose(found, amounts, atol=1e-5, strict=True)


def test_two_equal_stains_share_out_the_density(slides):
    twice = slides.stains[[0, 0]]
    assert concentrations(0.7 * twice[0], twice).sum() == pytest.approx(0.7)


@pytest.mark.parametrize("strength", [1.0, 0.4])
@pytest.mark.parametrize("kind", ["stains", "other_stains"])
@pytest.mark.parametrize(("estimate", "tolerance"), [(macenko_stains, 1.5), (vahadane_stains, 6)])
def test_known_stains_are_found_in_order(slides, estimate, tolerance, kind, strength):
    """The L1 weight draws Vahadane's stains towards each other, so they are further off."""
    stains = getattr(slides, kind)
    found = estimate(slides.stained(stains, strength))
    assert degrees(found, stains).max() < tolerance
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1)


def test_sparse_stains_are_scikit_learns_dictionary(slides):
    picture = slides.stained()
    density = np.log(picture.glass / picture.rgb[slides.tissue].reshape(-1, 3)[::37])
    learner = DictionaryLearning(
        2,
        alpha=0.1,
        fit_algorithm="cd",
        transform_algorithm="lasso_cd",
        positive_code=True,
        positive_dict=True,
        code_init=np.ones((len(density), 2)),
        dict_init=slides.other_stains.copy(),
        tol=1e-7,
    )
    expected = learner.fit(density).components_
    assert degrees(sparse_stains(density, 0.1, 300), expected).max() < 0.3


@both
def test_the_tint_of_the_glass_is_no_part_of_a_stain(slides, estimate):
    tinted, clear = (estimate(slides.stained(glass=g)) for g in [(215, 240, 225), (254, 254, 254)])
    assert degrees(tinted, clear).max() < 0.3


@both
def test_fewer_than_two_stains_give_none(slides, estimate):
    uniform = slides.blank()
    uniform.rgb[slides.tissue] = (150, 85, 182)
    assert estimate(slides.blank()) is None
    assert estimate(uniform) is None
    assert estimate(slides.stained(slides.stains[[0, 0]], strength=0.8)) is None


def test_settings_reach_the_estimate(slides):
    found = macenko_stains(slides.stained(), angle_percentile=45)
    assert degrees(found, slides.stains).min() > 5
