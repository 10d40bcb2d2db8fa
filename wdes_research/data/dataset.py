"""The count table that every reader produces."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from wdes_research.data.layout import Layout
from wdes_research.data.matching import match_names
from wdes_research.data.tables import write_table
from wdes_research.errors import WdesError, listing
from wdes_research.support.arrays import Array, read_only
from wdes_research.support.files import PathLike

RESERVED = ("id", "group", "void")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Pixel counts, a row an image and a column a class. Make one with `load` or `from_counts`."""

    counts: Array
    ids: tuple[str, ...]
    classes: tuple[str, ...]
    void: Array | None = None
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    name: str = "data"
    notes: tuple[str, ...] = ()
    _layout: Layout | None = None
    _numbered: bool = False

    def __post_init__(self) -> None:
        if not self.ids:
            raise WdesError(f"{self.name} holds no image. Give a dataset with at least two.")
        for kind, names in (("id", self.ids), ("class name", self.classes)):
            index = pd.Index(names)
            if index.has_duplicates:
                twice = listing(map(repr, index[index.duplicated()].unique()))
                raise WdesError(f"{self.name}: the {kind} {twice} occurs twice. Make each unique.")
        for name in set(self.classes) & set(RESERVED):
            raise WdesError(f"{self.name}: a class cannot be called {name!r}. Rename it.")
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

    @property
    def index(self) -> pd.Index:
        """The ids. They are numbers where the caller's rows were, so that pandas aligns them."""
        return pd.Index([int(i) for i in self.ids] if self._numbered else self.ids, name="id")

    @cached_property
    def _id_order(self) -> Array:
        ids = self.ids
        if all(i.isascii() and i.isdigit() for i in ids):  # so arrays without ids go by position
            return np.array(sorted(range(len(ids)), key=lambda n: (len(ids[n]), ids[n])))
        return np.array(sorted(range(len(ids)), key=ids.__getitem__))

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the ids, classes and counts, whatever the order of the rows."""
        order = self._id_order
        digest = hashlib.sha256(json.dumps([[self.ids[n] for n in order], self.classes]).encode())
        for start in range(0, len(order), 4096):
            digest.update(self.counts[order[start : start + 4096]].astype("<i8").tobytes())
        return digest.hexdigest()

    def _take(self, rows: Array) -> "Dataset":
        return replace(
            self,
            counts=self.counts[rows],
            ids=tuple(self.ids[n] for n in rows),
            void=None if self.void is None else self.void[rows],
            metadata=self.metadata.iloc[rows],
            _layout=self._layout and self._layout.take(rows),
        )

    def _find(self, names: Iterable[str]) -> list[int]:
        """The row that each name or path stands for; negative if none, or several."""
        return match_names(names, self.ids, self._layout.aliases() if self._layout else ())

    def _strangers(self, names: list[str], rows: Iterable[int], source: str) -> list[str]:
        """The names that `_find` placed nowhere. If most are, the list is another dataset's."""
        lost = [name for name, row in zip(names, rows, strict=True) if row < 0]
        if 2 * len(lost) > len(names):
            raise WdesError(
                f"{len(lost):,} of {len(names):,} names in the {source} match no image "
                f"({listing(lost, 3)}). Check that they are for this dataset, whose ids look like "
                f"{listing(self.ids[:2])}."
            )
        return lost

    def to_frame(self) -> pd.DataFrame:
        """The count table, indexed by id: `group` if known, the classes, `void` if known."""
        frame = pd.DataFrame(self.counts.copy(), index=self.index, columns=list(self.classes))
        if "group" in self.metadata:
            frame.insert(0, "group", self.metadata["group"])
        if self.void is not None:
            frame["void"] = self.void
        return frame

    def save(self, path: PathLike) -> None:
        """Write the count table as CSV, TSV or Parquet, by the suffix of `path`."""
        write_table(path, self.to_frame().set_axis(pd.Index(self.ids, name="id")).reset_index())
