"""Public datasets by name. They stay under their makers' terms, and are downloaded on first use."""

from wdes_research.data import loading
from wdes_research.data.dataset import Dataset
from wdes_research.data.published.catalogue import CATALOGUE
from wdes_research.data.published.tables import is_approximate
from wdes_research.results.table import Table

__all__ = ["describe", "load", "names"]


def names() -> list[str]:
    """The names that `load` takes."""
    return list(CATALOGUE)


def describe() -> Table:
    """Each dataset's makers, terms and citation, its groups, and whether it is approximate."""
    rows = [
        {"name": name, "dataset": own.title, "groups": own.groups[0] if own.groups else ""}
        | {"approximate": is_approximate(own), "makers": own.makers, "terms": own.terms}
        | {"citation": own.citation}
        for name, own in CATALOGUE.items()
    ]
    return Table(rows).set_index("name")


def load(name: str, *, progress: bool | None = None) -> Dataset:
    """A public dataset's count table, with its groups in the metadata column `group`."""
    return loading.load(f"dataset:{name}", progress=progress)
