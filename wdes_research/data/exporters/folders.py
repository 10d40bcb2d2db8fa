"""A dataset's own files, in a folder per part."""

from pathlib import Path

from wdes_research.data.exporters.request import EXPORTERS, ExportRequest, Files
from wdes_research.data.layout import Item, Layout
from wdes_research.data.paths import RASTER, bare
from wdes_research.data.pixels.volumes import data_files
from wdes_research.errors import WdesError


def _suffix(path: Path) -> str:
    match = RASTER.search(path.name)
    return match[0] if match else path.suffix


def _labels(name: str, item: Item, layout: Layout) -> dict[str, Path]:
    """An image's label files by their new names. A class that a path gave stays in the path."""
    if not layout.layered and layout.format != "per-class":
        return {name: item.labels[0]} if item.labels else {}
    folders = [f"{class_name}/" for class_name in item.classes] or [""] * len(item.labels)
    names = [folder + bare(label.name) for folder, label in zip(folders, item.labels, strict=True)]
    if len(set(names)) < len(names):
        names = [f"{stem}_{number}" for number, stem in enumerate(names)]
    return {
        f"{name}/segmentations/{stem}": label
        for stem, label in zip(names, item.labels, strict=True)
    }


def _files_of(name: str, item: Item, layout: Layout, label_folder: str) -> dict[str, Path]:
    """One image's files, by their paths below its part's folder."""
    if len({image.name for image in item.images}) < len(item.images):
        raise WdesError(f"{name} has several images of one name. Use --to mmseg.")
    subfolder = name[: name.rfind("/") + 1]
    files = {}
    for image in item.images:
        stem = name if len(item.images) == 1 else subfolder + bare(image.name)
        files[f"images/{stem}{_suffix(image)}"] = image
    for stem, label in _labels(name, item, layout).items():
        files[f"{label_folder}/{stem}{_suffix(label)}"] = label
    # A MetaImage header names its data file, which must therefore lie beside it under that name.
    for target, path in list(files.items()):
        if path.suffix.lower() == ".mhd":
            folder = target.rpartition("/")[0]
            files |= {f"{folder}/{file.name}": file for file in data_files(path)}
    return files


@EXPORTERS.builtin("folders")
def folders(request: ExportRequest) -> Files:
    """PART/images and PART/masks (or labels), as links or copies."""
    layout = request.layout("the files")
    if not any(item.labels for item in layout.items):
        other = "coco" if layout.format == "coco" else "mmseg"
        raise WdesError(f"This source has no label file per image. Use --to {other}.")
    first = next(item.labels[0] for item in layout.items if item.labels)
    label_folder = "masks" if RASTER.search(first.name) else "labels"
    files: Files = {}
    for place, rows in request.places():
        for row in rows:
            own = _files_of(request.data.ids[row], request.items[row], layout, label_folder)
            files |= {f"{place}/{target}": path for target, path in own.items()}
    return files
