"""The count table that every reader produces."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array, read_only
from wdes_research._utils.files import PathLike
from wdes_research._utils.inputs import Guard
from wdes_research.data.aliases import match_names
from wdes_research.data.exact import write_table
from wdes_research.data.headings import would_be_misread
from wdes_research.data.inventory import Inventory
from wdes_research.data.layout import Layout
from wdes_research.data.tables import as_text, text_index
from wdes_research.errors import WdesError, listing

RESERVED = ("id", "group", "void")
OBJECTS_NOTE = "counts are objects, not pixels, and the background is left out"


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """Where a dataset came from."""

    layout: Layout | None = None
    inputs: frozenset[str] = frozenset()  # every file that was read for it
    rows: pd.Index | None = None  # the index of the DataFrame that it was made from
    numbered: bool = False  # whether the caller's ids were whole numbers
    objects: Array | None = None  # by image and class, where they are known
    inventory: Inventory | None = None
    masks: Any = None  # how to read each image's pixels again
    odd: Mapping[str, str] = field(default_factory=dict)  # by id, how a mask differs from the rest
    # For ids that are known to name video frames, a pattern that captures the video and the frame.
    sequence: str | None = None


def id_order(ids: Sequence[str]) -> Array:
    """The rows sorted by id. Numbers sort as numbers, so arrays without ids go by position."""
    if all(i.isascii() and i.isdigit() for i in ids):
        return np.array(sorted(range(len(ids)), key=lambda n: (len(ids[n]), ids[n])))
    return np.array(sorted(range(len(ids)), key=ids.__getitem__))


def _path_cell(files: tuple[Path, ...]) -> Path | tuple[Path, ...] | None:
    if len(files) == 1:
        return files[0]
    return files or None


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Counts with a row for each image and a column for each class.

    Make one with `load`, `from_counts` or `from_masks`.

    Attributes
    ----------
    counts : array of int
        Pixels or objects, by image and class. It is read-only.
    ids : tuple of str
        The images' ids.
    classes : tuple of str
        The classes' names.
    void : array or None
        Each image's ignored pixels.
    metadata : DataFrame
        Facts about each image, such as `group`.
    name : str
        What messages call it.
    notes : tuple of str
        What the reader detected and decided.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> len(data.subset(np.arange(10)).to_frame())
    10
    """

    counts: Array
    ids: tuple[str, ...]
    classes: tuple[str, ...]
    void: Array | None = None
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    name: str = "data"
    notes: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)
    embeddings: Array | None = None  # a row per image, set by a problem for a user's fitness

    def __post_init__(self) -> None:
        if not self.ids:
            raise WdesError(f"{self.name} holds no image. Give a dataset with at least two.")
        for kind, names in (("id", self.ids), ("class name", self.classes)):
            index = pd.Index(names, dtype=object)
            if index.has_duplicates:
                twice = listing(map(repr, index[index.duplicated()].unique()))
                raise WdesError(f"{self.name}: the {kind} {twice} occurs twice. Make each unique.")
        if reserved := set(self.classes) & set(RESERVED):
            raise WdesError(f"{self.name}: a class cannot be called {min(reserved)!r}. Rename it.")
        if not self.counts.any():
            raise WdesError(
                f"{self.name} has no labelled pixel. Check the source and the labels it ignores."
            )
        counts = np.ascontiguousarray(self.counts, dtype=np.int64)
        object.__setattr__(self, "counts", read_only(counts))
        if self.metadata.shape[1]:
            object.__setattr__(self, "metadata", self.metadata.set_axis(self.index))
        else:
            object.__setattr__(self, "metadata", pd.DataFrame(index=self.index))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self):,} images, {len(self.classes)} classes>"

    def __fingerprint__(self) -> Any:
        return [self.hash, self.ids, self.void, self.metadata.to_csv(), self.name, self.embeddings]

    @property
    def index(self) -> pd.Index:
        """The ids. They are numbers where the caller's rows were, so that pandas aligns them."""
        if self.origin.numbered:
            return pd.Index([int(i) for i in self.ids], name="id")
        return text_index(self.ids).rename("id")

    @property
    def paths(self) -> pd.DataFrame:
        """The columns `image` and `mask`, by id: a path, a tuple of several, or None."""
        if self.origin.layout is None:
            raise WdesError(f"{self.name} has only counts. Load the dataset's folder for paths.")
        rows = [
            [_path_cell(item.images), _path_cell(item.labels)] for item in self.origin.layout.items
        ]
        return pd.DataFrame(rows, self.index, ["image", "mask"], object)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the ids, classes and counts, whatever the order of the rows."""
        order = id_order(self.ids)
        digest = hashlib.sha256(json.dumps([[self.ids[n] for n in order], self.classes]).encode())
        for start in range(0, len(order), 4096):
            digest.update(self.counts[order[start : start + 4096]].astype("<i8").tobytes())
        return digest.hexdigest()

    def subset(self, rows: Any) -> "Dataset":
        """Take some of the images.

        Parameters
        ----------
        rows : array
            Their positions, or a boolean mask.

        Returns
        -------
        Dataset
            Those images, in that order.
        """
        rows = np.arange(len(self))[rows]
        origin = self.origin
        layout = None if origin.layout is None else origin.layout.take(rows)
        frame = None if origin.rows is None else origin.rows[rows]
        objects = None if origin.objects is None else origin.objects[rows]
        return replace(
            self,
            counts=self.counts[rows],
            ids=tuple(self.ids[n] for n in rows),
            void=None if self.void is None else self.void[rows],
            metadata=self.metadata.iloc[rows],
            embeddings=None if self.embeddings is None else self.embeddings[rows],
            origin=replace(origin, layout=layout, rows=frame, objects=objects),
        )

    def to_frame(self) -> pd.DataFrame:
        """Give the count table.

        Returns
        -------
        DataFrame
            Indexed by id: `group` if known, the classes, and `void` if known.
        """
        frame = pd.DataFrame(self.counts.copy(), index=self.index, columns=text_index(self.classes))
        if "group" in self.metadata:
            frame.insert(0, "group", self.metadata["group"])
        if self.void is not None:
            frame["void"] = self.void
        return frame

    def explain(self) -> pd.DataFrame:
        """Say what became of every file under the source.

        Returns
        -------
        DataFrame
            The columns `file`, `role` and `note`.
        """
        if self.origin.inventory is None:
            raise WdesError(f"{self.name} was not read from files. Explain what load returns.")
        return pd.DataFrame(self.origin.inventory.rows(), columns=["file", "role", "note"])

    def save(self, path: PathLike) -> None:
        """Write the count table.

        Parameters
        ----------
        path : path
            A `.csv`, `.tsv`, `.parquet` or `.xlsx` file.
        """
        Guard(self.origin.inputs).check(path)
        frame = self.to_frame().reset_index(drop=True)
        frame.insert(0, "id", text_index(self.ids))
        if "group" in frame:
            frame["group"] = pd.Index(as_text(frame["group"], strip=False), dtype=object)
        write_table(path, frame, would_be_misread(self.ids, self.classes, self.counts, self.void))


def with_inputs(data: Dataset, paths: Iterable[str]) -> Dataset:
    """The dataset, with these files added to the ones that were read for it."""
    inputs = data.origin.inputs.union(paths)
    if len(inputs) == len(data.origin.inputs):
        return data
    return replace(data, origin=replace(data.origin, inputs=inputs))


def find_rows(data: Dataset, names: Iterable[str]) -> list[int]:
    """The row that each name or path stands for; negative if none, or several."""
    layout = data.origin.layout
    return match_names(names, data.ids, layout.aliases() if layout else ())


def unmatched(data: Dataset, names: list[str], rows: Iterable[int], source: str) -> list[str]:
    """The names that `find_rows` could not match.

    If most names match nothing, the list probably belongs to another dataset, and is refused.
    """
    missing = [name for name, row in zip(names, rows, strict=True) if row < 0]
    if 2 * len(missing) > len(names):
        raise WdesError(
            f"{len(missing):,} of {len(names):,} names in the {source} match no image "
            f"({listing(missing, 3)}). Check that they are for this dataset, whose ids look like "
            f"{listing(data.ids[:2])}."
        )
    return missing
