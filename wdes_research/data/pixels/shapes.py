"""Each annotation format's shapes, by its own rules, on a canvas."""

import base64
import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.cache import SIZED_BY_PHOTO
from wdes_research.data.pixels.canvas import Canvas, runs_to_mask
from wdes_research.data.pixels.documents import check_size, read_json, read_xml
from wdes_research.data.pixels.images import image_size, opened
from wdes_research.data.pixels.reading import Reading, count_labels, merge
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError

BOXES = "boxes are counted as rectangles"
POLYGONS = "polygons"


def paint_coco(path: None, options: ReadOptions, size: Any, shapes: list[Any]) -> Reading:
    """One image of a COCO file: a class, a segmentation and a box for each annotation."""
    canvas = Canvas(size, options, "smaller")
    for name, shape, box in shapes:
        if shape:
            canvas.coco(name, shape)
        elif box:
            left, top, width, height = map(float, box[:4])
            canvas.box(name, [left, top, left + width, top + height])
    return canvas.reading(name for name, _, _ in shapes)


def count_panoptic(path: Path, options: ReadOptions, names: dict[int, str]) -> Reading:
    """A PNG whose colours are segment ids."""
    with opened(path, options) as image:
        segments = np.asarray(image.convert("RGBA")).view("<u4") & 0xFFFFFF
    reading = Reading()
    if options.keep_pixels:
        reading.kept = [(None, segments[..., 0])]
        reading.meanings = {0: "void", **names}
    for segment, pixels in count_labels(segments).items():
        if segment and segment not in names:
            raise WdesError(f"its segment {segment} is not in the JSON. Use the matching files")
        merge(reading.tally, {names.get(segment, "void"): pixels})
        merge(reading.objects, {names.get(segment, "void"): 1})
    return reading


def paint_cvat(path: None, options: ReadOptions, size: Any, shapes: list[Any]) -> Reading:
    """One image of a CVAT file: (tag, attributes) pairs, by z-order and then file order."""
    canvas = Canvas(size, options, "later")
    for tag, shape in sorted(shapes, key=lambda pair: int(pair[1].get("z_order", 0))):
        rotation = math.radians(float(shape.get("rotation", 0)))
        if tag == "polygon":
            canvas.coco(shape["label"], [shape["points"].replace(";", ",").split(",")])
        elif tag == "ellipse":
            x, y, radius_x, radius_y = (float(shape[key]) for key in ("cx", "cy", "rx", "ry"))
            canvas.ellipse(shape["label"], (x, y), (radius_x, radius_y), rotation)
        elif tag == "box":
            left, top, right, bottom = (float(shape[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
            corners = np.array([left, right, right, left]) + 1j * np.repeat([top, bottom], 2)
            corners = (corners - corners.mean()) * np.exp(1j * rotation) + corners.mean()
            canvas.coco(shape["label"], [corners.view(float)])
        else:
            left, top, width, height = (
                int(shape[key]) for key in ("left", "top", "width", "height")
            )
            options.check_pixels(width * height)
            stamp = runs_to_mask(shape["rle"].split(","), width * height)
            canvas.paste(shape["label"], stamp.reshape(height, width), left, top)
    return canvas.reading(shape["label"] for _, shape in shapes)


def _yolo_rows(label: Path, keypoints: int) -> list[tuple[int, tuple[float, ...]]]:
    """Each row's class and coordinates, without a pose's keypoints. A repeated row counts once."""
    rows = {}
    for number, line in enumerate(read_text(label).split("\n"), 1):
        if not line.strip():
            continue
        try:
            class_number, *values = map(float, line.split())
        except ValueError:
            class_number = -1
            values = []
        row = class_number, *values
        if keypoints and len(values) != 4 + keypoints:
            raise WdesError(
                f"line {number} of {label} is not a box with the keypoints of kpt_shape"
            )
        if keypoints:
            values = values[:4]
        has_pairs = len(values) >= 4 and len(values) % 2 == 0
        is_in_range = all(-0.1 <= value <= 1.1 for value in values)
        if not (
            has_pairs and is_in_range and class_number >= 0 and float(class_number).is_integer()
        ):
            raise WdesError(f"line {number} of {label} is not a class and x y pairs from 0 to 1")
        rows[row] = int(class_number), tuple(values)
    return list(rows.values())


def paint_yolo(
    path: Path, options: ReadOptions, label: Path | None, keypoints: int, outlined: bool
) -> Reading:
    """A photo's polygons or boxes. A polygon has its outline, as Ultralytics draws it.

    Among polygons, or if they are `outlined`, boxes are drawn in the same way.
    """
    canvas = Canvas(image_size(path, options), options, "smaller")
    if label is not None:
        check_size(label, options)
    rows = _yolo_rows(label, keypoints) if label else []
    kinds = {BOXES if len(values) == 4 else POLYGONS for _, values in rows}
    for class_number, values in rows:
        points = np.reshape(values, (-1, 2))
        if len(points) == 2:
            points = points[0] + points[1] / 2 * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        points = points * [canvas.width, canvas.height]
        if outlined or POLYGONS in kinds:
            canvas.draw(class_number, "polygon", np.trunc(points))
        else:
            canvas.box(class_number, points)
    return canvas.reading((class_number for class_number, _ in rows), *sorted(kinds))


def paint_voc(path: Path, options: ReadOptions, photo: Path | None) -> Reading:
    """A Pascal VOC file's boxes. Both corners belong to a box, and pixels count from 1."""
    root = read_xml(path, options)
    size: Any = [float(root.findtext(f"size/{side}") or 0) for side in ("width", "height")]
    if photo and not all(size):
        size = image_size(photo, options)
    canvas = Canvas(size, options, "smaller")
    names = []
    for shape in root.iterfind("object"):
        corners = [shape.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
        name = shape.findtext("name", "").strip()
        if None in corners or not name:
            raise WdesError("an object has no name or no bndbox. Correct it")
        names.append(name)
        canvas.box(name, np.array(corners, float) - [1, 1, 0, 0])
    return canvas.reading(names)


def paint_via(path: Path | None, options: ReadOptions, size: Any, shapes: list[Any]) -> Reading:
    """One image of a VIA file: (class, shape attributes) pairs."""
    canvas = Canvas(size or image_size(path, options), options, "smaller")
    for name, shape in shapes:
        if shape["name"] == "rect":
            left, top = shape["x"], shape["y"]
            canvas.box(name, [left, top, left + shape["width"], top + shape["height"]])
        elif shape["name"] in ("circle", "ellipse"):
            radii = [shape["r"]] * 2 if "r" in shape else (shape["rx"], shape["ry"])
            canvas.ellipse(name, (shape["cx"], shape["cy"]), radii, shape.get("theta", 0))
        elif shape["name"] in ("polygon", "polyline"):
            ring = np.column_stack([shape["all_points_x"], shape["all_points_y"]])
            canvas.coco(name, [ring.ravel()])
        elif shape["name"] == "point":
            canvas.box(name, [shape["cx"], shape["cy"]])
        else:
            raise WdesError(f"it has a shape of the unknown type {shape['name']!r}. Redraw it")
    return canvas.reading(name for name, _ in shapes)


def _paint_labelme_shape(canvas: Canvas, name: str, shape: Any, options: ReadOptions) -> None:
    kind = shape.get("shape_type") or "polygon"
    points = canvas.points(shape["points"])
    if kind in ("circle", "point", "points"):
        radius = math.dist(*points) if kind == "circle" else 5
        centres = points[:1] if kind == "circle" else points
        for centre in centres:
            canvas.draw(name, "ellipse", np.array([centre - radius, centre + radius]))
    elif kind == "rectangle":
        canvas.draw(name, kind, np.array([points.min(axis=0), points.max(axis=0)]))
    elif kind in ("line", "linestrip"):
        canvas.draw(name, "line", points, width=10, joint="curve")
    elif kind == "mask":
        with opened(io.BytesIO(base64.b64decode(shape["mask"])), options) as stamp:
            canvas.paste(name, np.asarray(stamp.convert("L")) > 0, *points[0].astype(int).tolist())
    elif kind in ("polygon", "oriented_rectangle", "rotation"):
        if len(points) > 2:
            canvas.draw(name, "polygon", points)
    else:
        raise WdesError(f"it has a shape of the unknown type {kind!r}. Convert it to a polygon")


def paint_labelme(path: Path, options: ReadOptions) -> Reading:
    """A LabelMe file by LabelMe's own rules, or a photo that has none."""
    if path.suffix.lower() != ".json":
        return Canvas(image_size(path, options), options, "later", "_background_").reading(())
    content = read_json(path, options)
    size = content.get("imageWidth"), content.get("imageHeight")
    remarks = []
    if not all(size):
        embedded = content.get("imageData")
        name = content["imagePath"].replace("\\", "/")
        photo: Any = io.BytesIO(base64.b64decode(embedded)) if embedded else path.parent / name
        size = image_size(photo, options)
        remarks = [] if embedded else [SIZED_BY_PHOTO]
    canvas = Canvas(size, options, "later", "_background_")
    objects = {}
    for number, shape in enumerate(content["shapes"]):
        name = "void" if shape["label"] == "__ignore__" else str(shape["label"])
        _paint_labelme_shape(canvas, name, shape, options)
        group = shape.get("group_id")  # shapes of one label and group are one object
        objects[number if group is None else (name, str(group))] = name
    return canvas.reading(objects.values(), *remarks)


def paint_runs(path: Path | None, options: ReadOptions, size: Any, rows: list[Any]) -> Reading:
    """One image of a Kaggle table: (class, "start length ...") pairs, counted from 1.

    Whether runs go down columns or along rows changes no count.
    """
    image = Canvas(size or image_size(path, options), options, "later")
    canvas = Canvas((image.width * image.height, 1), options, "later")
    for name, text in rows:
        runs = np.array(text.split(), dtype=np.int64).reshape(-1, 2)
        starts, ends = runs[:, 0], runs.sum(axis=1)
        if starts[0] < 0 or (ends < starts).any() or (starts[1:] < ends[:-1]).any():
            raise WdesError("its runs are not rising pairs of start and length. Convert them")
        if ends[-1] > canvas.width + 1:
            raise WdesError(f"a run ends at {ends[-1] - 1:,}, beyond the image. Check --image-size")
        edges = runs.cumsum(axis=1).ravel() - (starts[0] > 0)
        stamp = runs_to_mask(np.diff(edges, prepend=edges[0]), edges[-1] - edges[0])
        canvas.paste(name, stamp[None], int(edges[0]), 0)
    return canvas.reading(name for name, _ in rows)
