"""`load`: choosing the reader for a source."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from wdes_research.data import tables
from wdes_research.data.counts import from_counts, read_counts
from wdes_research.data.dataset import Dataset
from wdes_research.data.folders import read_folder
from wdes_research.data.labels import as_list
from wdes_research.data.options import READ_OPTIONS, ReadOptions
from wdes_research.errors import WdesError, unknown
from wdes_research.files import PathLike
from wdes_research.registry import Registry

READERS = Registry("format", "path", "options")


@READERS.builtin("counts", detect=lambda p: p.is_file() and p.suffix.lower() in tables.SUFFIXES)
def _counts(path: Path, options: ReadOptions) -> Dataset:
    """A count table: CSV, TSV or Parquet."""
    if options.classes is not None:
        raise WdesError(f"{path} names its classes in its header. Leave out --classes.")
    data = read_counts(path)
    ignored = [str(name) for name in as_list(options.ignore) if name != "none"]
    for name in set(ignored) - set(data.classes):
        raise unknown(f"class to ignore in {path}:", name, data.classes)
    if ignored:
        keep = [name not in ignored for name in data.classes]
        void = data.counts.sum(1) - data.counts[:, keep].sum(1)
        data = replace(
            data,
            counts=data.counts[:, keep],
            classes=tuple(name for name in data.classes if name not in ignored),
            void=void if data.void is None else void + data.void,
        )
    return replace(data, notes=("a count table",))


READERS.builtin("masks", detect=Path.is_dir)(read_folder)


def load(
    source: PathLike,
    *,
    ignore: Any = None,
    classes: Any = None,
    format: str | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
) -> Dataset:
    """Read a folder of masks or a count table.

    `ignore` gives the void labels; `classes` names the labels (a list, a mapping or a file);
    `format` names the reader where it cannot be detected; `jobs` is all cores by default.
    """
    path = Path(source).expanduser()
    options = ReadOptions(ignore, classes, jobs, progress)
    if not path.exists():
        raise WdesError(f"{path} does not exist. Give a folder of masks or a count table.")
    if format is not None:
        return READERS.resolve(format)(path, options)
    for reader in READERS.all().values():
        if reader.traits["detect"](path):
            return reader(path, options)
    raise WdesError(
        f"Cannot tell the format of {path}. Give a folder of masks or a count table, or name the "
        f"format with --format ({', '.join(READERS.all())})."
    )


def as_dataset(data: Any, **options: Any) -> Dataset:
    """A dataset from whatever the public calls accept: itself, a path, or counts."""
    if isinstance(data, str | os.PathLike):
        return load(data, **options)
    for name in READ_OPTIONS:
        if options.get(name) is not None:
            raise WdesError(f"{name} applies only when reading a path. Pass it to load instead.")
    return data if isinstance(data, Dataset) else from_counts(data)
