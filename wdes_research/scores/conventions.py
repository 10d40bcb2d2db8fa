"""The numberings that a dataset, its reading options and the trainers' habits allow."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from wdes_research.data.dataset import Dataset
from wdes_research.data.exporters.coco import read_again
from wdes_research.data.labels.legend import is_label
from wdes_research.data.labels.names import VOID, selector
from wdes_research.data.paths import RASTER
from wdes_research.data.pixels.reading import GREY
from wdes_research.data.readers.known import CITYSCAPES
from wdes_research.data.readers.nnunet import regions_of
from wdes_research.data.text import as_list

NONE = ""  # the class of the pixels that no layer covers, in a dataset without a background
BACKGROUNDS = ("background", "_background_", "__background__", "bg")
WHITE = 255
LOW_LABELS = 32  # among labels below this, a gap is likely a class that no mask happens to hold


class Numbering(NamedTuple):
    """The class of each predicted value, and where that reading comes from."""

    origin: str  # completes "The predictions are read ..."
    classes: dict[Any, str]


OWN = "by the dataset's own labels"


def classes_of(data: Dataset) -> list[str]:
    """The classes of the truth's pixels. Counts of objects leave the background out of theirs."""
    if data.origin.masks is None or not data.origin.masks.names:
        return list(data.classes)
    return [name for name in dict.fromkeys(data.origin.masks.names.values()) if name != VOID]


def _renamed(data: Dataset, label: int, name: str) -> str:
    """What counting would have called a class that the dataset declares."""
    masks = data.origin.masks
    key = label if _format(data) == "yolo" or has_labels(data) else name
    if key in masks.names:
        return str(masks.names[key])
    remap = masks.options.remap
    rules = [(item, VOID) for item in as_list(masks.options.ignore)]
    if isinstance(remap, Mapping):
        rules += remap.items()
    else:
        rules += [str(item).rpartition("=")[::2] for item in as_list(remap)]
    for old, new in rules:
        if selector(old)(key, name):
            new = VOID if new is None else str(new).strip()
            return str(masks.names.get(int(new), new) if is_label(new) else new)
    return VOID if name.lower() == VOID else name


def _format(data: Dataset) -> str:
    return data.origin.layout.format if data.origin.layout else ""


def _has_shapes(data: Dataset) -> bool:
    layout = data.origin.layout
    if layout is None:
        return False
    return not any(RASTER.search(file.name) for item in layout.items for file in item.labels)


def has_labels(data: Dataset) -> bool:
    """Whether the truth is masks of numbers, and not colours, layers or annotations."""
    is_numbered = any(isinstance(label, int) for label in data.origin.masks.names)
    return is_numbered and not _has_shapes(data)


def declared_classes(data: Dataset) -> dict[int, str]:
    """The classes of the dataset's own list by their numbers, including those of no image."""
    layout = data.origin.layout
    names = dict(layout.names) if layout else {}
    for labels in regions_of(layout).values():
        names |= {label: str(label) for label in labels if label not in names}
    present = data.origin.masks.names
    if has_labels(data) and set(names) == {0, 1} and 1 not in present and WHITE in present:
        names = {0: names[0], WHITE: names[1]}
    return {label: _renamed(data, label, names[label]) for label in sorted(names)}


def own_labels(data: Dataset) -> dict[int, str]:
    """The class of each label of the masks. Empty where the truth has no labels."""
    if not has_labels(data):
        return {}
    names = data.origin.masks.names
    present = {label: name for label, name in names.items() if isinstance(label, int)}
    return dict(sorted({**declared_classes(data), **present}.items()))


def background_of(data: Dataset) -> str:
    """The class of the pixels where nothing is."""
    named = [name for name in classes_of(data) if name.lower() in BACKGROUNDS]
    masks = data.origin.masks
    return str(named[0] if named else own_labels(data).get(0, masks.colours.get(0, NONE)))


def _counted(names: Iterable[str], void: Collection[str], start: int = 0) -> dict[Any, str]:
    return dict(enumerate((name for name in dict.fromkeys(names) if name not in void), start))


def _binary(data: Dataset, void: Collection[str]) -> list[Numbering]:
    """With two classes, the object may be 1 in one file and 255 in another."""
    labels = {
        label: name for label, name in own_labels(data).items() if (label, name) != (WHITE, VOID)
    }
    names = [name for name in classes_of(data) if name not in void]
    if len(labels) == 2:
        names = list(labels.values())
    elif len(names) == 1 and not labels:
        names = [background_of(data), *names]
    if len(names) != 2:
        return []
    if names[1].lower() in BACKGROUNDS:
        names.reverse()
    classes = {0: names[0], 1: names[1], WHITE: names[1]}
    return [Numbering("as a mask of two classes", classes)]


def _stored_values(data: Dataset) -> dict[Any, str]:
    """The class of each number in the files, where a label_mapping or a palette changed it."""
    masks = data.origin.masks
    pairs = {pair for _, meanings in masks.images.values() for pair in meanings.items()}
    classes = {value: masks.names.get(label, VOID) for value, label in pairs}
    is_consistent = all(classes[value] == masks.names.get(label, VOID) for value, label in pairs)
    return classes if is_consistent else {}


def _of_masks(data: Dataset, void: Collection[str]) -> list[Numbering]:
    labels = own_labels(data)
    numberings = [Numbering(OWN, labels)]
    numberings.append(Numbering("by the values in the dataset's files", _stored_values(data)))
    present = [name for name in classes_of(data) if name not in void]
    if _format(data) == "cityscapes":  # whichever ids the truth has, a model may write the others
        names = [name.lstrip("*") for name in CITYSCAPES.split(",")]
        known = set(labels.values()).intersection(names)
        if known:
            by_id = {label: name if name in known else VOID for label, name in enumerate(names)}
            numberings.append(Numbering("as Cityscapes' label ids", by_id))
    if data.origin.masks.options.remap and all(map(is_label, present)):
        numberings.append(
            Numbering("by the labels of --remap", {int(name): name for name in present})
        )
    is_known_to_be_complete = (
        bool(declared_classes(data))
        or data.origin.masks.options.remap
        or any(name in void and label != WHITE for label, name in labels.items())
        or any(label >= LOW_LABELS and name not in void for label, name in labels.items())
    )
    if is_known_to_be_complete:
        origin = "as the classes counted from 0, without void"
        numberings.append(Numbering(origin, _counted(labels.values(), void)))
        numberings.append(Numbering(origin, _counted(present, void)))
    return numberings


def _coco_ids(data: Dataset) -> dict[int, str]:
    """The classes by their categories' ids, if the dataset is COCO's."""
    layout = data.origin.layout
    if layout is None or layout.format != "coco":
        return {}
    categories = read_again(layout.items[0].record[0])["categories"]
    return {
        category["id"]: _renamed(data, category["id"], str(category["name"]))
        for category in categories
        if isinstance(category["id"], int)
    }


def _of_ultralytics(data: Dataset) -> dict[int, str]:
    """The objects' numbers in Ultralytics: those of a YOLO dataset, or COCO's ids less one."""
    if _format(data) == "yolo":
        return declared_classes(data)
    return {number - 1: name for number, name in _coco_ids(data).items() if number > 0}


def _of_unnumbered(data: Dataset, void: Collection[str]) -> list[Numbering]:
    """For colours, layers and annotations, whose files give a trainer no numbers."""
    masks = data.origin.masks
    background = background_of(data)
    declared = declared_classes(data)
    objects = [name for name in classes_of(data) if name != background]
    numberings = []
    if _format(data) != "yolo" and objects and all(map(is_label, objects)):
        by_name = {0: background, **{int(name): name for name in objects}}
        numberings.append(Numbering("by the classes' names, which are numbers", by_name))
    numbers = _of_ultralytics(data)
    if numbers:
        # Its semantic task adds the background last, unless there is one class.
        names = list(numbers.values())
        classes = {**numbers, max(numbers) + 1: background}
        if max(numbers) == 0:
            classes = {0: background, 1: names[0]}
        numberings.append(Numbering("as Ultralytics numbers them", classes))

    counted = "in the order of wdes count"
    if masks.colours:
        numberings.append(Numbering(counted, _counted(classes_of(data), void)))
    else:
        numberings.append(Numbering(counted, {0: background, **_counted(objects, void, 1)}))
    ids = _coco_ids(data)
    if ids:
        numberings.append(Numbering("as COCO's category ids", {0: background, **ids}))
    listed = "in the order of the dataset's list of classes"
    if declared and not masks.colours:
        names = [name for name in declared.values() if name != background]
        numberings.append(Numbering(listed, {0: background, **_counted(names, void, 1)}))
    if declared and (masks.colours or background == NONE):
        numberings.append(Numbering(listed, declared))
        numberings.append(Numbering(listed, _counted(declared.values(), void)))
    if background == NONE and not masks.colours:
        numberings.append(Numbering(counted, _counted(objects, void)))
    numberings.append(Numbering("by the values in the dataset's files", _stored_values(data)))
    return numberings


def of_polygons(data: Dataset, void: Collection[str]) -> list[Numbering]:
    """The numberings of Ultralytics' text files, in which the background has no number."""
    numbers = _of_ultralytics(data)
    if numbers:
        return [Numbering("as Ultralytics numbers them", numbers)]
    background = background_of(data)
    objects = _counted((name for name in classes_of(data) if name != background), void)
    return [Numbering("as the objects' classes counted from 0", objects)]


def of_pixels(data: Dataset, void: Collection[str], may_be_binary: bool) -> list[Numbering]:
    """The numberings in which a model may have written masks, the most usual first."""
    numberings = _of_masks(data, void) if has_labels(data) else _of_unnumbered(data, void)
    colours = data.origin.masks.colours
    greys = {level: colours[level * GREY] for level in range(256) if level * GREY in colours}
    if not has_labels(data):
        numberings.insert(0, Numbering("by the dataset's own colours", greys))
    else:
        numberings.append(Numbering("by the dataset's own colours", greys))
    if may_be_binary:
        numberings += _binary(data, void)
    return [numbering for numbering in numberings if numbering.classes]
