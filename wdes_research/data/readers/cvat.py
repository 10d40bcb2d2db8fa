"""CVAT's XML for images."""

from collections import Counter
from pathlib import Path, PurePosixPath

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import bare, make_ids, part_of
from wdes_research.data.pixels.documents import read_xml
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import paint_cvat
from wdes_research.data.readers.source import LABELLED, READERS, Source, photos_by_name, sniff
from wdes_research.errors import WdesError

AREAS = ("polygon", "mask", "ellipse")


def _is_cvat(path: Path) -> bool:
    return b"<annotations" in sniff(path)


@READERS.builtin(
    "cvat",
    detect=lambda source: any(map(_is_cvat, source.samples(".xml"))),
    rank=lambda source: LABELLED,
)
def _cvat(source: Source) -> Dataset:
    """CVAT for images 1.1: polygons, masks and ellipses."""
    jobs, paths, items, classes = [], [], [], []
    tags: Counter[str] = Counter()
    for file in [source.path] if source.path.is_file() else filter(_is_cvat, source.ending(".xml")):
        root = read_xml(file, source.options)
        if root.find("track") is not None:
            raise WdesError(f"{file} holds video tracks. Export it as 'CVAT for images'.")
        classes += [label.findtext("name", "") for label in root.iterfind("meta//label")]
        images = root.findall("image")
        photos = photos_by_name(file.parent, [image.get("name", "") for image in images])
        for image in images:
            name, size = image.get("name", ""), (image.get("width", 0), image.get("height", 0))
            tags.update(shape.tag for shape in image)
            shapes = [(shape.tag, dict(shape.attrib)) for shape in image if shape.tag in AREAS]
            jobs.append(Job(f"{file}, {name}", paint_cvat, None, (size, shapes)))
            paths.append(
                PurePosixPath(bare(name.replace("\\", "/"))).parts or (image.get("id", ""),)
            )
            part = part_of((image.get("subset", ""), *paths[-1][:-1]))
            items.append(
                Item("/".join(paths[-1]), part, (), (photos[name],) if name in photos else ())
            )
    if not tags.keys() & AREAS:
        raise WdesError(f"{source.path} has no polygon, mask or ellipse. Export the masks too.")
    notes = ["CVAT annotations"]
    notes += [
        f"{n:,} of the kind {tag!r} not counted" for tag, n in tags.items() if tag not in AREAS
    ]
    ids = make_ids(paths, [job.name for job in jobs])
    return source.dataset(notes, source.count(jobs), ids, items, Legend(dict(enumerate(classes))))
