"""`load`: choosing the reader for a source."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wdes_research._utils.component import Component
from wdes_research._utils.declarations import takes
from wdes_research._utils.files import PathLike
from wdes_research._utils.inputs import note_read, recording
from wdes_research.data import hugging_face
from wdes_research.data.archives import Unpacked
from wdes_research.data.counts import from_counts
from wdes_research.data.dataset import Dataset, with_inputs
from wdes_research.data.inventory import ANNOTATIONS, Inventory
from wdes_research.data.labels.names import relabel
from wdes_research.data.options import LOAD_OPTIONS, READ_OPTIONS, ReadOptions
from wdes_research.data.paths import UnclearLayout
from wdes_research.data.readers import READERS, Source, pair_guess
from wdes_research.data.readers.choice import chosen_documents, refuse_dicom
from wdes_research.data.readers.source import FORMAT_OPTIONS
from wdes_research.errors import WdesError, WdesWarning, refuse_unknown
from wdes_research.options import ReadKeywords


def _refuse_options(
    source: object, kind: str, given: dict[str, Any], unusable: Iterable[str]
) -> None:
    """Refuse any of the `unusable` options that was given, so that none is silently ignored."""
    if names := [name for name in unusable if given.get(name)]:
        raise WdesError(f"{source} is {kind}, which has no use for {names[0]}. Leave it out.")


def _plugin_for(path: Path) -> Component | None:
    """The user's reader that detects a path, if there is one."""
    for reader in READERS.all().values():
        detect = reader.traits.detect
        if not reader.builtin and detect and Component("format", reader.name, detect)(path):
            return reader
    return None


def _detect(source: Source, skip: tuple[str, ...] = ()) -> Component:
    if plugin := _plugin_for(source.path):
        return plugin
    readers = [
        reader for reader in READERS.all().values() if reader.builtin and reader.name not in skip
    ]
    ranks = {
        reader.name: reader.traits.rank(source)
        for reader in readers
        if reader.traits.detect(source)
    }
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) == 1:
        return READERS.resolve(best[0])
    if best:
        raise WdesError(
            f"{source.name} holds labels as {' and as '.join(best)}. Choose with --format."
        )
    refuse_dicom(source, source.files)
    raise WdesError(
        f"Cannot tell the format of {source.name}. Give a folder of labels, an annotation file or "
        f"a count table, or name the format with --format ({', '.join(READERS.all())})."
    )


def _read_by_plugin(reader: Component, source: Source) -> Dataset:
    note_read(source.files)  # we cannot know which files a plugin opens, so all count as inputs
    answer = reader.start()(source.path)
    try:
        data = answer if isinstance(answer, Dataset) else from_counts(answer)
    except WdesError as error:
        raise reader.fault(f"must return a dataset or a table of counts. {error}") from error
    data = replace(data, name=source.name, notes=(f"read by {reader.name}", *data.notes))
    return relabel(data, source.options)


def _choose_reader(source: Source, given: dict[str, Any], skip: tuple[str, ...]) -> Component:
    """The reader that the options name or imply, or else the one that detects the source."""
    if "format" in given:
        reader = READERS.resolve(given["format"])
    elif given.get("masks") or given.get("layout"):
        reader = READERS.resolve("masks")
    else:
        reader = _detect(source, skip)
    accepted = (reader.traits.takes or ()) if reader.builtin else ("classes",)
    unusable = [name for name in FORMAT_OPTIONS if name not in accepted]
    if source.options.counts_objects and (reader.name == "counts" or not reader.builtin):
        unusable.append("measure")
    stated = {**given, "classes": source.options.classes is not None}
    _refuse_options(source.name, f"read as {reader.name}", stated, unusable)
    return reader


def _read_by_builtin(reader: Component, source: Source) -> Dataset:
    try:
        data: Dataset = reader(source.read_as(reader.name))
    except UnclearLayout as error:
        # A table of pairs helps only where the labels are mask files.
        if reader.name in ("masks", "per-class"):
            raise UnclearLayout(f"{error}\n{pair_guess.table_advice(source)}") from None
        raise WdesError(str(error)) from None
    return data


def _read(source: Source, given: dict[str, Any]) -> Dataset:
    skip: tuple[str, ...] = ()
    if documents := chosen_documents(source):
        source = documents
        given = {**given, "masks": None}
        skip = ("masks", "per-class")
    if "format" not in given and not _plugin_for(source.path):
        shards = hugging_face.shards(source)
        if shards:
            beside = source.ending(".json", ".txt")
            batches = hugging_face.batches_of_shards(shards, source)
            return _read_hugging_face(batches, source.path, source.options, given, beside)
    reader = _choose_reader(source, given, skip)
    data = _read_by_builtin(reader, source) if reader.builtin else _read_by_plugin(reader, source)
    if data.origin.inventory is None:
        uses = dict.fromkeys(map(str, source.files), (ANNOTATIONS, f"read as {reader.name}"))
        inventory = Inventory(source.folder, (), uses, source.path.is_dir())
        data = replace(data, origin=replace(data.origin, inventory=inventory))
    return data


def _read_unpacked(
    archive: Unpacked, inner: Path, options: ReadOptions, given: dict[str, Any]
) -> Dataset:
    try:
        data = _read(Source(inner, replace(options, cache=False), archive), given)
    except WdesError as error:
        raise type(error)(archive.with_archive_name(str(error))) from None
    return replace(data, name=str(archive.archive))


def _read_zip(path: Path, options: ReadOptions, given: dict[str, Any]) -> Dataset:
    archive = Unpacked(path)
    archive.unzip(options)
    # A template may name the one folder that the archive holds.
    start = str(options.layout or options.masks).partition("/")[0]
    inner = archive.folder if start == archive.source.name else archive.source
    return _read_unpacked(archive, inner, options, given)


def _read_hugging_face(
    batches: Any, path: Path, options: ReadOptions, given: dict[str, Any], beside: list[Path]
) -> Dataset:
    _refuse_options(path, "a Hugging Face dataset", given, ("format", *FORMAT_OPTIONS))
    archive = Unpacked(path)
    notes: list[str] = []
    rows = hugging_face.unpack(batches, archive, options, beside, notes)
    options = replace(options, key=None, masks=None)
    data = _read_unpacked(archive, archive.folder, options, {"format": "masks"})
    return hugging_face.in_row_order(data, rows, notes)


def guess_pairs(source: PathLike, table: PathLike, **options: Any) -> pd.DataFrame:
    """Write a folder's pairs as a table: as they are read or, if that stops, as guessed."""
    pair_guess.check_table_path(table)
    if not isinstance(source, str | os.PathLike) or not Path(source).expanduser().is_dir():
        raise WdesError(f"write_pairs lists the files of a folder, and {source} is none. Give one.")
    try:
        with warnings.catch_warnings(action="ignore", category=WdesWarning):
            data = load(source, **options)
    except WdesError:
        settings = ReadOptions(
            **{name: value for name, value in options.items() if value is not None}
        )
        rows = pair_guess.rows_guessed(Source(Path(source).expanduser(), settings))
    else:
        rows = pair_guess.rows_as_read(data)
    return pair_guess.write_pairs(table, rows)


@takes(ReadKeywords, others=True)
def load(
    source: PathLike,
    *,
    ignore: Any = None,
    classes: Any = None,
    explain: bool = False,
    write_pairs: PathLike | None = None,
    **options: Any,
) -> Dataset:
    """Read a folder of labels, an annotation file, a zip archive, or a table of pairs or counts.

    Parameters
    ----------
    source : path, str or datasets.Dataset
        Where the dataset lies, "dataset:NAME" for a public one, or a Hugging Face dataset.
    explain : bool, default False
        Whether to print what became of every file.
    write_pairs : path, optional
        A new file for our best guess at which mask goes with which photo. It is that table which
        is then read. Correct it, and give it as the source from then on.
    **options
        `jobs`, the cores to use; and `progress`, whether to show a bar.

    Returns
    -------
    Dataset
        The counts.

    Examples
    --------
    >>> Path("masks").mkdir()
    >>> for name, side in (("a", 2), ("b", 3)):
    ...     np.save(f"masks/{name}.npy", np.pad(np.ones((side, side), int), (0, 4 - side)))
    >>> wdes.load("masks").counts.tolist()
    [[12, 4], [7, 9]]
    """
    refuse_unknown("option", options, [*LOAD_OPTIONS, "explain", "write_pairs"])
    if write_pairs is not None:
        guess_pairs(source, write_pairs, ignore=ignore, classes=classes, **options)
        source = write_pairs
        options = {
            name: value
            for name, value in options.items()
            if name not in ("format", "masks", "layout")
        }
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, str) and source.startswith("dataset:"):
        from wdes_research.data.published.tables import published

        data = published(source.removeprefix("dataset:"), load, given.get("progress"))
        unusable = [name for name in READ_OPTIONS if name not in ("remap", "cache", "scheduler")]
        _refuse_options(source, "a count table", dict.fromkeys(given, True), unusable)
        return relabel(data, ReadOptions(ignore=ignore, classes=classes, **given))
    settings = ReadOptions(ignore=ignore, classes=classes, **given)
    if hugging_face.is_in_memory(source):
        return _read_hugging_face(
            hugging_face.batches_in_memory(source), Path("dataset"), settings, given, []
        )
    path = Path(source).expanduser()
    try:
        if not path.exists():
            raise WdesError(f"{source} does not exist. Give a folder of labels or a count table.")
        with recording() as read:
            plugin = "format" in given and not READERS.resolve(given["format"]).builtin
            if (
                path.suffix.lower() == ".zip"
                and path.is_file()
                and not (plugin or _plugin_for(path))
            ):
                data = _read_zip(path, settings, given)
            else:
                data = _read(Source(path, settings), given)
    except OSError as error:
        raise WdesError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    if explain and data.origin.inventory:
        print(data.origin.inventory.text())
    return with_inputs(data, read)


def as_dataset(data: Any, **options: Any) -> Dataset:
    """A dataset from whatever the public calls accept: itself, a path, or counts."""
    if isinstance(data, str | os.PathLike) or hugging_face.is_in_memory(data):
        return load(data, **options)
    for name in READ_OPTIONS:
        if options.get(name) is not None:
            raise WdesError(f"{name} applies only when reading a path. Pass it to load instead.")
    return data if isinstance(data, Dataset) else from_counts(data)


def photo_options(reading: Any, jobs: int | None, progress: bool | None) -> ReadOptions:
    """The options of `load` that also say how photos are read."""
    cache = reading.get("cache") is not False
    scheduler = reading.get("scheduler")
    return ReadOptions(cache=cache, scheduler=scheduler, jobs=jobs, progress=progress)


def load_if_path(data: Any, reading: Any, jobs: int | None, progress: bool | None) -> Any:
    """The dataset, loaded if it is a path.

    `cache` and `scheduler` are allowed with a loaded dataset too, since they also apply to photos.
    """
    is_path = isinstance(data, str) or hasattr(data, "__fspath__")
    applicable = {
        name: value
        for name, value in reading.items()
        if is_path or name not in ("cache", "scheduler")
    }
    return as_dataset(data, jobs=jobs, progress=progress, **applicable)
