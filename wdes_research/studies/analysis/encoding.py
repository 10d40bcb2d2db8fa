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
from wdes_research.leakage.account import GROUND, LOOK_ALIKES, NEIGHBOURS, Account
from wdes_research.leakage.maps import Tiles, shared_ground
from wdes_research.leakage.separation import Separation
from wdes_research.problem.limits import Limits
from wdes_research.problem.space import Covariates, Space
from wdes_research.request.problem import Problem, problem_of
from wdes_research.results.records import plain

KIND, FORMAT_VERSION = "wdes-problem", 3


def pack(array: Array) -> str:
    """An array as text: its type, a space, and its compressed bytes in Base64."""
    kind: np.dtype[Any] = np.dtype("<f8")
    if array.dtype.kind in "iu":
        kind = np.min_scalar_type(-int(np.abs(array).max(initial=0)) - 1).newbyteorder("<")
    elif array.dtype == np.float32:
        kind = np.dtype("<f4")
    return f"{kind.str} {base64.b64encode(zlib.compress(array.astype(kind).tobytes(), 1)).decode()}"


def unpack(text: str, kind: Any = GENE) -> Array:
    """The flat array of `pack`."""
    stored, _, content = text.partition(" ")
    try:
        return np.frombuffer(zlib.decompress(base64.b64decode(content)), stored).astype(kind)
    except zlib.error as error:
        raise ValueError(error) from error


def write_problem(problem: Problem) -> dict[str, Any]:
    """All that scoring a split needs. Arrays by image or unit are in id order, but for the data."""
    data, space = problem.data, problem.space
    metadata, ties = data.metadata.copy(), problem.separation.account.ties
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


def _read_account(ties: list[dict[str, Any]], images: int) -> Account:
    links, gap = [], None
    for tie in ties:
        if "points" in tie:
            gap = Gap(
                tie["reason"], unpack(tie["points"], float).reshape(images, -1), tie["distance"]
            )
        else:
            links.append(
                Links(tie["reason"], unpack(tie["sets"]), unpack(tie["pairs"]).reshape(-1, 2))
            )
    return Account(links=tuple(links), gap=gap)


def _ties_of_version_1(near: dict[str, Any] | None, images: int) -> list[dict[str, Any]]:
    """It had points, a number that look-alikes share, and boxes: x, y, a map, width and height."""
    ties = []
    if near and near["points"]:
        ties.append({"reason": NEIGHBOURS, "points": near["points"], "distance": near["distance"]})
    if near and near["alike"]:
        ties.append(_write_tie(Links(LOOK_ALIKES, unpack(near["alike"]))))
    if near and near["boxes"]:
        boxes = unpack(near["boxes"], float).reshape(images, -1)
        centres, halves = boxes[:, :2].copy(), boxes[:, 3:] / 2
        centres[:, 0] += pd.factorize(boxes[:, 2])[0] * 4 * (np.ptp(centres) + halves.max())
        tiles = Tiles(np.hstack([centres - halves, centres + halves]), np.full(images, "", object))
        ties.append(_write_tie(Links(GROUND, *shared_ground(tiles))))
    return ties


def read_problem(record: dict[str, Any]) -> Problem:
    """A stored problem."""
    ids, owners = tuple(record["ids"]), np.array(record["covariate_owners"], int)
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
    low, high = np.array(record["least_sizes"]), np.array(record["greatest_sizes"])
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
    return problem_of(space, data, Separation(_read_account(ties, len(ids))))
