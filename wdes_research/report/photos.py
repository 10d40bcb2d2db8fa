"""Look-alikes for a page: their pictures, and how near held-out photos are to training ones."""

import base64
import io
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wdes_research.data.dataset import Dataset
from wdes_research.lookalikes.finding import LookAlikes
from wdes_research.lookalikes.photos import picture
from wdes_research.partition.rounds import Partition
from wdes_research.support.arrays import Array

SIDE = 200
MOST_PAIRS, MOST_SETS, MOST_IN_SET = 12, 100, 8
MOST_HELD, BLOCK = 2000, 4000


class Evidence(NamedTuple):
    """The nearest pairs across a split, and each held-out photo's distance to training."""

    rows: list[dict[str, Any]]
    distances: Array
    limit: float


def _photo(data: Dataset, found: LookAlikes, row: int, note: str = "") -> dict[str, Any]:
    shown = {"caption": data.ids[row] + note, "data": ""}
    with suppress(Exception):  # a volume has no picture, and decoders raise many kinds
        image, jpeg = picture(found.photos[row][0], SIDE, "RGB")[0], io.BytesIO()
        image.thumbnail((SIDE, SIDE))
        image.save(jpeg, "JPEG", quality=80)
        shown["data"] = base64.b64encode(jpeg.getvalue()).decode()
    return shown


def _nearest(found: LookAlikes, held: Array, train: Array) -> pd.DataFrame:
    """Each held-out photo's most similar training photo. Of very many, a sample is searched."""
    known = found.graph[held][:, train].tocoo()
    pairs = [
        pd.DataFrame({"held": held[known.row], "train": train[known.col], "value": known.data})
    ]
    held, train = (np.intersect1d(own, found.compared) for own in (held, train))
    held = held[:: 1 + len(held) // MOST_HELD]
    for block in (
        np.split(train, range(BLOCK, len(train), BLOCK)) if len(held) and len(train) else ()
    ):
        values = found.between(held, block)
        nearest = {"train": block[values.argmax(axis=1)], "value": values.max(axis=1)}
        pairs.append(pd.DataFrame({"held": held, **nearest}))
    return pd.concat(pairs).sort_values("value", ascending=False).drop_duplicates("held")


def evidence(data: Dataset, found: LookAlikes, partition: Partition) -> Evidence:
    """What an audit's page shows of the photos."""
    pairs = pd.concat([_nearest(found, held, train) for _, train, held in partition.contrasts()])
    pairs = pairs.sort_values("value", ascending=False)
    once = ~pd.DataFrame(np.sort(pairs[["held", "train"]].to_numpy(), axis=1)).duplicated()
    names, rows = partition.parts.names, []
    for held, train, value in pairs[once.to_numpy()].head(MOST_PAIRS).itertuples(index=False):
        photos = [_photo(data, found, n, f" ({names[partition.folds[n]]})") for n in (held, train)]
        alike = ": look-alikes" if found.groups[held] == found.groups[train] else ""
        rows.append({"title": f"Distance {max(0, 1 - value):.2f}{alike}", "photos": photos})
    return Evidence(rows, np.clip(1 - pairs["value"].to_numpy(), 0, 1), 1 - found.threshold)


def draw_distances(shown: Evidence, ax: Axes) -> None:
    """A histogram, with the distance below which photos count as look-alikes."""
    ax.hist(shown.distances, np.linspace(0, 1, 41).tolist(), color="#0072b2")
    ax.axvline(shown.limit, color="#d55e00", linestyle="--", label="look-alikes lie to the left")
    ax.set(xlabel="distance to the nearest training photo (0 is a copy)", ylabel="held-out photos")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1))


def gallery(data: Dataset, found: LookAlikes, sets: list[Array]) -> list[dict[str, Any]]:
    """A row of pictures for each of the first sets."""
    return [
        {
            "title": f"{len(own)} images" + f", the first {MOST_IN_SET}" * (len(own) > MOST_IN_SET),
            "photos": [_photo(data, found, row) for row in own[:MOST_IN_SET]],
        }
        for own in sets[:MOST_SETS]
    ]
