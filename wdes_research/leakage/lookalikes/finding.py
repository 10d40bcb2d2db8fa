"""A dataset's look-alikes, by its photos or by a user's embeddings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.options import ReadOptions
from wdes_research.errors import WdesError, number
from wdes_research.leakage.lookalikes.embeddings import link_embeddings, read_embeddings
from wdes_research.leakage.lookalikes.linking import Linked

ALIKE, EMBEDDED = 0.55, 0.95  # the similarity of photos, and the cosine of embeddings, that links


@dataclass(frozen=True, eq=False)
class LookAlikes:
    """What was found. Rows are those of the dataset."""

    linked: Linked
    threshold: float
    photos: list[Path | None]
    vectors: Array  # of length 1, for a rough likeness of any two images; 0 where there is none
    looked_at: str
    unreadable: list[str]  # each with its cause
    without_photo: list[str]

    def require_readable(self) -> None:
        """Name every photo that could not be read."""
        if self.unreadable:
            raise WdesError(
                f"{len(self.unreadable):,} photos cannot be read. Replace them with whole copies:"
                + "".join(f"\n  {line}" for line in self.unreadable)
            )


def _in_rows(linked: Linked, rows: Array, size: int) -> Linked:
    sets = np.arange(size)
    sets[rows] = rows[linked.sets]
    return Linked(sets, rows[linked.pairs], linked.similarities)


def _by_photos(
    data: Dataset, photos: list[Path | None], least: float, options: ReadOptions
) -> LookAlikes:
    from wdes_research.leakage.lookalikes.comparing import compare

    paths = {row: path for row in id_order(data.ids).tolist() if (path := photos[row])}
    rows, compared = np.array(list(paths)), compare(list(paths.values()), least, options)
    vectors = np.zeros((len(data), compared.glances[0].size), np.float32)
    vectors[rows] = compared.glances.reshape(len(rows), -1) / np.float32(127)
    volumes = int(compared.is_volume.sum())
    counts = {"photo": len(rows) - volumes - len(compared.faults), "volume": volumes}
    kinds = [
        f"{count:,} {kind}{'s' if count > 1 else ''}" for kind, count in counts.items() if count
    ]
    return LookAlikes(
        _in_rows(compared.linked, rows, len(data)),
        least,
        photos,
        vectors,
        " and ".join(kinds) + (" (for equal voxels only)" if volumes else ""),
        [f"{photos[rows[n]]}: {cause}" for n, cause in compared.faults.items()],
        [name for name, path in zip(data.ids, photos, strict=True) if path is None],
    )


def find(
    data: Dataset, images: Any, embeddings: Any, options: ReadOptions, threshold: Any = None
) -> LookAlikes | None:
    """Compare the embeddings if there are any, and else the photos if there are any."""
    layout = data.origin.layout
    if embeddings is None and images is None and not (layout and layout.has_photos):
        return None
    from wdes_research.leakage.lookalikes.photos import photos_of

    photos, least = photos_of(data, images), ALIKE if embeddings is None else EMBEDDED
    least = least if threshold is None else number("threshold", threshold, 0.1, 1)
    if embeddings is None:
        return _by_photos(data, photos, least, options)
    vectors, rows = read_embeddings(data, embeddings), id_order(data.ids)
    linked = _in_rows(link_embeddings(vectors[rows], least), rows, len(data))
    return LookAlikes(linked, least, photos, vectors, f"{len(data):,} embeddings", [], [])


def no_photos(data: Dataset) -> WdesError:
    """The error for a comparison that was asked for, and has nothing to compare."""
    return WdesError(
        f"{data.name} has no photos to compare. Give the folder that holds both photos and "
        "labels, or name the photos' folder with --images."
    )
