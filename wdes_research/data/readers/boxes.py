"""Pascal VOC's XML files of boxes."""

from pathlib import Path

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import below_role, make_ids, part_of
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import paint_voc
from wdes_research.data.readers.partners import pair
from wdes_research.data.readers.roles import has_masks
from wdes_research.data.readers.source import BOXED, READERS, Source, sniff


def _annotation_folders(source: Source) -> set[Path]:
    samples = {file: sniff(file) for file in source.samples(".xml")}
    if not any("<bndbox" in ends for ends in samples.values()):
        return set()
    return {file.parent for file, ends in samples.items() if "</annotation>" in ends}


@READERS.builtin(
    "voc-boxes",
    takes=("overlap",),
    detect=lambda source: bool(_annotation_folders(source)) and not has_masks(source),
    rank=lambda source: BOXED,
)
def _voc_boxes(source: Source) -> Dataset:
    """Pascal VOC's boxes: an XML file per image."""
    folders = _annotation_folders(source)
    notes = ["Pascal VOC boxes, counted as rectangles"]
    files = [file for file in source.ending(".xml") if file.parent in folders]
    photos = [photo for photo in source.rasters if not photo.parent.name.startswith("Segmentation")]
    images = pair([file.with_suffix(".png") for file in files], photos)
    used = {photo for files in images for photo in files}
    source.report(
        notes,
        "images without an XML file, left out",
        [photo for photo in photos if photo not in used],
        "Add any that is missing",
    )
    paths = [source.steps(file) for file in files]
    items = [
        Item("/".join(stem), part_of(path[:-1]), (file,), its_photos)
        for stem, path, file, its_photos in zip(
            below_role(paths), paths, files, images, strict=True
        )
    ]
    jobs = [
        Job(str(file), paint_voc, file, (its_photos[0] if its_photos else None,))
        for file, its_photos in zip(files, images, strict=True)
    ]
    return source.dataset(notes, source.count(jobs), make_ids(paths, files), items, Legend())
