"""Public datasets by name. They stay under their makers' terms, and are downloaded on first use."""

import os
from typing import Any

from wdes_research.data import loader
from wdes_research.data.dataset import Dataset
from wdes_research.data.generate import synthetic
from wdes_research.data.published.catalogue import CATALOGUE
from wdes_research.data.published.tables import is_approximate
from wdes_research.errors import WdesError, refuse_unknown, warn
from wdes_research.results.table import Table

__all__ = ["describe", "example", "load", "names"]


def names() -> list[str]:
    """List the public datasets.

    Returns
    -------
    list of str
        The names that `load` takes.

    Examples
    --------
    >>> "voc2012" in wdes.datasets.names()
    True
    """
    return list(CATALOGUE)


def describe() -> Table:
    """Describe the public datasets.

    Returns
    -------
    DataFrame
        Each one's makers, terms, citation and groups, and whether it is approximate.

    Examples
    --------
    >>> len(wdes.datasets.describe())
    7
    """
    rows = [
        {
            "name": name,
            "dataset": entry.title,
            "groups": entry.groups.kind if entry.groups else "",
            "approximate": is_approximate(entry),
            "makers": entry.makers,
            "terms": entry.terms,
            "citation": entry.citation,
        }
        for name, entry in CATALOGUE.items()
    ]
    return Table(rows).set_index("name")


def load(name: str, *, progress: bool | None = None) -> Dataset:
    """Get a public dataset's count table: from `WDES_DATA`, the cache, or its address.

    Parameters
    ----------
    name : str
        One of `names()`.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.

    Returns
    -------
    Dataset
        With its groups in the metadata column `group`.

    Examples
    --------
    >>> try:
    ...     data = wdes.datasets.load("voc2012")
    ... except wdes.WdesError:  # there is no network
    ...     data = wdes.synthetic(2913, 21)
    >>> len(data)
    2913
    """
    return loader.load(f"dataset:{name}", progress=progress)


def _real_or_synthetic(name: str) -> Dataset:
    refuse_unknown("dataset", [name], CATALOGUE)
    try:
        return load(name)
    except WdesError as error:
        warn(f"{error} Synthetic data stands in for {name}, so conclusions on it may not hold.")
        return synthetic(200, 6, rarity=0.2, seed=names().index(name))


def example(name: str | list[str]) -> tuple[Any, float]:
    """Set up one of the notebooks, which must run offline too.

    Parameters
    ----------
    name : str or list of str
        Of `names()`. Where one cannot be fetched, synthetic data stands in, with a warning.

    Returns
    -------
    Dataset or dict, and float
        The data, and the `effort` to give: `WDES_BUDGET`, or else 1.

    Examples
    --------
    >>> data, effort = wdes.datasets.example("camvid11")
    """
    effort = float(os.environ.get("WDES_BUDGET", 1))
    if isinstance(name, str):
        return _real_or_synthetic(name), effort
    return {each: _real_or_synthetic(each) for each in name}, effort
