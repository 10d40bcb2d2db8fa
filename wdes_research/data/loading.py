"""`load`: choosing the reader for a source."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from wdes_research.data.counts import from_counts
from wdes_research.data.dataset import Dataset, with_inputs
from wdes_research.data.labels.naming import relabel
from wdes_research.data.options import READ_OPTIONS, ReadOptions
from wdes_research.data.readers import READERS, Source
from wdes_research.errors import WdesError, refuse_unknown
from wdes_research.support.component import Component
from wdes_research.support.files import PathLike
from wdes_research.support.inputs import note_read, recording

# Options that only some formats have. Elsewhere they are refused, not ignored.
ONLY_FOR = {"masks": ("masks",), "train_ids": ("cityscapes",), "image_size": ("rle",)}
NAMED_INSIDE = ("coco", "cvat", "labelme", "per-class")


def _detect(source: Source) -> Component:
    readers = READERS.all().values()
    for reader in readers:
        detect = reader.traits["detect"]
        if not reader.builtin and detect and Component("format", reader.name, detect)(source.path):
            return reader
    ranks = {
        r.name: r.traits["rank"](source)
        for r in readers
        if r.builtin and r.traits["detect"](source)
    }
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) == 1:
        return READERS.resolve(best[0])
    if best:
        raise WdesError(
            f"{source.path} holds labels as {' and as '.join(best)}. Choose with --format."
        )
    raise WdesError(
        f"Cannot tell the format of {source.path}. Give a folder of labels, an annotation file or "
        f"a count table, or name the format with --format ({', '.join(READERS.all())})."
    )


def _read_by_plugin(reader: Component, source: Source) -> Dataset:
    note_read(source.files)  # there is no telling which of them it opens
    found = reader.start()(source.path)
    try:
        data = found if isinstance(found, Dataset) else from_counts(found)
    except WdesError as error:
        raise reader.fault(f"must return a dataset or a table of counts. {error}") from error
    data = replace(data, name=str(source.path), notes=(f"read by {reader.name}", *data.notes))
    return relabel(data, source.options)


def load(source: PathLike, *, ignore: Any = None, classes: Any = None, **options: Any) -> Dataset:
    """Read a folder of labels, an annotation file or a count table.

    `ignore` gives the void labels, and `classes` names labels or colours (a list, a mapping or a
    file). `docs/formats.md` has the other options: `format`, `masks`, `remap`, `channel`, `key`,
    `snap`, `physical`, `train_ids`, `image_size`, the `max_` limits, `cache`, `jobs`, `scheduler`
    and `progress`.
    """
    names = [field.name for field in fields(ReadOptions)]
    refuse_unknown("option", options, names)
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, str) and source.startswith("dataset:"):
        from wdes_research.data.published.tables import published

        data = published(source.removeprefix("dataset:"), load, given.get("progress"))
        for name in given.keys() & set(READ_OPTIONS) - {"remap", "cache", "scheduler"}:
            raise WdesError(
                f"{source} is a count table, which has no use for {name}. Leave it out."
            )
        return relabel(data, ReadOptions(ignore=ignore, classes=classes, **given))
    found = Source(Path(source).expanduser(), ReadOptions(ignore=ignore, classes=classes, **given))
    try:
        if not found.path.exists():
            raise WdesError(f"{source} does not exist. Give a folder of labels or a count table.")
        named = given.get("format", "masks" if "masks" in given else None)
        reader = _detect(found) if named is None else READERS.resolve(named)
        misfits = [
            name for name, own in ONLY_FOR.items() if given.get(name) and reader.name not in own
        ]
        misfits += ["classes"] * (classes is not None and reader.name in NAMED_INSIDE)
        for name in misfits:
            raise WdesError(
                f"{source} is read as {reader.name}, which has no use for {name}. Leave it out."
            )
        with recording() as read:
            builtin = reader.builtin
            data = reader(found.read_as(reader.name)) if builtin else _read_by_plugin(reader, found)
        return with_inputs(data, read)
    except OSError as error:
        raise WdesError(f"Cannot read {error.filename or source}: {error.strerror}.") from error


def as_dataset(data: Any, **options: Any) -> Dataset:
    """A dataset from whatever the public calls accept: itself, a path, or counts."""
    if isinstance(data, str | os.PathLike):
        return load(data, **options)
    for name in READ_OPTIONS:
        if options.get(name) is not None:
            raise WdesError(f"{name} applies only when reading a path. Pass it to load instead.")
    return data if isinstance(data, Dataset) else from_counts(data)
