"""A dataset's own files, in a folder a part."""

from pathlib import Path

from wdes_research.data.paths import RASTER, bare
from wdes_research.errors import WdesError
from wdes_research.exporters.request import EXPORTERS, ExportRequest, Files


def _suffix(path: Path) -> str:
    found = RASTER.search(path.name)
    return found[0] if found else path.suffix


@EXPORTERS.builtin("folders")
def folders(request: ExportRequest) -> Files:
    """PART/images and PART/masks (or labels), as links or copies."""
    layout = request.layout("the files")
    if not any(item.labels for item in layout.items):
        raise WdesError("This source has no label file an image. Use --to coco, or a list format.")
    home = "labels" if layout.format in ("yolo", "labelme") else "masks"
    files: Files = {}
    for place, rows in request.places():
        for row in rows:
            name, item = request.data.ids[row], request.items[row]
            if len({image.name for image in item.images}) < len(item.images):
                raise WdesError(f"{name} has several images of one name. Export lists instead.")
            for image in item.images:
                own = (
                    name
                    if len(item.images) == 1
                    else name[: name.rfind("/") + 1] + bare(image.name)
                )
                files[f"{place}/images/{own}{_suffix(image)}"] = image
            for label in item.labels:
                own = (
                    f"{name}/segmentations/{bare(label.name)}"
                    if layout.format == "per-class"
                    else name
                )
                files[f"{place}/{home}/{own}{_suffix(label)}"] = label
    return files
