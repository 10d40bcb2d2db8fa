"""Synthetic smooth photos, and the changes that an export's augmentation makes to them."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

SIDE = 256
Y, X = np.indices((SIDE, SIDE)) - SIDE / 2


def _blotches(rng, width):
    field = ndimage.gaussian_filter(rng.normal(size=(SIDE // 4, SIDE // 4)), width / 4)
    return ndimage.zoom(field / field.std(), 4, order=1)


def _radius(rng, size, unevenness):
    """Each pixel's distance from the centre of a lumpy disc, as a share of the way to its edge."""
    x, y = X - rng.uniform(-15, 15), Y - rng.uniform(-15, 15)
    waves = (
        rng.normal() / k * np.cos(k * np.arctan2(y, x) + rng.uniform(0, 7)) for k in range(2, 7)
    )
    return np.hypot(x, y) / (size * (1 + unevenness * sum(waves)))


def _photo(rng, pixels):
    blurred = ndimage.gaussian_filter(pixels, (1.2, 1.2, 0))
    return Image.fromarray((blurred + rng.normal(0, 1, blurred.shape)).clip(0, 255).astype("u1"))


def fruit(seed):
    """A shaded, faintly blotched thing with its shadow, on a table that is unevenly lit."""
    rng = np.random.default_rng(seed)
    radius = _radius(rng, rng.uniform(30, 60), 0.1)
    table = 185 + rng.normal(0, 0.05) * X + rng.normal(0, 0.05) * Y + _blotches(rng, 20)
    table -= 25 * ndimage.gaussian_filter(np.roll(radius < 1, (6, 4), (0, 1)).astype(float), 5)
    skin = 120 - 35 * radius**2 + 0.2 * X + rng.uniform(2, 5) * _blotches(rng, 7)
    colour = np.array([1.4, rng.uniform(0.6, 1.1), 0.4])
    return _photo(rng, np.where(radius[..., None] < 1, skin[..., None] * colour, table[..., None]))


def cell(seed):
    """A red blood cell: all are nearly round, with a pale middle and next to no marks."""
    rng = np.random.default_rng(seed)
    radius = _radius(rng, rng.uniform(55, 62), 0.04)
    body = 140 + 50 * np.exp(-((radius / rng.uniform(0.35, 0.5)) ** 2)) + 0.7 * _blotches(rng, 8)
    return _photo(rng, np.where(radius[..., None] < 1, body[..., None] * [1.2, 0.9, 0.95], 225))


def chest(seed):
    """An X-ray: one anatomy on black, bent a little for each patient."""
    rng = np.random.default_rng(seed)
    x, y = X + 2 * _blotches(rng, 30), Y + 2 * _blotches(rng, 30)
    lungs = np.exp(-((((np.abs(x) - 35) / 24) ** 2 + (y / 55) ** 2) ** 2))
    heart = np.exp(-(((x - 15) / 25) ** 2) - ((y - 30) / 22) ** 2)
    ribs = np.sin((y + x**2 / 150) / rng.uniform(3.6, 4.4) + rng.uniform(0, 7))
    body = 180 - lungs * (100 - 8 * ribs) * (1 - heart) + 2 * _blotches(rng, 6)
    is_inside = (x / 80) ** 4 + (y / 95) ** 4 < 1
    return _photo(rng, np.where(is_inside, body, 20)[..., None] * np.ones(3))


def augmented(photo, seed):
    """Quarter-turned, perhaps mirrored, tilted, sheared, relit and compressed."""
    rng = np.random.default_rng(seed)
    photo = photo.rotate(90 * rng.integers(4), expand=True)
    photo = ImageOps.mirror(photo) if rng.random() < 0.5 else photo
    photo = photo.rotate(rng.uniform(-15, 15), Image.BILINEAR)
    across, down = rng.uniform(-0.18, 0.18, 2)
    shear = (1, across, -across * photo.height / 2, down, 1, -down * photo.width / 2)
    photo = photo.transform(photo.size, Image.AFFINE, shear, Image.BILINEAR)
    photo = ImageEnhance.Brightness(photo).enhance(rng.uniform(0.8, 1.1))
    photo.save(file := io.BytesIO(), "JPEG", quality=80)
    return Image.open(file)
