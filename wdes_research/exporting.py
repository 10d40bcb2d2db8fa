"""`export`: a split in the files that a trainer reads."""

import os
from pathlib import Path
from typing import Any, Unpack

from wdes_research._utils.files import PathLike
from wdes_research._utils.inputs import Guard, recording
from wdes_research.data.dataset import Dataset
from wdes_research.data.exporters import EXPORTERS
from wdes_research.data.exporters.destination import write_files
from wdes_research.data.exporters.request import ExportRequest, file_name
from wdes_research.data.loader import as_dataset
from wdes_research.data.options import READ_OPTIONS
from wdes_research.data.splits.placement import partition_of
from wdes_research.data.splits.rounds import Partition
from wdes_research.errors import WdesError, listing, refuse_unknown
from wdes_research.leakage.leaks import leaks_of
from wdes_research.leakage.ties import Ties
from wdes_research.options import ReadKeywords


def _check_groups(partition: Partition) -> None:
    """A split that was edited must still keep the groups that it records."""
    if partition.groups is None:
        return
    if leaks := leaks_of(Ties(), partition):
        names = listing(partition.groups[rows[0]] for rows in leaks[0].sets)
        raise WdesError(
            f"The split parts groups of its own column 'group' ({names}), so it would leak. Put "
            "each in one part, or take that column out if it means something else."
        )


def export(
    data: Any,
    split: Any,
    *,
    to: str,
    out: PathLike,
    force: bool = False,
    copy: bool = False,
    jobs: int | None = None,
    progress: bool | None = None,
    **reading: Unpack[ReadKeywords],
) -> list[Path]:
    """Write a split in the files that a trainer reads.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    split : path, dict, Series, sequence or Result
        A split: ours, a trainer's files, or a fold for each image.
    to : str
        "nnunet", "mmseg", "voc", "yolo", "monai", "coco" or "folders".
    out : path
        The folder to write in.
    force : bool, default False
        Whether to replace an earlier export.
    copy : bool, default False
        Whether "folders" copies the files. Otherwise it links them.
    jobs : int, optional
        The cores to use; all by default.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **reading
        Options of `load`, if `data` is a path.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, folds=4, method="random", seed=0)
    >>> [path.name for path in wdes.export(data, result, to="nnunet", out="splits")]
    ['splits_final.json']
    """
    refuse_unknown("option", reading, ["force", "copy", *READ_OPTIONS])
    exporter = EXPORTERS.resolve(to)
    out = Path(out)
    dataset = as_dataset(data, jobs=jobs, progress=progress, **reading)
    inputs = [Path(path) for path in (data, split) if isinstance(path, str | os.PathLike)]
    if layout := dataset.origin.layout:
        lies_in_source = out.resolve().is_relative_to(layout.source.resolve())
        if lies_in_source and exporter.name in ("folders", "coco"):
            raise WdesError(
                f"{out} lies in the source, which would then hold each image twice. "
                "Choose another --out."
            )
        if layout.archive and exporter.name in ("yolo", "monai"):
            raise WdesError(
                f"--to {exporter.name} lists paths, and the files of {dataset.name} have none. "
                "Unpack it, and give the folder."
            )
        inputs += [layout.source]
        copy = copy or layout.archive is not None  # a link would outlive the unpacked file
    with recording() as read:
        partition = partition_of(dataset, split, "exported")
        _check_groups(partition)
        files = exporter(ExportRequest(dataset, partition, exporter.name, out))
        for k, inner in partition.inner.items():
            folder = f"inner_{file_name(partition.parts.names[k])}"
            within = exporter(ExportRequest(dataset, inner, exporter.name, out / folder))
            files |= {f"{folder}/{name}": content for name, content in within.items()}
    # If the split is a result, the tables that it was made from must not be overwritten either.
    split_data = getattr(split, "data", None)
    split_inputs = split_data.origin.inputs if isinstance(split_data, Dataset) else ()
    guard = Guard(inputs, dataset.origin.inputs, read, split_inputs)
    return write_files(files, out, guard, force, copy)
