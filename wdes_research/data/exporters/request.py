"""What an exporter is given."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

from wdes_research._utils.registry import Registry
from wdes_research.data.dataset import Dataset
from wdes_research.data.layout import Item, Layout
from wdes_research.data.paths import bare
from wdes_research.data.splits.parts import guess_roles
from wdes_research.data.splits.rounds import Partition
from wdes_research.errors import WdesError, listing

EXPORTERS = Registry("export format", "request")
Files = dict[str, str | Path]  # by path below the output folder: text, or the file to link to
Rows = dict[str, list[int]]


@dataclass(frozen=True)
class ExportRequest:
    """A dataset, its split, and the format and folder that were asked for."""

    data: Dataset
    partition: Partition
    to: str
    out: Path

    def __post_init__(self) -> None:
        names = [file_name(name) if name in self.folds else name for name in self.parts]
        for name in names:
            if not re.fullmatch(r"\w([\w .+-]*\w)?", name):
                raise WdesError(f"The part {name!r} cannot name a file. Use letters and digits.")
        if len({name.lower() for name in names}) < len(self.parts):
            raise WdesError(
                f"The parts {listing(self.parts)} differ only in case or signs. Rename them."
            )
        if self.folds and (others := self.parts.keys() - {*self.folds, "test"}):
            raise WdesError(
                f"Beside numbered folds only 'test' can be exported, not {listing(others)}."
            )
        if len(self.folds) == 1:
            raise WdesError("Cross-validation needs two folds or more. Give a whole split.")

    @cached_property
    def parts(self) -> Rows:
        """Each part's rows. Those that are for training come without their buffer."""
        partition = self.partition
        names = list(map(str, partition.parts.names))
        rows = {name: partition.members(k).tolist() for k, name in enumerate(names)}
        if partition.parts.folds or not partition.buffer:
            return rows
        trained = set(partition.training().tolist())
        for name in compress(names, partition.parts.trains):
            rows[name] = [row for row in rows[name] if row in trained]
        return rows

    @cached_property
    def folds(self) -> list[str]:
        """The names of the folds, in order."""
        parts = self.partition.parts
        numbered = [name for name in self.parts if name.isdecimal()]
        return [str(parts.names[k]) for k in parts.folds] or numbered

    @property
    def has_shared_test(self) -> bool:
        """Whether a part called test stands beside the folds."""
        return bool(self.folds) and "test" in self.parts and "test" not in self.folds

    @cached_property
    def items(self) -> tuple[Item, ...]:
        """Each row's files; of a count table, only its name."""
        layout = self.data.origin.layout
        return layout.items if layout else tuple(Item(bare(name)) for name in self.data.ids)

    def layout(self, needs: str) -> Layout:
        """The source's layout, for an export that needs its files."""
        if self.data.origin.layout is None:
            raise WdesError(f"--to {self.to} needs {needs}. Give the dataset, not a count table.")
        return self.data.origin.layout

    def rounds(self) -> Iterator[tuple[str, Rows]]:
        """Each training run's folder and parts. Beside folds, `test` is in every round."""
        if not self.folds:
            yield "", self.parts
            return
        test = {"test": self.parts["test"]} if self.has_shared_test else {}
        for k, train, held in self.partition.rounds():
            folder = fold_folder(self.partition.parts.names[k])
            yield folder, {"train": train.tolist(), "val": held.tolist(), **test}

    def places(self) -> Iterator[tuple[str, list[int]]]:
        """A path and its rows for each part of each round, with a shared `test` given once."""
        for folder, parts in self.rounds():
            for name, rows in parts.items():
                if not (self.has_shared_test and name == "test"):
                    yield folder + name, rows
        if self.has_shared_test:
            yield "test", self.parts["test"]

    def roles(self, parts: Rows) -> Rows:
        """Parts under the names train, val and test, for a trainer that knows no others."""
        roles = dict(zip(guess_roles(list(parts)), parts.values(), strict=True))
        if len(roles) < len(parts) or "train" not in roles:
            raise WdesError(
                f"--to {self.to} knows train, val and test, not {listing(parts)}. Rename them."
            )
        return roles


def file_name(fold: int | str) -> str:
    """A fold's name, safe for a file name. Folds named after groups can hold any character."""
    return re.sub(r"[^\w .+-]|[ .+-]$|^[ .+-]", "_", str(fold))


def fold_folder(name: int | str) -> str:
    """The folder of a fold's round."""
    return f"fold{name}/" if str(name).isdecimal() else f"fold_{file_name(name)}/"


def full_path(path: Path) -> str:
    """An absolute path with links unresolved, since trainers find a label from the image's path."""
    return os.path.abspath(path)  # noqa: PTH100


def as_lines(names: list[str]) -> str:
    """A name per line."""
    if broken := [name for name in names if len(name.splitlines()) != 1]:
        raise WdesError(f"The name {broken[0]!r} holds a line break. Rename the image.")
    return "".join(f"{name}\n" for name in names)
