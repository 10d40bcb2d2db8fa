"""Where a dataset's files lie, for audits and exports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple


class Item(NamedTuple):
    """One image's files."""

    stem: str  # as a trainer lists it: below the label folder, without the mask's suffix
    part: str = ""  # the part that its folder or file stands for
    labels: tuple[Path, ...] = ()  # its own label files; none where a file holds many images
    images: tuple[Path, ...] = ()  # its photo, or a file for each channel
    record: Any = None  # COCO's file and the image's id there; nnU-Net's name for the case
    extent: tuple[float, ...] = ()  # on a map: left, bottom, right, top
    classes: tuple[str, ...] = ()  # the class of each label file, if the paths name classes
    other_parts: tuple[str, ...] = ()  # further parts whose files list it too
    other_name: str = ""  # a second name by which a stored split may refer to it


@dataclass(frozen=True)
class Layout:
    """A source, and an item per image."""

    format: str
    source: Path
    items: tuple[Item, ...]
    names: dict[int, str] = field(default_factory=dict)  # the source's own, by label
    lists: Path | None = None  # the file that gives its parts, where folders do not decide
    description: Path | None = None  # a YOLO dataset's YAML file
    layered: bool = False  # whether an image's labels may lie in several masks
    archive: Any = None  # the unpacked zip file; this reference keeps its temporary folder alive

    @property
    def has_photos(self) -> bool:
        """Whether any image has its photo."""
        return any(item.images for item in self.items)

    def take(self, rows: Iterable[int]) -> "Layout":
        """The layout of some rows."""
        return replace(self, items=tuple(self.items[n] for n in rows))

    def aliases(self) -> Iterator[tuple[str, int]]:
        """Other names by which a list may call each row."""
        for row, item in enumerate(self.items):
            yield item.stem, row
            if item.other_name:
                yield item.other_name, row
            for path in (*item.labels, *item.images):
                yield path.absolute().as_posix(), row
                yield path.name, row
