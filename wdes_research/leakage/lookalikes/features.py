"""What is kept of a photo in order to compare it.

- The levelled picture is a small grey copy at a standard contrast. Matches are verified on it.
- The keypoints find copies that are cropped, turned or zoomed.
- The glance is the picture's coarsest cosine terms. It finds copies of the whole frame.
"""

import functools
import hashlib
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy import fft

from wdes_research._utils.arrays import Array
from wdes_research.leakage.lookalikes.decoders import Volume, decode, voxel_digest
from wdes_research.leakage.lookalikes.things import Thing, find_thing

# A picture is resized to an area in this range, in pixels, before keypoints are sought.
LEAST_AREA = 16_000
MOST_AREA = 30_000
LONGEST_SIDE = 512
KEYPOINTS = 150
CONTRAST = 0.005  # SIFT's threshold
EVEN = 32  # the terms of a descriptor that a mirror keeps
ODD = 24  # the terms that it negates
WAVES = 8  # cosine terms along each side of a glance
MARGIN = 3  # pixels beside a blank area that are dropped too, since its edge has blurred into them
BLANK = 1.0  # a photo whose grey levels deviate less is blank, and is never taken for a copy


class Features(NamedTuple):
    """One photo. A volume has only a digest, and a blank photo nothing."""

    digest: bytes = b""
    is_volume: bool = False
    jpeg: bytes = b""  # its levelled picture
    content: bytes = b""  # a PNG mask of the area that is not blank; empty if that is all of it
    gain: float = 1.0  # the factor by which levelling multiplied its contrast
    points: Array = np.zeros((0, 2), np.float32)  # x and y in that picture
    descriptors: Array = np.zeros((0, EVEN + ODD), np.int8)
    glance: Array = np.zeros((WAVES, WAVES), np.int8)
    cut_out: Array = Thing().pixels  # of a thing on a plain ground, if the photo shows one
    frame: Array = Thing().frame

    def thing(self) -> Thing:
        """The thing on its plain ground."""
        return Thing(self.cut_out, self.frame)

    def picture(self) -> Array:
        """The levelled picture, with 0 where it shows nothing."""
        grey = _unpacked(self.jpeg) | 1
        return grey * _unpacked(self.content) if self.content else grey


def _unpacked(packed: bytes) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(packed, np.uint8), cv2.IMREAD_GRAYSCALE))


def _grey(image: Image.Image) -> Array:
    area = image.width * image.height
    scale = math.sqrt(np.clip(area, LEAST_AREA, MOST_AREA) / area)
    width, height = (int(np.clip(round(side * scale), 16, LONGEST_SIDE)) for side in image.size)
    resized = image.convert("L").resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)
    return np.asarray(resized)


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def _content(grey: Array) -> Array:
    """1 where a photo shows something, and 0 on bars, padding, no-data and a plain background."""
    is_flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _square(5)) == 0
    rim = np.ones_like(is_flat)
    rim[1:-1, 1:-1] = False
    on_rim = np.bincount(grey[is_flat & rim], minlength=256)
    shades = {0, 255, *np.flatnonzero(on_rim > rim.sum() / 16).tolist()}
    blank: Array = np.zeros_like(grey)
    for shade in shades:
        seeds = is_flat & (grey == shade)
        if seeds.any():
            # Compression roughens a bar near its edge, so nearly equal shades beside it count too.
            near = cv2.inRange(grey, np.array(shade - 3.0), np.array(shade + 3.0))
            blank |= cv2.bitwise_and(near, cv2.dilate(seeds.astype(np.uint8), _square(17)))
    content = 1 - cv2.dilate(blank, _square(2 * MARGIN + 1))
    # A drawing or a silhouette has little but its edges, so none of it is treated as blank.
    textured = np.count_nonzero(content & ~is_flat)
    return content if textured > 0.15 * np.count_nonzero(~is_flat) else np.ones_like(grey)


def _levelled(grey: Array, content: Array, mean: float, gain: float) -> Array:
    """At full contrast, with blank areas filled in smoothly, so that their outline is gone."""
    values = (grey.astype(np.float32) - mean) * gain
    if not content.all():
        weights = content.astype(np.float32)
        filling = cv2.GaussianBlur(values * weights, (15, 15), 3.5)
        filling = filling / (cv2.GaussianBlur(weights, (15, 15), 3.5) + 0.01)
        values = np.where(content, values, filling)
    return (values + 128).clip(1, 255).astype(np.uint8)


@functools.cache
def _projection() -> Array:
    """The smoothest terms of SIFT's 4 x 4 x 8 histogram. A mirror keeps each, or negates it."""
    cosines = fft.dct(np.eye(4), norm="ortho", axis=0)
    angles = np.arange(8) * np.pi / 4
    waves = [(turns, 0, np.cos(turns * angles)) for turns in range(5)]
    waves += [(turns, 1, np.sin(turns * angles)) for turns in range(1, 4)]
    terms: list[list[tuple[float, Array]]] = [[], []]
    for row, column in np.ndindex(4, 4):
        for turns, is_odd, wave in waves:
            term = np.einsum("i,j,k->ijk", cosines[row], cosines[column], wave).ravel()
            roughness = math.hypot(row, column) + 0.8 * max(turns, 1)
            if row or column or turns:  # the mean says next to nothing
                terms[(row + is_odd) % 2].append((roughness, term / np.linalg.norm(term)))
    even, odd = ([term for _, term in sorted(kind, key=lambda pair: pair[0])] for kind in terms)
    return np.array(even[:EVEN] + odd[:ODD], np.float32).T


def _keypoints(levelled: Array, content: Array) -> tuple[Array, Array]:
    """Places, and RootSIFT descriptors in few terms."""
    sift = cv2.SIFT_create(KEYPOINTS, contrastThreshold=CONTRAST)  # type: ignore[attr-defined]
    keypoints, histograms = sift.detectAndCompute(levelled, content)
    if not keypoints:
        return Features().points, Features().descriptors
    terms = np.sqrt(histograms) @ _projection()
    terms *= 200 / (np.linalg.norm(terms, axis=1, keepdims=True) + 1e-9)
    # SIFT doubles the picture first, which shifts every keypoint by a quarter of a pixel.
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32) - 0.25
    order = np.lexsort((terms[:, 0], *points.T))  # OpenCV's order depends on its threads
    return points[order], terms[order].round().clip(-127, 127).astype(np.int8)


def _glance(levelled: Array) -> Array:
    """A picture's coarse cosine terms, scaled to length 127. Weights make fine terms count too."""
    small = cv2.resize(levelled, (32, 32), interpolation=cv2.INTER_AREA).astype(float)
    terms = fft.dctn(small, norm="ortho")[:WAVES, :WAVES] * np.hypot(*np.indices((WAVES, WAVES)))
    return np.round(127 * terms / (np.linalg.norm(terms) + 1e-9)).astype(np.int8)


def describe(path: Path) -> Features:
    """Read a photo or a volume."""
    image = decode(path, 2 * math.isqrt(MOST_AREA))
    if isinstance(image, Volume):
        return Features(voxel_digest(image.voxels), is_volume=True)
    grey = _grey(image)
    content = _content(grey)
    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(grey, mask=content))
    if deviation < BLANK:
        return Features()
    gain = 40 / deviation
    levelled = _levelled(grey, content, mean, gain)
    points, descriptors = _keypoints(levelled, content)
    thing = find_thing(image)
    return Features(
        digest=hashlib.sha256(repr(grey.shape).encode() + grey.tobytes()).digest(),
        jpeg=cv2.imencode(".jpg", levelled, (cv2.IMWRITE_JPEG_QUALITY, 92))[1].tobytes(),
        content=b"" if content.all() else cv2.imencode(".png", content)[1].tobytes(),
        gain=gain,
        points=points,
        descriptors=descriptors,
        glance=_glance(levelled),
        cut_out=thing.pixels,
        frame=thing.frame,
    )
