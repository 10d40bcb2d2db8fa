"""A folder of LabelMe files."""

from pathlib import Path

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import LEGENDS, bare, make_ids, part_of, role_of
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import paint_labelme
from wdes_research.data.readers.partners import pair
from wdes_research.data.readers.source import LABELLED, READERS, UNLABELLED, Source, sniff


def _is_labelme(path: Path) -> bool:
    ends = sniff(path)
    return '"shapes"' in ends or '"imagePath"' in ends


@READERS.builtin(
    "labelme",
    takes=("overlap",),
    detect=lambda source: any(map(_is_labelme, source.samples(".json"))),
    rank=lambda source: LABELLED,
)
def _labelme(source: Source) -> Dataset:
    """LabelMe: a JSON file per image. A photo without one is all background."""
    folders = {file.parent for file in source.samples(".json") if _is_labelme(file)}
    names = {bare(photo.name) for photo in source.rasters}
    # A damaged file no longer looks like LabelMe's, and must not be passed over.
    files = [
        file
        for file in source.ending(".json")
        if file.stem in names or (file.parent in folders and file.stem not in (*LEGENDS, "dataset"))
    ]
    photos = [
        photo
        for photo in source.rasters
        if role_of(source.steps(photo)[:-1])[0] != "masks" or photo.parent in folders
    ]
    images = pair([file.with_suffix(".png") for file in files], photos)
    used = {photo for files in images for photo in files}
    photo_folders = {photo.parent for photo in used}
    blank = [photo for photo in photos if photo not in used and photo.parent in photo_folders]
    paths = [source.steps(file) for file in (*files, *blank)]
    files_by_image: list[tuple[tuple[Path, ...], tuple[Path, ...]]] = [
        ((file,), its_photos) for file, its_photos in zip(files, images, strict=True)
    ]
    files_by_image += [((), (photo,)) for photo in blank]
    items = [
        Item("/".join(path), part_of(path[:-1]), labels, its_photos)
        for path, (labels, its_photos) in zip(paths, files_by_image, strict=True)
    ]
    notes = ["LabelMe annotations"]
    source.report(
        notes,
        "images without an annotation file, kept as background",
        [photo.name for photo in blank],
        UNLABELLED,
    )
    jobs = [Job(str(file), paint_labelme, file) for file in (*files, *blank)]
    return source.dataset(
        notes, source.count(jobs), make_ids(paths, [*files, *blank]), items, Legend()
    )
