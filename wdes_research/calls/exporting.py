"""`export`."""

import os
from pathlib import Path
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import READ_OPTIONS
from wdes_research.data.splits import pairs_of
from wdes_research.errors import WdesError, listing, unknown, warn
from wdes_research.exporters import EXPORTERS
from wdes_research.exporters.shipment import Rows, Shipment
from wdes_research.exporters.writing import write_files
from wdes_research.files import PathLike


def _rows_by_part(data: Dataset, split: Any) -> Rows:
    pairs = [(name, part) for name, part in pairs_of(split, data.ids) if part]
    rows = data._find(name for name, _ in pairs)
    if strangers := [name for (name, _), row in zip(pairs, rows, strict=True) if row < 0]:
        raise WdesError(
            f"The split lists {listing(strangers, 3)}, which {data.name} lacks. Split the dataset "
            "again, with --pin to keep the rest in place."
        )
    placed: dict[int, str] = {}
    for (name, part), row in zip(pairs, rows, strict=True):
        if placed.setdefault(row, part) != part:
            raise WdesError(f"The split has {name!r} in both {placed[row]} and {part}. Keep one.")
    if not placed:
        raise WdesError("The split lists no image. Give one with the columns id and fold.")
    if left := [name for row, name in enumerate(data.ids) if row not in placed]:
        warn(f"{len(left):,} images are in no part, and are not exported: {listing(left, 3)}.")
    parts: Rows = {}
    for row in sorted(placed):
        parts.setdefault(placed[row], []).append(row)
    return parts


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
    **reading: Any,
) -> list[Path]:
    """Write a split as `nnunet`, `mmseg`, `voc`, `yolo`, `monai`, `coco` or `folders` wants it.

    Returns the files. `force` replaces an earlier export, and `copy` makes `folders` copy the
    files instead of linking them. Other keywords are those of `load`.
    """
    for name in reading.keys() - set(READ_OPTIONS):
        raise unknown("option", name, ["force", "copy", *READ_OPTIONS])
    exporter, out = EXPORTERS.resolve(to), Path(out)
    dataset = as_dataset(data, jobs=jobs, progress=progress, **reading)
    inputs = [Path(path) for path in (data, split) if isinstance(path, str | os.PathLike)]
    if layout := dataset._layout:
        if exporter.name in ("folders", "coco") and out.resolve().is_relative_to(
            layout.source.resolve()
        ):
            raise WdesError(
                f"{out} lies in the source, which would then hold each image twice. "
                "Choose another --out."
            )
        inputs += [layout.source]
    files = exporter(Shipment(dataset, _rows_by_part(dataset, split), exporter.name, out))
    inputs += [content for content in files.values() if isinstance(content, Path)]
    return write_files(files, out, inputs, force, copy)
