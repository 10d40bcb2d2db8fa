"""A dataset's look-alikes, by its photos or by a user's embeddings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research._utils.inputs import note_read
from wdes_research.data.dataset import Dataset, find_rows, id_order
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import is_photo, list_files
from wdes_research.errors import WdesError, listing, number, require
from wdes_research.leakage.groups import components
from wdes_research.leakage.lookalikes.embeddings import link_embeddings, read_embeddings
from wdes_research.leakage.lookalikes.links import Linked

PHOTO_THRESHOLD = 0.55  # the similarity that links two photos
EMBEDDING_THRESHOLD = 0.95  # the cosine that links two embeddings
Photos = tuple[Path, ...]


@dataclass(frozen=True, eq=False)
class LookAlikes:
    """What was found. Rows are those of the dataset."""

    linked: Linked
    threshold: float
    photos: list[Path | None]  # each image's first photo, for the report
    vectors: Array  # unit vectors for a rough comparison of any two images; 0 without a photo
    looked_at: str  # what was compared, such as "120 photos"
    without_photo: list[str]
    too_smooth: int = 0  # photos of which only a copy of the whole frame would be found

    @property
    def unchecked_in_brief(self) -> list[str]:
        """What the comparison could not see, in a few words each."""
        phrases = []
        if self.without_photo:
            phrases.append(
                f"copies of {_counted(len(self.without_photo), 'image')} without a photo"
            )
        if self.too_smooth:
            photos = _counted(self.too_smooth, "photo")
            phrases.append(f"altered copies of {photos} too smooth to judge")
        return phrases


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}s" if count > 1 else f"{count} {noun}"


def photos_of(data: Dataset, images: Any) -> list[Photos]:
    """Each image's photo, or its channels: the source's, or those in the folder `images`."""
    files: list[Photos]
    if images is None:
        layout = data.origin.layout
        files = [item.images for item in layout.items] if layout else [()] * len(data)
    elif not isinstance(images, str | os.PathLike) or not Path(images).expanduser().is_dir():
        raise WdesError(f"images is the folder of the photos, and {str(images)[:80]} is none.")
    else:
        folder = Path(images).expanduser()
        files = [()] * len(data)
        listed = list(filter(is_photo, list_files(folder)))
        rows = find_rows(data, (file.relative_to(folder).as_posix() for file in listed))
        for file, row in zip(listed, rows, strict=True):
            if row >= 0:
                files[row] = (*files[row], file)
        if not any(files):
            raise WdesError(
                f"No file in {folder} is named after an image ({listing(data.ids, 2)}). Give the "
                "folder of this dataset's photos."
            )
    note_read(file for channels in files for file in channels)
    return [tuple(file.absolute() for file in channels) for channels in files]


def _in_rows(linked: Linked, rows: Array, size: int) -> Linked:
    """Renumber links that were found among `rows`, so that they use the dataset's rows."""
    sets = np.arange(size)
    sets[rows] = rows[linked.sets]
    return Linked(sets, rows[linked.pairs], linked.similarities)


def _by_image(linked: Linked, owners: Array, size: int) -> Linked:
    """Links between files as links between the images that own them."""
    labels = components(size, [np.column_stack([owners, owners[linked.sets]])])
    leaders = np.arange(size)
    leaders[labels[owners[::-1]]] = owners[::-1]  # the first of each set, in the order of the ids
    sets = np.arange(size)
    sets[owners] = leaders[labels[owners]]
    pairs = owners[linked.pairs]
    is_between = pairs[:, 0] != pairs[:, 1]
    return Linked(sets, pairs[is_between], linked.similarities[is_between])


def _require_opencv() -> None:
    try:
        require("cv2", "photos", "Comparing the dataset's photos")
    except WdesError as error:
        raise WdesError(
            f"{error}\nAny other OpenCV serves too. To go on without looking for copies, pass "
            "--duplicates off."
        ) from error


def _by_photos(
    data: Dataset, photos: list[Photos], least: float, options: ReadOptions
) -> LookAlikes:
    _require_opencv()
    from wdes_research.leakage.lookalikes.comparison import compare

    order = id_order(data.ids).tolist()
    paths = [path for row in order for path in photos[row]]
    owners = np.array([row for row in order for _ in photos[row]])
    compared = compare(paths, least, options)
    if compared.faults:
        raise WdesError(
            f"{len(compared.faults):,} photos cannot be read, so their copies would go unseen. "
            "Replace them with whole files, or pass --duplicates off to compare none:"
            + "".join(f"\n  {paths[n]}: {cause}" for n, cause in compared.faults.items())
        )
    rows, firsts = np.unique(owners, return_index=True)
    vectors = np.zeros((len(data), compared.glances[0].size), np.float32)
    vectors[rows] = compared.glances[firsts].reshape(len(rows), -1) / np.float32(127)
    volumes = int(compared.is_volume.sum())
    counts = {"photo": len(paths) - volumes, "volume": volumes}
    looked_at = " and ".join(_counted(count, kind) for kind, count in counts.items() if count)
    if volumes:
        looked_at += " (for equal voxels only)"
    return LookAlikes(
        linked=_by_image(compared.linked, owners, len(data)),
        threshold=least,
        photos=_firsts(photos),
        vectors=vectors,
        looked_at=looked_at,
        without_photo=[name for name, files in zip(data.ids, photos, strict=True) if not files],
        too_smooth=int(compared.is_too_smooth.sum()),
    )


def _firsts(photos: list[Photos]) -> list[Path | None]:
    return [channels[0] if channels else None for channels in photos]


def find(
    data: Dataset, images: Any, embeddings: Any, options: ReadOptions, threshold: Any = None
) -> LookAlikes | None:
    """Compare the embeddings if there are any, and else the photos if there are any."""
    layout = data.origin.layout
    if embeddings is None and images is None and not (layout and layout.has_photos):
        return None
    photos = photos_of(data, images)
    if threshold is not None:
        least = number("threshold", threshold, 0.1, 1)
    elif embeddings is None:
        least = PHOTO_THRESHOLD
    else:
        least = EMBEDDING_THRESHOLD
    if embeddings is None:
        return _by_photos(data, photos, least, options)
    vectors = read_embeddings(data, embeddings)
    rows = id_order(data.ids)
    linked = _in_rows(link_embeddings(vectors[rows], least), rows, len(data))
    return LookAlikes(linked, least, _firsts(photos), vectors, f"{len(data):,} embeddings", [])


def no_photos(data: Dataset) -> WdesError:
    """The error for a comparison that was asked for, and has nothing to compare."""
    return WdesError(
        f"{data.name} has no photos to compare. Give the folder that holds both photos and "
        "labels, or name the photos' folder with --images."
    )
