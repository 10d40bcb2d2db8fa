"""The public function `find_duplicates`, which groups images by their photos."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from wdes_research._utils.declarations import takes
from wdes_research._utils.files import PathLike, together
from wdes_research._utils.inputs import recording
from wdes_research._utils.outputs import PAGE, TABLE, check_outputs
from wdes_research.data.dataset import id_order
from wdes_research.data.exact import write_table
from wdes_research.data.loader import load_if_path, photo_options
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import listing, refuse_unknown, warn
from wdes_research.leakage.copies import look_alike_links
from wdes_research.leakage.groups import components
from wdes_research.leakage.lookalikes.finder import find, no_photos
from wdes_research.options import PhotoKeywords, ReadKeywords


@takes(PhotoKeywords, others=True)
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
    threshold : float, optional
        The similarity that links two images: 0.55 for photos and 0.95 for embeddings.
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
    outputs = [(out, TABLE), (report, PAGE)]
    check_outputs(outputs, data)
    dataset = load_if_path(data, reading, jobs, progress)
    with recording() as read:
        look_alikes = find(
            dataset, images, embeddings, photo_options(reading, jobs, progress), threshold
        )
    if look_alikes is None:
        raise no_photos(dataset)
    check_outputs(outputs, *dataset.origin.inputs, *read)
    if without_photo := look_alikes.without_photo:
        warn(
            f"{len(without_photo):,} images have no photo, so copies may go unseen: "
            f"{listing(without_photo, 3)}. Supply their photos."
        )
    links = look_alike_links(dataset, look_alikes)
    assert links is not None
    sets = components(len(dataset), [links.edges()])
    order = id_order(dataset.ids)
    first_of_each_set = order[np.unique(sets[order], return_index=True)[1]]
    leaders = first_of_each_set[sets]
    with together():
        if out is not None:
            ids = np.array(dataset.ids, object)
            write_table(out, pd.DataFrame({"id": ids, "group": ids[leaders]}, dtype=object))
        if report is not None:
            from wdes_research.plot.report.page import write_duplicates

            sizes = pd.Series(sets).value_counts()
            write_duplicates(dataset, look_alikes, sizes[sizes > 1], report)
    return pd.DataFrame({"id": dataset.index, "group": dataset.index[leaders]})
