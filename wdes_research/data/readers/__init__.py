"""A reader for each kind of source. Importing one registers it."""

from wdes_research.data.readers import (
    boxes,
    coco,
    cvat,
    geojson,
    known,
    labelme,
    masks,
    nnunet,
    pair_table,
    tabular,
    via,
    yolo,
)
from wdes_research.data.readers.source import READERS, Source

__all__ = [
    "READERS",
    "Source",
    "boxes",
    "coco",
    "cvat",
    "geojson",
    "known",
    "labelme",
    "masks",
    "nnunet",
    "pair_table",
    "tabular",
    "via",
    "yolo",
]
