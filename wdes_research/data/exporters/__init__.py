"""A split in the files that trainers read. Exporters plan files; `destination` writes them."""

from wdes_research.data.exporters import coco, folders, trainers, yolo
from wdes_research.data.exporters.request import EXPORTERS

__all__ = ["EXPORTERS", "coco", "folders", "trainers", "yolo"]
