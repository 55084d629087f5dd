"""Finding the same places in two grey images: keypoints from any pose, patches from a near one."""

import cv2
import numpy as np

MIN_CORRELATION = 0.5
PATCH_SIDES_PX = (16, 40)
_KEYPOINTS = 1000
_KEYPOINT_BORDER_PX = 24
_KEYPOINT_ERROR_PX = 2
_DENSITY_OF_GREY = np.log(255 / np.arange(256).clip(1), dtype=np.float32)


def reduce(image: np.ndarray, factor: int) -> np.ndarray:
    """Means over blocks of `factor` pixels a side; the last row and column of blocks are padded."""
    below, beside = (-side % factor for side in image.shape[:2])
    padded = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    return cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def match_keypoints(
    fixed: np.ndarray,
    fixed_tissue: np.ndarray,
    moving: np.ndarray,
    moving_tissue: np.ndarray,
    side_px: int,
) -> tuple[np.ndarray, int] | None:
    """A 2x3 turn, zoom and shift from moving to fixed, and about how many pixels it may be off.

    The tissue is reduced to at most `side_px` a side. Unrelated images mostly give a pose too.
    """
    boxes = [cv2.boundingRect(tissue.view(np.uint8)) for tissue in (fixed_tissue, moving_tissue)]
    factor = -(-max(*boxes[0][2:], *boxes[1][2:]) // side_px)
    targets, fixed_codes = _keypoints(fixed, boxes[0], factor)
    sources, moving_codes = _keypoints(moving, boxes[1], factor)
    if not (len(targets) and len(sources)):
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(moving_codes, fixed_codes)
    if len(matches) < 3:
        return None
    error_px = _KEYPOINT_ERROR_PX * factor
    # OpenCV seeds this RANSAC anew on every call.
    matrix, _ = cv2.estimateAffinePartial2D(
        sources[[match.queryIdx for match in matches]],
        targets[[match.trainIdx for match in matches]],
        ransacReprojThreshold=error_px,
        maxIters=5000,
        confidence=0.9999,
    )
    if matrix is None or not 0.5 < np.hypot(*matrix[0, :2]) < 2:
        return None
    return matrix, error_px


def _keypoints(
    grey: np.ndarray, box: cv2.typing.Rect, factor: int
) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) places in `grey`'s pixels and their ORB descriptors."""
    x, y, width, height = box
    density = _DENSITY_OF_GREY[reduce(grey[y : y + height, x : x + width], factor)]
    # Stretched, so that a pale scan has the same corners as a dark one.
    lightest, darkest = np.quantile(density, (0.01, 0.999))
    stretched = (255 * (density - lightest) / max(darkest - lightest, 0.01)).clip(0, 255)
    padded = np.pad(stretched.astype(np.uint8), _KEYPOINT_BORDER_PX, mode="edge")
    detector = cv2.ORB.create(
        _KEYPOINTS, scaleFactor=1.15, nlevels=3, edgeThreshold=_KEYPOINT_BORDER_PX, fastThreshold=10
    )
    points, codes = detector.detectAndCompute(padded, None)
    places = np.array([point.pt for point in points]).reshape(-1, 2) - _KEYPOINT_BORDER_PX
    return (places + 0.5) * factor - 0.5 + (x, y), codes


def spread_patches(
    tissue: np.ndarray, allowed: np.ndarray, most: int
) -> tuple[np.ndarray, int, np.ndarray]:
    """Disjoint squares with tissue, wholly `allowed`: (n, 2) corners, side, and tissue in each."""
    side_px = int(np.clip(np.sqrt(np.count_nonzero(tissue) / 64), *PATCH_SIDES_PX))
    left, top, width, height = cv2.boundingRect(tissue.view(np.uint8))
    y, x = np.mgrid[top : top + height : side_px, left : left + width : side_px].reshape(2, -1)
    squares = [np.s_[v : v + side_px, u : u + side_px] for u, v in zip(x, y, strict=True)]
    areas = np.array([np.count_nonzero(tissue[square]) for square in squares])
    usable = np.array(
        [i for i in np.flatnonzero(areas) if np.count_nonzero(allowed[squares[i]]) == side_px**2],
        dtype=int,
    )
    # Golden-ratio steps thin evenly without falling in step with the rows.
    chosen = usable[np.argsort(np.arange(len(usable)) * 0.618034 % 1)[:most]]
    return np.c_[x, y][chosen], side_px, areas[chosen]


def match_patches(
    fixed: np.ndarray,
    moving: np.ndarray,
    matrix: np.ndarray,
    corners: np.ndarray,
    side_px: int,
    radius_px: int,
) -> np.ndarray:
    """How far from its place each fixed patch is found once `matrix` has carried `moving` over.

    Returns (n, 2) x, y in fixed pixels, NaN where there is no match within `radius_px`.
    """
    inner = np.s_[radius_px:-radius_px, radius_px:-radius_px]
    reach_px = side_px + 2 * radius_px
    shifts = []
    for corner in corners:
        patch = _detail(fixed, np.eye(2, 3), corner - radius_px, reach_px)[inner]
        surroundings = _detail(moving, matrix, corner - radius_px, reach_px)
        shifts.append(peak(cv2.matchTemplate(surroundings, patch, cv2.TM_CCOEFF_NORMED)))
    return np.array(shifts) - radius_px


def _detail(grey: np.ndarray, matrix: np.ndarray, corner: np.ndarray, side_px: int) -> np.ndarray:
    """Fine structure in a square of the fixed grid: any two smooth slopes would correlate."""
    to_square = matrix - np.c_[np.zeros((2, 2)), corner]
    square = cv2.warpAffine(grey, to_square, (side_px, side_px), borderMode=cv2.BORDER_REPLICATE)
    density = cv2.LUT(square, _DENSITY_OF_GREY)
    return cv2.GaussianBlur(density, (3, 3), 0) - cv2.blur(density, (9, 9))


def peak(correlation: np.ndarray) -> tuple[float, float]:
    """The maximum's x, y to a fraction of a pixel; NaN if it is weak or on the edge."""
    _, best, _, (x, y) = cv2.minMaxLoc(correlation)
    if best < MIN_CORRELATION or min(x, y) == 0 or max(x, y) == len(correlation) - 1:
        return np.nan, np.nan

    def vertex(before: float, after: float) -> float:
        return (after - before) / (2 * (2 * best - before - after) + 1e-9)

    return (
        x + vertex(correlation.item(y, x - 1), correlation.item(y, x + 1)),
        y + vertex(correlation.item(y - 1, x), correlation.item(y + 1, x)),
    )
