"""Copies of a smooth thing on a plain ground, such as a fruit on a table. It has no keypoints.

The thing is cut out so that its outline's moments are those of a disc. That undoes any shift,
zoom and shear. Only a turn and a mirror are left.

The cut-out is then sampled on rings, and each ring is written as a Fourier series. Its terms are
called waves here. A turn only shifts their phases. All round things have similar low waves, so
only the higher ones are compared.
"""

import functools
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy import fft

from wdes_research._utils.arrays import Array

SEARCHED = 64  # the side of the picture in which a thing is sought
# The least and the most of that picture that a thing may cover.
LEAST_SHARE = 0.01
MOST_SHARE = 0.6
LEAST_CONTRAST = 4.0  # the thing's contrast, divided by the roughness of the ground
SIDE = 48  # of a cut-out, in pixels
REACH = 1.3  # half of a cut-out's side, in radii of the thing
RINGS = 16
ANGLES = 64
CORE = 10  # the rings that lie well inside the outline
COMMON = 3  # the low waves that unrelated things share: shading, and what is left of shear
TERMS = 8  # the waves by which candidates are found
NOISE = 0.25  # in grey levels; anything fainter is no detail
FAINT = 0.6  # in grey levels; compression distorts fainter detail
PROMISING = 0.6  # the correlation from which an alignment is worth refining
MOST_STRETCH = 2.0


class Thing(NamedTuple):
    """The cut-out, in grey, and the linear map from it to the photo."""

    pixels: Array = np.zeros((0, 0), np.int16)  # in sixteenths of a grey level
    frame: Array = np.eye(2)


@functools.cache
def _surface() -> Array:
    """The terms of a gently curved surface, with a row for each pixel."""
    y, x = (np.indices((SEARCHED, SEARCHED), np.float32) / SEARCHED - 0.5).reshape(2, -1)
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])


def _padding(colours: Array) -> Array:
    """The black or white corners and bars that turning a photo leaves, with their blurred edges."""
    padding = np.zeros((SEARCHED, SEARCHED), np.uint8)
    for is_filled in (colours.max(axis=2) < 12, colours.min(axis=2) > 250):
        _, labels = cv2.connectedComponents(is_filled.view(np.uint8))
        rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        bars = is_filled & np.isin(labels, rim)
        if bars.mean() < 0.4:  # more is the ground itself
            padding |= bars
    return cv2.dilate(padding, np.ones((3, 3), np.uint8)) > 0


def _outline(colours: Array) -> Array | None:
    """Where a small picture differs clearly from a plain ground, if it has both."""
    values = colours.reshape(-1, 3).astype(np.float32)
    is_shown = ~_padding(colours).ravel()
    if is_shown.mean() < 0.3:
        return None
    distances = np.linalg.norm(values - np.median(values[is_shown], axis=0), axis=1)
    for _ in range(3):
        is_ground = is_shown & (distances <= 2 * np.median(distances[is_shown]) + 1)
        terms = _surface()[is_ground]
        fit = np.linalg.lstsq(terms.T @ terms, terms.T @ values[is_ground], rcond=None)[0]
        distances = np.linalg.norm(values - _surface() @ fit, axis=1)
    levels = distances[is_shown].clip(0, 255).astype(np.uint8)
    threshold, _ = cv2.threshold(levels[None], 0, 1, cv2.THRESH_OTSU)
    if threshold < LEAST_CONTRAST * (np.median(distances[is_shown]) + 0.5):
        return None
    is_thing = ((distances > threshold) & is_shown).reshape(SEARCHED, SEARCHED).view(np.uint8)
    is_thing = cv2.morphologyEx(is_thing, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(is_thing, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # What touches the frame is cut off by it, and differently so in each copy.
    whole = [points for points in contours if points.min() > 0 and points.max() < SEARCHED - 1]
    areas = [cv2.contourArea(points) for points in whole]
    large = [points for points, area in zip(whole, areas, strict=True) if area > max(areas) / 4]
    outline = cv2.drawContours(np.zeros_like(is_thing), large, -1, (1,), cv2.FILLED)
    return outline if LEAST_SHARE <= outline.mean() <= MOST_SHARE else None


def find_thing(image: Image.Image) -> Thing:
    """The thing that a photo shows on a plain ground. It is empty if there is none."""
    colours = np.asarray(image.resize((SEARCHED, SEARCHED), Image.Resampling.BOX).convert("RGB"))
    outline = _outline(colours)
    if outline is None:
        return Thing()
    scale = np.array(image.size) / SEARCHED
    points = (np.argwhere(outline)[:, ::-1] + 0.5) * scale
    variances, axes = np.linalg.eigh(np.cov(points.T))
    frame = axes * 2 * np.sqrt(variances) * REACH / (SIDE / 2) @ axes.T
    # To avoid aliasing, the photo is first reduced to about twice the cut-out's resolution.
    step = max(1, int(np.sqrt(np.linalg.det(frame)) / 2))
    grey = np.asarray(image.convert("L").reduce(step), np.float32)
    linear = frame / 2 / step
    shift = points.mean(axis=0) / step - 0.5 - linear @ np.full(2, SIDE - 0.5)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    warp = np.column_stack([linear, shift])
    large = cv2.warpAffine(
        grey, warp, (2 * SIDE,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    pixels = cv2.GaussianBlur(large, (0, 0), 2.0).reshape(SIDE, 2, SIDE, 2).mean(axis=(1, 3))
    return Thing(np.round(16 * pixels).astype(np.int16), frame)


@functools.cache
def _polar_grid() -> tuple[Array, Array]:
    radii = (np.arange(RINGS)[:, None] + 1) * (SIDE / 2 - 1) / RINGS
    places = radii * np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES) + (SIDE - 1) / 2 * (1 + 1j)
    return places.real.astype(np.float32), places.imag.astype(np.float32)


def _grey(thing: Thing) -> Array:
    return thing.pixels.astype(np.float32) / 16


def _waves(grey: Array) -> Array:
    """By ring, the waves around the centre. Turning the thing only shifts their phases."""
    return fft.rfft(cv2.remap(grey, *_polar_grid(), cv2.INTER_LINEAR), norm="forward")


def _detail(waves: Array, faint: float = FAINT) -> Array:
    """The waves that are a thing's own, scaled so that every ring with detail counts alike."""
    own = waves * (np.arange(waves.shape[1]) >= COMMON)
    return own / np.sqrt(2 * np.square(np.abs(own)).sum(axis=1, keepdims=True) + faint**2)


def markedness(thing: Thing) -> float:
    """From 0 to 1, how far a thing's own detail stands above the noise, inside and at its edge."""
    if not thing.pixels.size:
        return 0.0
    strengths = 2 * np.square(np.abs(_detail(_waves(_grey(thing)), NOISE))).sum(axis=1)
    return float(min(strengths[:CORE].mean(), strengths[CORE:].mean()))


def signature(thing: Thing) -> Array:
    """A vector of length 127, in whole numbers, that no turn, mirror or contrast changes."""
    strengths = np.abs(_waves(_grey(thing))[:, 1 : TERMS + 1])
    terms = np.sqrt(strengths.reshape(RINGS // 2, 2, TERMS).mean(axis=1)).ravel()
    return np.round(127 * terms / (np.linalg.norm(terms) + 1e-9)).astype(np.int8)


def _agreement(first: Array, second: Array) -> float:
    products = (first * second.conj()).real.sum()
    return float(products / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def _best_turn(our_detail: Array, their_detail: Array) -> Array | None:
    """The turn or mirror that best aligns two cut-outs, as an affine map, if any is promising."""
    spectra = [our_detail.conj() * their_detail, our_detail * their_detail]  # plain, and mirrored
    by_turn = fft.irfft(np.sum(spectra, axis=1), 4 * ANGLES, norm="forward") / 2
    by_turn /= np.linalg.norm(our_detail) * np.linalg.norm(their_detail) + 1e-9
    if by_turn.max() < PROMISING:
        return None
    is_mirrored, step = np.unravel_index(by_turn.argmax(), by_turn.shape)
    angle = 2 * np.pi * step / by_turn.shape[1]
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear[:, 1] *= -1 if is_mirrored else 1
    centre = np.full(2, (SIDE - 1) / 2)
    return np.column_stack([linear, centre - linear @ centre]).astype(np.float32)


def likeness(first: Thing, second: Thing) -> float:
    """How well two things agree, both inside and along their outlines, at the best alignment."""
    ours = _grey(first)
    theirs = _grey(second)
    our_detail = _detail(_waves(ours))
    warp = _best_turn(our_detail, _detail(_waves(theirs)))
    if warp is None:
        return 0.0
    centre = np.full(2, (SIDE - 1) / 2)
    disc = (np.hypot(*np.indices((SIDE, SIDE)) - centre[0]) < SIDE / 2).view(np.uint8)
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-4
    try:
        warp = cv2.findTransformECC(ours, theirs, warp, cv2.MOTION_AFFINE, stop, disc, 1)[1]
    except cv2.error:  # it did not converge
        return 0.0
    between_photos = second.frame @ warp[:, :2] @ np.linalg.inv(first.frame)
    if np.linalg.cond(between_photos) > MOST_STRETCH:
        return 0.0
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    aligned = cv2.warpAffine(
        theirs, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    their_detail = _detail(_waves(aligned))
    zones = np.s_[:CORE], np.s_[CORE:]
    return min(_agreement(our_detail[zone], their_detail[zone]) for zone in zones)
