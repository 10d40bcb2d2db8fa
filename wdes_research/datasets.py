"""Public datasets by name. They stay under their makers' terms, and are downloaded on first use."""

from wdes_research.data import loading
from wdes_research.data.dataset import Dataset
from wdes_research.data.published.catalogue import CATALOGUE
from wdes_research.data.published.tables import is_approximate
from wdes_research.results.table import Table

__all__ = ["describe", "load", "names"]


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
        {"name": name, "dataset": own.title, "groups": own.groups[0] if own.groups else ""}
        | {"approximate": is_approximate(own), "makers": own.makers, "terms": own.terms}
        | {"citation": own.citation}
        for name, own in CATALOGUE.items()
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
    return loading.load(f"dataset:{name}", progress=progress)
