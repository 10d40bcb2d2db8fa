"""Compare all photos of a dataset, on every core. The outcome is cached."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from wdes_research._utils.arrays import Array
from wdes_research._utils.cache import Cache
from wdes_research._utils.cluster import cores
from wdes_research._utils.progress import bar
from wdes_research.data.options import ReadOptions
from wdes_research.leakage.lookalikes import retrieval
from wdes_research.leakage.lookalikes.features import Features
from wdes_research.leakage.lookalikes.links import Linked, Match, Matches, link
from wdes_research.leakage.lookalikes.photos import checksums, features_of
from wdes_research.leakage.lookalikes.thing_search import ThingSearch
from wdes_research.leakage.lookalikes.verification import match

PATIENCE = 3  # candidates in a row that may fail before a photo's later ones are dropped
# A photo stops searching after so many matches with its own view. The search is then repeated
# with one photo for each view.
CROWD = 3
FEW_KEYPOINTS = 40  # with fewer, keypoints miss most copies that are turned or sheared
BATCH = 32


class Compared(NamedTuple):
    """What comparing photos gave. Each array has a row for each of them."""

    linked: Linked
    glances: Array  # see `features`; zeros for a volume or a blank photo
    is_volume: Array
    is_too_smooth: Array  # whether only a copy of the whole frame would be found
    faults: dict[int, str]  # why a photo could not be read


@contextmanager
def _threads(jobs: int | None) -> Iterator[retrieval.Mapper]:
    """A parallel `map` on threads, which is enough because OpenCV and NumPy release the GIL.

    Their own threads are turned off meanwhile, so that the cores are not oversubscribed.
    """
    pool = ThreadPoolExecutor(cores(jobs))
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


def _search(
    all_photos: Sequence[Features],
    least: float,
    mapper: retrieval.Mapper,
    show_progress: bool | None,
    rows: Array,
    matches: Matches,
) -> bool:
    """Verify each photo's candidates until several fail, and add the outcomes to `matches`.

    The result says whether any photo stopped early because it had too many matches.
    """
    photos = [all_photos[row] for row in rows]

    def verified(one: int, other: int) -> Match:
        low, high = sorted((one, other))
        pair = int(rows[low]), int(rows[high])
        if pair not in matches:  # Two threads may both verify a pair, with the same outcome.
            if low in glanced[high]:
                matches[pair] = match(photos[low], photos[high], glanced[high][low], least)
            else:
                matches[pair] = match(photos[high], photos[low], glanced[low].get(high), least)
        return matches[pair]

    def is_crowded(one: int) -> bool:
        failures = 0
        stills = 0
        for other in dict.fromkeys([*glanced[one], *voted[one].tolist()]):
            similarity, is_still = verified(one, other)
            if similarity >= least:
                failures = 0
                stills += is_still
            elif other not in glanced[one]:
                failures += 1
            if failures == PATIENCE or stills == CROWD:
                break
        return stills == CROWD

    crowded = []
    with bar("Comparing photos", len(rows), show_progress) as progress:
        voted = retrieval.by_keypoints(photos, mapper)
        glanced = retrieval.at_a_glance(photos, mapper)
        batches = [range(len(rows))[start : start + BATCH] for start in range(0, len(rows), BATCH)]
        for outcomes in mapper(lambda batch: list(map(is_crowded, batch)), batches):
            crowded += outcomes
            progress.update(len(outcomes))
    return any(crowded)


def _packed(compared: Compared) -> bytes:
    file = io.BytesIO()
    np.savez(file, *compared.linked, compared.glances, compared.is_volume, compared.is_too_smooth)
    return file.getvalue()


def _unpacked(packed: bytes) -> Compared:
    arrays = np.load(io.BytesIO(packed)).values()
    sets, pairs, similarities, glances, is_volume, is_too_smooth = arrays
    return Compared(Linked(sets, pairs, similarities), glances, is_volume, is_too_smooth, {})


def _compare_features(
    outcomes: list[Features | str], least: float, mapper: retrieval.Mapper, progress: bool | None
) -> Compared:
    """Link the photos. Each outcome is a photo's features, or why it could not be read."""
    faults = {row: why for row, why in enumerate(outcomes) if isinstance(why, str)}
    photos = [Features() if isinstance(photo, str) else photo for photo in outcomes]
    things = ThingSearch([photo.thing() for photo in photos], mapper)

    def search(rows: Array, matches: Matches) -> bool:
        is_crowded = _search(photos, least, mapper, progress, rows, matches)
        things.add_matches(rows, matches)
        return is_crowded

    has_picture = np.array([bool(photo.jpeg) for photo in photos])
    has_few_keypoints = np.array([len(photo.points) < FEW_KEYPOINTS for photo in photos])
    # An unreadable photo will stop the run, so in that case nothing is searched.
    is_searched = has_picture & (not faults)
    linked = link([photo.digest for photo in photos], is_searched, search, least)
    return Compared(
        linked=linked,
        glances=np.array([photo.glance for photo in photos]),
        is_volume=np.array([photo.is_volume for photo in photos]),
        is_too_smooth=has_picture & has_few_keypoints & ~things.is_judged,
        faults=faults,
    )


def compare(paths: list[Path], least: float, options: ReadOptions) -> Compared:
    """Link the photos whose similarity is at least `least`."""
    with closing(Cache("photos", options.cache)) as cache, _threads(options.jobs) as mapper:
        # A file that cannot be opened has the reason, as text, in place of its checksum.
        sums = checksums(paths, cache, mapper)
        cache_key = hashlib.sha256(repr([sums, least]).encode()).digest()
        if packed := cache.get(cache_key):
            return _unpacked(packed)
        files = {key: path for key, path in zip(sums, paths, strict=True) if isinstance(key, bytes)}
        described = features_of(files, cache, options, mapper)
        outcomes = [described[key] if isinstance(key, bytes) else key for key in sums]
        compared = _compare_features(outcomes, least, mapper, options.progress)
        if not compared.faults:
            cache.put([(cache_key, _packed(compared))])
    return compared
