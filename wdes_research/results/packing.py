"""Splits and problems in few bytes, so that a study can keep them."""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, Origin, id_order
from wdes_research.data.tables import as_text
from wdes_research.partition.buffers import Nearness
from wdes_research.partition.parts import Parts
from wdes_research.problem.problem import Problem, problem_of
from wdes_research.problem.separation import Separation
from wdes_research.results.records import plain
from wdes_research.space.limits import Limits
from wdes_research.space.space import Covariates, Space
from wdes_research.support.arrays import GENE, Array

KIND, FORMAT_VERSION = "wdes-problem", 1


def pack(array: Array) -> str:
    """An array as text: its type, a space, and its compressed bytes in Base64."""
    kind = np.dtype("<f8")
    if array.dtype.kind in "iu":
        kind = np.min_scalar_type(-int(np.abs(array).max(initial=0)) - 1).newbyteorder("<")
    return f"{kind.str} {base64.b64encode(zlib.compress(array.astype(kind).tobytes())).decode()}"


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
    metadata, near = data.metadata.copy(), problem.separation.nearness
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
        "nearness": near
        and {
            "distance": near.distance,
            "points": None if near.points is None else pack(near.points),
            "boxes": None if near.boxes is None else pack(near.boxes),
            "alike": None if near.alike is None else pack(near.alike),
        },
    }


def read_problem(record: dict[str, Any]) -> Problem:
    """A stored problem."""
    ids, owners = tuple(record["ids"]), np.array(record["covariate_owners"], int)
    data = Dataset(
        unpack(record["counts"], np.int64).reshape(len(ids), -1),
        ids,
        tuple(record["classes"]),
        metadata=pd.DataFrame(record["metadata"]),
        name=record["name"],
        notes=tuple(record["notes"]),
        origin=Origin(numbered=record["numbered"]),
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
    if near := record["nearness"]:
        points, boxes, alike = (
            near[name] and unpack(near[name], float).reshape(len(ids), -1)
            for name in ("points", "boxes", "alike")
        )
        near = Nearness(points, near["distance"], boxes, None if alike is None else alike.ravel())
    return problem_of(space, data, Separation(near))
