"""Look-alikes by the cosine of a user's own vectors."""

import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array, as_array
from wdes_research._utils.inputs import note_read
from wdes_research.data.alignment import ids_of_index
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.headings import ID_COLUMNS
from wdes_research.data.numbers import read_numbers
from wdes_research.data.tables import as_text, find_column, read_table
from wdes_research.errors import WdesError, listing
from wdes_research.leakage.lookalikes.cosines import similar_pairs
from wdes_research.leakage.lookalikes.links import Linked, Match, Matches, link

NEIGHBOURS = 32  # the most matches that are kept for each vector


def _from_file(path: Path) -> Any:
    note_read([path])
    if path.suffix.lower() == ".npy":
        return np.load(path, allow_pickle=False)
    if path.suffix.lower() in (".npz", ".pt", ".pth", ".pkl", ".h5"):
        raise WdesError(f"Cannot read the embeddings in {path}. Save them as .npy, or as a table.")
    table = read_table(path)
    column = find_column(table, *ID_COLUMNS)
    return table.rename(columns={table.columns[0] if column is None else column: "id"})


def _from_table(table: pd.DataFrame, data: Dataset) -> Array:
    """A column for each dimension, or one column of lists. The rows are matched by id."""
    column = find_column(table, *ID_COLUMNS)
    if column is not None:
        names = as_text(table[column])
        table = table.drop(columns=column)
    else:
        names = ids_of_index(table.index, data, "embeddings")
    rows = np.array(find_rows(data, names))
    counts = np.bincount(rows[rows >= 0], minlength=len(data))
    if (counts != 1).any():
        odd = listing(data.ids[row] for row in np.flatnonzero(counts != 1))
        raise WdesError(f"The embeddings need one row for each image, by its id. Check {odd}.")
    table = table[rows >= 0].iloc[np.argsort(rows[rows >= 0])]
    if table.shape[1] == 1 and np.ndim(table.iloc[0, 0]) == 1:
        return np.stack(table.iloc[:, 0].tolist())
    is_number = pd.api.types.is_numeric_dtype
    columns = [
        cells if is_number(cells) else read_numbers(as_text(cells)) for _, cells in table.items()
    ]
    return np.column_stack(columns)


def read_vectors(data: Dataset, embeddings: Any) -> Array:
    """A vector for each image, as it was given."""
    try:
        if isinstance(embeddings, str | os.PathLike):
            embeddings = _from_file(Path(embeddings).expanduser())
        if isinstance(embeddings, pd.DataFrame):
            embeddings = _from_table(embeddings, data)
        vectors = np.array(as_array(embeddings), np.float32)
    except WdesError:
        raise
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise WdesError(
            f"Cannot read the embeddings ({error}). Give N x D numbers, a .npy file or a table."
        ) from error
    if vectors.ndim != 2 or len(vectors) != len(data) or not vectors.size:
        raise WdesError(
            f"The embeddings have the shape {vectors.shape}. Give a row for each of the "
            f"{len(data):,} images."
        )
    bad = np.flatnonzero(~np.isfinite(vectors).all(axis=1))
    if len(bad):
        names = listing(data.ids[row] for row in bad)
        raise WdesError(
            f"The embeddings of {names} hold NaN, infinity or text. Give only ids and numbers."
        )
    return vectors


def read_embeddings(data: Dataset, embeddings: Any) -> Array:
    """A vector of length 1 for each image."""
    vectors = read_vectors(data, embeddings)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def link_embeddings(vectors: Array, least: float) -> Linked:
    """Link the vectors whose cosine is at least `least`."""
    least -= 1e-6  # equal vectors fall short of 1 by rounding

    def search(rows: Array, matches: Matches) -> bool:
        queries, others, cosines = similar_pairs(vectors[rows], least, NEIGHBOURS)
        pairs = np.sort([rows[queries], rows[others]], axis=0).T.tolist()
        for (low, high), cosine in zip(pairs, cosines.tolist(), strict=True):
            # If two vectors are each this near to a third, they are at most twice the angle apart.
            # Where that still counts as alike, the pair is treated as having one view.
            is_still = 2 * cosine**2 - 1 >= least
            matches[low, high] = Match(min(cosine, 1.0), is_still)
        return bool(np.bincount(queries).max(initial=0) >= NEIGHBOURS)

    is_searched = np.count_nonzero(vectors, axis=1) > 0
    digests = [
        hashlib.blake2b(vector.tobytes(), digest_size=16).digest() if is_set else None
        for vector, is_set in zip(vectors, is_searched, strict=True)
    ]
    return link(digests, is_searched, search, least)
