"""`find_duplicates`."""

from typing import Any, Unpack

import pandas as pd

from wdes_research.calls.outputs import PAGE, TABLE, check_outputs
from wdes_research.data.exact import write_table
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import READ_OPTIONS, ReadKeywords, ReadOptions
from wdes_research.errors import listing, refuse_unknown, warn
from wdes_research.lookalikes.finding import find
from wdes_research.problem.groups import look_alike_groups
from wdes_research.support.files import PathLike
from wdes_research.support.inputs import recording


def photo_options(reading: Any, jobs: int | None, progress: bool | None) -> ReadOptions:
    """The options of `load` that also say how photos are read."""
    cache, scheduler = reading.get("cache") is not False, reading.get("scheduler")
    return ReadOptions(cache=cache, scheduler=scheduler, jobs=jobs, progress=progress)


def loaded(data: Any, reading: Any, jobs: int | None, progress: bool | None) -> Any:
    """The dataset. One that is already loaded may still have its photos read on a cluster."""
    is_path = isinstance(data, str) or hasattr(data, "__fspath__")
    own = {k: v for k, v in reading.items() if is_path or k not in ("cache", "scheduler")}
    return as_dataset(data, jobs=jobs, progress=progress, **own)


def find_duplicates(
    data: Any,
    images: PathLike | None = None,
    embeddings: Any = None,
    *,
    threshold: float | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **reading: Unpack[ReadKeywords],
) -> pd.DataFrame:
    """Group the images whose photos are copies or near-duplicates of each other."""
    refuse_unknown("option", reading, ["threshold", "out", "report", *READ_OPTIONS])
    check_outputs(outputs := [(out, TABLE), (report, PAGE)], data)
    dataset = loaded(data, reading, jobs, progress)
    with recording() as read:
        found = find(dataset, images, embeddings, photo_options(reading, jobs, progress), threshold)
    check_outputs(outputs, *dataset.origin.inputs, *read)
    lone = [name for name, own in zip(dataset.ids, found.photos, strict=True) if not own]
    if lone and embeddings is None:
        warn(f"{len(lone):,} images have no photo, so copies may go unseen: {listing(lone, 3)}.")
    labels = look_alike_groups(dataset, found)
    assert labels is not None
    if out is not None:
        write_table(out, pd.DataFrame({"id": dataset.ids, "group": labels}, dtype=object))
    if report is not None:
        from wdes_research.report.page import write_duplicates

        write_duplicates(dataset, found, labels, report)
    leaders = pd.Index(dataset.ids, dtype=object).get_indexer(labels)
    return pd.DataFrame({"id": dataset.index, "group": dataset.index[leaders]})
