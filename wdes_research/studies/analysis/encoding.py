"""Splits and problems in few bytes, so that a study can keep them."""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array
from wdes_research.data.dataset import Dataset, Origin, id_order
from wdes_research.data.splits.buffers import Gap, Links
from wdes_research.data.splits.parts import Parts
from wdes_research.data.tables import as_text
from wdes_research.leakage.maps import Tiles, overlapping_tiles
from wdes_research.leakage.separation import Separation
from wdes_research.leakage.ties import LOOK_ALIKES, NEIGHBOURS, OVERLAPPING_TILES, Ties
from wdes_research.problem.limits import Limits
from wdes_research.problem.space import Covariates, Space
from wdes_research.request.problem import Problem, problem_of
from wdes_research.results.records import plain

KIND = "wdes-problem"
FORMAT_VERSION = 3


def pack(array: Array) -> str:
    """An array as text: its type, a space, and its compressed bytes in Base64."""
    kind: np.dtype[Any] = np.dtype("<f8")
    if array.dtype.kind in "iu":
        # Asking for a negative number gives the smallest type that has a sign.
        largest = int(np.abs(array).max(initial=0))
        kind = np.min_scalar_type(-largest - 1).newbyteorder("<")
    elif array.dtype == np.float32:
        kind = np.dtype("<f4")
    compressed = zlib.compress(array.astype(kind).tobytes(), 1)
    return f"{kind.str} {base64.b64encode(compressed).decode()}"


def unpack(text: str, kind: Any = GENE) -> Array:
    """The flat array of `pack`."""
    stored, _, content = text.partition(" ")
    try:
        return np.frombuffer(zlib.decompress(base64.b64decode(content)), stored).astype(kind)
    except zlib.error as error:
        raise ValueError(error) from error


def write_problem(problem: Problem) -> dict[str, Any]:
    """All that scoring a split needs.

    The dataset keeps the order of its rows. Other arrays by image or unit are in the order of ids.
    """
    data = problem.data
    space = problem.space
    ties = problem.separation.ties.buffered_ties
    metadata = data.metadata.copy()
    for name in metadata.select_dtypes(exclude=["number", "bool"]):
        metadata[name] = as_text(metadata[name], strip=False)
    return {
        "name": data.name,
        "notes": list(data.notes),
        "ids": list(data.ids),
        "numbered": data.origin.numbered,
        "classes": list(data.classes),
        "counts": pack(data.counts),
        "metadata": plain(metadata.replace([np.inf, -np.inf], np.nan)),
        "embeddings": None if data.embeddings is None else pack(data.embeddings),
        "parts": [list(space.parts.names), list(space.parts.ratios), list(space.parts.roles)],
        "groups": None if space.groups is None else space.groups.tolist(),
        "units": pack(space.units),
        "pinned": pack(space.pinned),
        "sizes": space.sizes.tolist(),
        "least_sizes": space.limits.low.tolist(),
        "greatest_sizes": space.limits.high.tolist(),
        "example": pack(space.limits.example),
        "sizes_met": bool(space.limits.met),
        "tolerance": space.tolerance,
        "class_weights": space.class_weights.tolist(),
        "covariates": list(space.covariates.names),
        "covariate_values": pack(space.covariates.values),
        "covariate_owners": space.covariates.owners.tolist(),
        "ties": list(map(_write_tie, ties)),
    }


def _write_tie(tie: Links | Gap) -> dict[str, Any]:
    if isinstance(tie, Gap):
        return {"reason": tie.reason, "points": pack(tie.points), "distance": tie.distance}
    return {"reason": tie.reason, "sets": pack(tie.sets), "pairs": pack(tie.pairs)}


def _read_ties(ties: list[dict[str, Any]], images: int) -> Ties:
    links = []
    gap = None
    for tie in ties:
        if "points" in tie:
            points = unpack(tie["points"], float).reshape(images, -1)
            gap = Gap(tie["reason"], points, tie["distance"])
        else:
            pairs = unpack(tie["pairs"]).reshape(-1, 2)
            links.append(Links(tie["reason"], unpack(tie["sets"]), pairs))
    return Ties(links=tuple(links), gap=gap)


def _ties_of_version_1(nearness: dict[str, Any] | None, images: int) -> list[dict[str, Any]]:
    """The ties of a problem in the first format, as later formats store them.

    For each image, that format could hold a point, a number that look-alikes share, and a box. A
    box is its centre's x and y, the number of its map, its width and its height.
    """
    if not nearness:
        return []
    ties = []
    if nearness["points"]:
        ties.append(
            {"reason": NEIGHBOURS, "points": nearness["points"], "distance": nearness["distance"]}
        )
    if nearness["alike"]:
        ties.append(_write_tie(Links(LOOK_ALIKES, unpack(nearness["alike"]))))
    if nearness["boxes"]:
        boxes = unpack(nearness["boxes"], float).reshape(images, -1)
        centres = boxes[:, :2].copy()
        halves = boxes[:, 3:] / 2
        # The maps are laid side by side, so far apart that their tiles cannot overlap.
        map_numbers, _ = pd.factorize(boxes[:, 2])
        centres[:, 0] += map_numbers * 4 * (np.ptp(centres) + halves.max())
        corners = np.hstack([centres - halves, centres + halves])
        tiles = Tiles(corners, np.full(images, "", object))
        ties.append(_write_tie(Links(OVERLAPPING_TILES, *overlapping_tiles(tiles))))
    return ties


def read_problem(record: dict[str, Any]) -> Problem:
    """A stored problem."""
    ids = tuple(record["ids"])
    owners = np.array(record["covariate_owners"], int)
    vectors = record.get("embeddings")  # since version 3
    data = Dataset(
        unpack(record["counts"], np.int64).reshape(len(ids), -1),
        ids,
        tuple(record["classes"]),
        metadata=pd.DataFrame(record["metadata"]),
        name=record["name"],
        notes=tuple(record["notes"]),
        origin=Origin(numbered=record["numbered"]),
        embeddings=unpack(vectors, np.float32).reshape(len(ids), -1) if vectors else None,
    )
    low = np.array(record["least_sizes"])
    high = np.array(record["greatest_sizes"])
    values = unpack(record["covariate_values"], float).reshape(len(ids), len(owners))
    space = Space(
        data.subset(id_order(ids)),
        Parts(*map(tuple, record["parts"])),
        None if record["groups"] is None else np.array(record["groups"], dtype=object),
        unpack(record["units"], np.int64),
        unpack(record["pinned"]),
        np.array(record["sizes"]),
        Limits(low, high, unpack(record["example"]), record["sizes_met"]),
        record["tolerance"],
        np.array(record["class_weights"]),
        Covariates(tuple(record["covariates"]), values, owners),
    )
    ties = record["ties"] if "ties" in record else _ties_of_version_1(record["nearness"], len(ids))
    return problem_of(space, data, Separation(_read_ties(ties, len(ids))))
