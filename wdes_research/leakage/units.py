"""Make the units that a search moves: the sets of images that stay in one part.

An atom is a set that is never cut here: a group, a stretch, or copies of one view. Links join
atoms into chains. A chain is one unit if it fits into a part, and is cut into pieces otherwise.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from wdes_research._utils.arrays import GENE, Array
from wdes_research.data.splits.buffers import Links
from wdes_research.data.splits.parts import Parts, apportion
from wdes_research.leakage.groups import components, graph_of, joined
from wdes_research.leakage.pins import LINKED, parted_by_pins
from wdes_research.leakage.ties import Ties
from wdes_research.problem.limits import FREE, pack

OFF_SIZE = 0.1  # a chain is cut if keeping it whole moves a part this far off its size
# The pieces of a cut chain that fill the smallest part. More would balance better, but each cut
# costs a buffer.
PIECES = 2


def _from_one_end(graph: sparse.csr_array) -> Array:
    """Order the nodes by their distance from a far end, so that any first few lie together."""
    labels = csgraph.connected_components(graph, directed=False)[1]
    ends = np.unique(labels, return_index=True)[1]
    for _ in range(2):
        steps = csgraph.dijkstra(graph, directed=False, indices=ends, min_only=True)
        order = np.lexsort((steps, labels))
        ends = order[np.cumsum(np.bincount(labels)) - 1]
    return order


def _halved(
    graph: sparse.csr_array, nodes: Array, weights: Array, quotas: list[int]
) -> Iterator[Array]:
    """Cut a chain into compact pieces of about the sizes in `quotas`, by halving it repeatedly."""
    if len(quotas) == 1 or len(nodes) == 1:
        yield nodes
        return
    nodes = nodes[_from_one_end(graph[nodes][:, nodes])]
    half = len(quotas) // 2
    wanted = weights[nodes].sum() * sum(quotas[:half]) / sum(quotas)
    cut = 1 + int(np.abs(np.cumsum(weights[nodes])[:-1] - wanted).argmin())
    yield from _halved(graph, nodes[:cut], weights, quotas[:half])
    yield from _halved(graph, nodes[cut:], weights, quotas[half:])


def _quotas(size: int, room: Array, most: int) -> list[int]:
    """The sizes of a chain's pieces, chosen to fill the parts' `room`, which is reduced by them."""
    quotas = []
    while size > 0:
        part = int(room.argmax())
        pieces = math.ceil(room[part] / most)
        quotas.append(min(size, math.ceil(room[part] / pieces)))
        room[part] -= quotas[-1]
        size -= quotas[-1]
    return quotas


def _packed_sizes(lengths: Array, sizes: Array) -> Array:
    """The images in each part, if units of these lengths go wherever there is most room."""
    if (lengths == 1).all():
        return sizes if len(lengths) else np.zeros_like(sizes)
    genes = pack(lengths, np.full(len(lengths), FREE, GENE), sizes)
    return np.bincount(genes, lengths, len(sizes)).astype(np.int64)


def _cut_long_chains(
    graph: sparse.csr_array, chains: Array, weights: Array, sizes: Array, longest: int
) -> Array:
    """Each atom's unit, once the chains of more than `longest` images are cut."""
    lengths = np.bincount(chains, weights).astype(int)
    units = chains.copy()
    is_cut = (lengths > longest) & (np.bincount(chains) > 1)
    # Sets that stay whole take their room first. Single images fill what is left in the end.
    uncut = lengths[~is_cut & (lengths > 1)]
    room = (sizes - _packed_sizes(uncut, sizes)).clip(0)
    for chain in np.flatnonzero(is_cut):
        quotas = _quotas(lengths[chain], room, math.ceil(sizes.min() / PIECES))
        for piece in _halved(graph, np.flatnonzero(chains == chain), weights, quotas):
            units[piece] = len(chains) + piece.min()
    return pd.factorize(units)[0]


def _fits(units: Array, weights: Array, sizes: Array) -> bool:
    reached = _packed_sizes(np.bincount(units, weights).astype(np.int64), sizes)
    return bool(reached.all() and (np.abs(reached - sizes) <= OFF_SIZE * sizes + 1).all())


def _atoms_and_units(
    groups: Array | None, links: tuple[Links, ...], ids: Array, parts: Parts
) -> tuple[Array, Array]:
    """Each image's atom, which is never cut, and the name of its unit."""
    if groups is None:
        atoms = components(len(ids), [Links(tie.reason, tie.sets).edges() for tie in links])
    else:
        atoms = pd.factorize(groups)[0]
    weights = np.bincount(atoms)
    sizes = apportion(len(ids), parts.ratios).clip(1)
    graph = graph_of(len(weights), [atoms[tie.edges()] for tie in links])
    chains = csgraph.connected_components(graph, directed=False)[1]
    if groups is not None:
        # The user's groups say where to cut, so a chain that is too long falls into its groups.
        is_long = np.bincount(chains, weights)[chains] > sizes.min()
        units = np.where(is_long, len(chains) + np.arange(len(chains)), chains)[atoms]
        members = pd.Series(groups, dtype=object).groupby(units)
        is_merged = members.transform("nunique") > 1
        return atoms, np.where(is_merged, LINKED + members.transform("first"), groups)
    units = _cut_long_chains(graph, chains, weights, sizes, sizes.max())
    if not _fits(units, weights, sizes):
        units = _cut_long_chains(graph, chains, weights, sizes, sizes.min())
    members = pd.Series(ids, dtype=object).groupby(units[atoms])
    names = np.where(members.transform("size") > 1, LINKED + members.transform("first"), ids)
    return atoms, names


def units_of(ties: Ties, ids: Array, parts: Parts, pins: Array) -> Array | None:
    """The name of each image's unit, or None if each is its own. The rows are in id order."""
    stretches = ties.stretches
    if stretches is not None:
        places = np.arange(len(ids)) if ties.gap is None else ties.gap.points[:, 1]
        stretches = parted_by_pins(stretches, pins, np.argsort(places, kind="stable"), "stretches")
    groups = joined(ties.groups, stretches)
    links = tuple(filter(None, ties.links))
    if not links:
        return groups
    atoms, names = _atoms_and_units(groups, links, ids, parts)
    if groups is not None:  # one pinned image pins its group, and pins that cut it are an error
        pins = pd.Series(pins).groupby(atoms).transform("max").to_numpy()
    return parted_by_pins(names, pins, np.argsort(atoms, kind="stable"), "sets of linked images")
