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
    """Group the images whose photos are copies or near-duplicates of each other.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    images : path, optional
        The folder of the photos, if they are not in the source.
    embeddings : array, DataFrame or path, optional
        A vector for each image, to compare in place of the photos.
    threshold : float, optional
        The mean similarity within a group: 0.85 for photos and 0.95 for embeddings.
    out : path, optional
        A file for the table.
    report : path, optional
        An HTML page to write.
    jobs : int, optional
        The cores to use; all by default.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **reading
        Options of `load`, if `data` is a path.

    Returns
    -------
    DataFrame
        The columns `id` and `group`. A group is named after its first image.

    Examples
    --------
    >>> data = wdes.from_counts(np.ones((3, 1), int), ids=["a", "b", "c"])
    >>> wdes.find_duplicates(data, embeddings=[[1, 0], [0, 1], [2, 0]])["group"].tolist()
    ['a', 'b', 'a']
    """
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
