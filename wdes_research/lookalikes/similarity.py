"""How alike two thumbnails are: the correlation of their detail, as they lie or once aligned."""

import numpy as np
from scipy import ndimage

from wdes_research.support.arrays import Array

SMALL = 32
FINE, COARSE = 0.8, 3.0  # the band that is compared, as Gaussian widths in pixels of SMALL
BLANK = 0.25  # grey levels of detail; a photo with less is a copy of nothing
INNER = 0.8  # the middle of a photo that is aligned; a turned one has no corners
STEPS = 8


def halved(pixels: Array) -> Array:
    """Thumbnails at SMALL x SMALL."""
    rows = pixels[:, ::2].astype(np.float32) + pixels[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2]) / 4


def _blur(side: int, width: float) -> Array:
    return ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), width, axis=0, mode="nearest")


_FINE, _COARSE = _blur(SMALL, FINE), _blur(SMALL, COARSE)


def band(small: Array) -> Array:
    """Without the noise and the lighting."""
    return _FINE @ small @ _FINE.T - _COARSE @ small @ _COARSE.T


def is_blank(pixels: Array) -> Array:
    """Whether each thumbnail has nothing to compare."""
    return band(halved(pixels)).std(axis=(1, 2)) < BLANK


def detail(small: Array) -> Array:
    """The band at an even contrast, so that one bright edge does not decide; of unit length."""
    own = band(small)
    power = _COARSE @ np.square(own) @ _COARSE.T
    own /= np.sqrt(power + 0.3 * power.mean(axis=(-2, -1), keepdims=True) + 1e-12)
    own -= own.mean(axis=(-2, -1), keepdims=True)
    return own / (np.linalg.norm(own, axis=(-2, -1), keepdims=True) + 1e-12)


def turned(images: Array, turn: int) -> Array:
    """One of the eight flips and quarter turns; 0 is none."""
    return np.rot90(images[..., ::-1] if turn >= 4 else images, turn % 4, axes=(-2, -1))


def plain(first: Array, second: Array) -> Array:
    """The similarity of each of some thumbnails to each of others, at their best flip or turn."""
    ours, theirs = detail(halved(first)), detail(halved(second)).reshape(len(second), -1)
    best = np.full((len(first), len(second)), -1, np.float32)
    for turn in range(8):
        np.maximum(best, turned(ours, turn).reshape(len(first), -1) @ theirs.T, out=best)
    return best


def paired(first: Array, second: Array) -> Array:
    """The same for pairs."""
    ours, theirs = detail(halved(first)), detail(halved(second))
    return np.max([np.einsum("nij,nij->n", turned(ours, t), theirs) for t in range(8)], axis=0)


def grid(side: int, extent: float) -> Array:
    """Homogeneous coordinates, from -0.5 to 0.5 across a photo, of the middle `extent` of it."""
    steps = ((np.arange(side) + 0.5) / side - 0.5) * extent
    y, x = np.meshgrid(steps, steps, indexing="ij")
    return np.array([y.ravel(), x.ravel(), np.ones(side * side)])


_GRID = grid(SMALL, INNER)


def _sample(image: Array, warp: Array) -> Array:
    places = (warp[:2] @ _GRID + 0.5) * len(image) - 0.5
    return ndimage.map_coordinates(image, places, order=1, mode="nearest").reshape(SMALL, SMALL)


def aligned(whole: Array, part: Array, warp: Array) -> float:
    """The similarity once `warp`, which takes the part's middle into the whole, is refined.

    This is inverse compositional alignment (Baker and Matthews 2004) of an affine warp.
    """
    source, target = whole.astype(np.float32), _sample(part.astype(np.float32), np.eye(3))
    wanted = band(target)
    wanted /= np.linalg.norm(wanted) + 1e-12
    slopes = np.reshape(np.gradient(wanted, INNER / SMALL), (2, 1, -1))
    jacobian = (slopes * _GRID).reshape(6, -1)
    solver = np.linalg.solve(jacobian @ jacobian.T + 1e-3 * np.eye(6), jacobian)
    start = warp
    for _ in range(STEPS):
        seen = band(_sample(source, warp))
        error = seen / (np.linalg.norm(seen) + 1e-12) - wanted
        step = np.vstack([(solver @ error.ravel()).reshape(2, 3), np.zeros(3)])
        warp = warp @ np.linalg.inv(np.eye(3) + step)
        if np.abs(warp - start).max() > 0.3:
            return 0.0
        if np.abs(step).max() < 2e-3:
            break
    return float(np.vdot(detail(_sample(source, warp)), detail(target)))
