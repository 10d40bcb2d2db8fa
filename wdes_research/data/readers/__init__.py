"""A reader for each kind of source. Importing one registers it."""

from wdes_research.data.readers import coco, cvat, known, labelme, masks, tabular, yolo
from wdes_research.data.readers.source import READERS, Source

__all__ = ["READERS", "Source", "coco", "cvat", "known", "labelme", "masks", "tabular", "yolo"]
