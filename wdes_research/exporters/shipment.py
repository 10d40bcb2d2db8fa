"""What an exporter is given."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wdes_research.data.dataset import Dataset
from wdes_research.data.layout import Item, Layout
from wdes_research.data.paths import bare
from wdes_research.errors import WdesError, listing
from wdes_research.problem.parts import Parts
from wdes_research.support.registry import Registry

EXPORTERS = Registry("export format", "shipment")
Files = dict[str, str | Path]  # by path below the output folder: text, or the file to link to
Rows = dict[str, list[int]]


@dataclass(frozen=True)
class Shipment:
    """A dataset's rows by part."""

    data: Dataset
    parts: Rows
    to: str
    out: Path

    def __post_init__(self) -> None:
        for name in self.parts:
            if not re.fullmatch(r"\w([\w .+-]*\w)?", name):
                raise WdesError(f"The part {name!r} cannot name a file. Use letters and digits.")
        if len({name.lower() for name in self.parts}) < len(self.parts):
            raise WdesError(f"The parts {listing(self.parts)} differ only in case. Rename them.")
        if self.folds and (others := self.parts.keys() - {*self.folds, "test"}):
            raise WdesError(
                f"Beside numbered folds only 'test' can be exported, not {listing(others)}."
            )
        if len(self.folds) == 1:
            raise WdesError("Cross-validation needs two folds or more. Give a whole split.")

    @cached_property
    def folds(self) -> list[str]:
        """The numbered folds, in order."""
        return sorted(filter(str.isdecimal, self.parts), key=int)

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
        for fold in self.folds:
            train = sorted(
                row for other in self.folds if other != fold for row in self.parts[other]
            )
            test = {"test": self.parts["test"]} if "test" in self.parts else {}
            yield f"fold{fold}/", {"train": train, "val": self.parts[fold], **test}

    def places(self) -> Iterator[tuple[str, list[int]]]:
        """A path and its rows for each part of each round, with a shared `test` given once."""
        for folder, parts in self.rounds():
            yield from (
                (folder + n, rows) for n, rows in parts.items() if not (folder and n == "test")
            )
        if self.folds and "test" in self.parts:
            yield "test", self.parts["test"]

    def roles(self, parts: Rows) -> Rows:
        """Parts under the names train, val and test, for a trainer that knows no others."""
        priority = Parts(tuple(parts), ()).priority
        roles = {
            ("test", "val", "train")[p]: rows
            for p, rows in zip(priority, parts.values(), strict=True)
        }
        if len(roles) < len(parts) or "train" not in roles:
            raise WdesError(
                f"--to {self.to} knows train, val and test, not {listing(parts)}. Rename them."
            )
        return roles


def as_lines(names: list[str]) -> str:
    """A name a line."""
    if broken := [name for name in names if len(name.splitlines()) != 1]:
        raise WdesError(f"The name {broken[0]!r} holds a line break. Rename the image.")
    return "".join(f"{name}\n" for name in names)
