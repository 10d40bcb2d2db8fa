"""The energy distance between a fold's images and the dataset's: a distance of joint distributions.

With d the Euclidean distance and r an image's mean distance to all, G(i, j) = r(i) + r(j) - d(i, j)
- mean(r) is an inner product, and a fold's energy is the mean of G over its pairs. A table of each
image's summed G to each fold prices a swap in O(C), and follows one in O(NC). For many images or
large groups that is too slow, so G is then approximated by a few features (Nystrom's method).
"""

from functools import cached_property

import numpy as np

from wdes_research._kernels.jit import inner
from wdes_research._kernels.pricers import COMMIT, PARTNERS, PRICE, Pricer, compiled, slot
from wdes_research._kernels.sums import FoldPricer, fold_sums
from wdes_research._utils.arrays import Array
from wdes_research.fitness.terms import FITNESS, OF_SPACE, Costs, Term
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space

MOST_EXACT = 10_000  # images
LARGEST_UNIT = 8  # the mean size of an image's group, up to which the table pays
LANDMARKS = 768
RANK = 96
BLOCK = 1024
TEMPERATURE = 0.3  # as a multiple of one image's part of the value
# A row of the table has an entry for each image, and then these three.
SUM, COST, WEIGHT = range(3)


def _distances(first: Array, second: Array, exact: bool) -> Array:
    if exact:
        from scipy.spatial.distance import cdist

        return cdist(first, second)
    norms = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    squares = norms - 2 * first @ second.T
    squares[squares < 1e-14 * norms] = 0  # equal rows, but for rounding
    return np.sqrt(squares, out=squares)


def _summed_distances(points: Array, exact: bool) -> Array:
    """Each point's summed distance to all, a block at a time."""
    sums = np.zeros(len(points))
    for i in range(0, len(points), BLOCK // 4):
        rows = slice(i, i + BLOCK // 4)
        sums[rows] += _distances(points[rows], points[rows], exact).sum(axis=1)
        for j in range(rows.stop, len(points), BLOCK):
            block = _distances(points[rows], points[j : j + BLOCK], exact)
            sums[rows] += block.sum(axis=1)
            sums[j : j + BLOCK] += block.sum(axis=0)
    return sums


@FITNESS.builtin("energy", arguments=OF_SPACE, metric="Energy distance")
class Energy(Term):
    """The energy distance of the standardised counts: it sees which classes occur together."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._is_small = space.n_images <= MOST_EXACT

    @cached_property
    def _points(self) -> Array:
        points = self._space.counts - self._space.totals / self._space.n_images
        spread = points.std(axis=0)
        return np.divide(points, np.where(spread > 0, spread, 1), out=points)

    @property
    def _mean_distances(self) -> Array:
        """Each image's mean distance to all."""
        space = self._space
        return space.memo(
            "mean_distances",
            lambda: _summed_distances(self._points, self._is_small) / space.n_images,
        )

    def _nystrom(self) -> Array:
        """Features by unit whose inner products approximate G; the last is the rest of G(i, i)."""
        points = self._points
        landmarks = points[np.random.default_rng(0).permutation(len(points))[:LANDMARKS]]
        among = _distances(landmarks, landmarks, False)
        mean_distances = among.mean(axis=1)
        values, vectors = np.linalg.eigh(
            mean_distances[:, None] + mean_distances - among - mean_distances.mean()
        )
        kept = np.flatnonzero(values > 1e-9 * values.max())[-RANK:]
        features = np.empty((len(points), len(kept) + 1))
        for start in range(0, len(points), BLOCK):
            to_landmarks = _distances(points[start : start + BLOCK], landmarks, False)
            projected = (mean_distances - to_landmarks) @ (vectors[:, kept] / np.sqrt(values[kept]))
            left = (
                2 * to_landmarks.mean(axis=1)
                - mean_distances.mean()
                - np.square(projected).sum(axis=1)
            )
            features[start : start + BLOCK] = np.column_stack([projected, left])
        features[:, :-1] -= features[:, :-1].mean(axis=0)
        # Rounded, so that the last bits of another machine's linear algebra rarely have a say.
        return self._space.by_unit(np.round(features, 4, out=features))

    def _exact(self, profile: Profile) -> Array:
        folds = self._space.decode(profile.genes)
        mean_distances = self._mean_distances
        energies = []
        for k, size in enumerate(profile.sizes):
            within = _summed_distances(self._points[folds == k], self._is_small).sum() / size**2
            energies.append(2 * mean_distances[folds == k].mean() - within - mean_distances.mean())
        return np.array(energies) / len(energies)

    def reported(self, profile: Profile) -> float:
        return max(0.0, float(self._exact(profile).sum()))

    def by_fold(self, profile: Profile) -> Array:
        if self._is_small:
            return self._exact(profile)
        sizes = profile.sizes
        sums = fold_sums(self._space.memo("nystrom", self._nystrom), profile.genes, len(sizes))
        left = sums[:, -1] * (1 - sizes / self._space.n_images)
        return (np.square(sums[:, :-1]).sum(axis=1) + left) / sizes**2 / len(sizes)

    def value(self, profile: Profile) -> float:
        return max(0.0, super().value(profile))

    def temperature(self, profile: Profile) -> float:
        return TEMPERATURE * self.value(profile) / self._space.n_images

    def add_to(self, costs: Costs, weight: float) -> None:
        space = self._space
        weight = weight / self._space.n_folds
        costs.linear = False
        if self._is_small and np.square(space.unit_sizes).sum() <= LARGEST_UNIT * space.n_images:
            costs.pricers.append(
                lambda: _TablePricer(space, self._points, self._mean_distances, weight)
            )
        else:
            features = space.memo("nystrom", self._nystrom)
            parameters = _squares, np.array(weight), features, space.unit_sizes, space.n_folds
            costs.pricers.append(lambda: FoldPricer(*parameters))


def _squares(
    parameters: Array, totals: Array, size: int, change: Array, sign: float, work: Array, out: Array
) -> None:
    weight = parameters[0, 0] / (size * size)
    last = len(totals) - 1
    for f in range(last):
        total = totals[f]
        step = change[f]
        for j in range(len(out)):
            out[j] += weight * (total + sign * step[j]) ** 2
    for j in range(len(out)):
        out[j] += weight * (totals[last] + sign * change[last, j])


@inner
def _inner_products(points: Array, image: int, others: Array, out: Array) -> None:
    """G of one column of `points` with the first columns of `others`. Their last rows hold r."""
    last = len(points) - 1
    for j in range(len(out)):
        out[j] = 0
    for c in range(last):
        ours = points[c, image]
        theirs = others[c]
        for j in range(len(out)):
            out[j] += (theirs[j] - ours) * (theirs[j] - ours)
    ours = points[last, image]
    theirs = others[last]
    for j in range(len(out)):
        out[j] = (ours + theirs[j]) - np.sqrt(out[j])


@inner
def _load(points: Array, block: Array, in_block: Array, j: int, image: int) -> None:
    """Make column j of the block an image's point, unless it is that already."""
    if in_block[j] != image:
        in_block[j] = image
        for c in range(len(points)):
            block[c, j] = points[c, image]


def _price(
    header: Array,
    a: int,
    b: int,
    size_a: int,
    size_b: int,
    leaving: Array,
    arriving: Array,
    partners: Array,
    out: Array,
) -> None:
    points = slot(header, 0, np.float32)
    first = slot(header, 1, np.int64)[0]
    table = slot(header, 2, np.float64)
    block = slot(header, 3, np.float32)
    products = slot(header, 4, np.float32)[0]
    work = slot(header, 5, np.float64)
    in_block = work[0]
    signs = work[1]
    n = points.shape[1]
    per_a = table[a, n + WEIGHT] / size_a**2
    per_b = table[a, n + WEIGHT] / size_b**2
    after = (
        per_a * table[a, n + SUM]
        + per_b * table[b, n + SUM]
        - table[a, n + COST]
        - table[b, n + COST]
    )
    norms = points[len(points) - 1]  # G(i, i) is twice this
    if len(partners) > 1:  # a swap of single images
        image = first[leaving[0]]
        after += 2 * (per_b * table[b, image] - per_a * table[a, image])
        for j, partner in enumerate(partners):
            _load(points, block, in_block, j, first[partner])
        _inner_products(points, image, block, products[: len(out)])
        for j, partner in enumerate(partners):
            other = first[partner]
            among = np.float64(norms[image]) + norms[other] - products[j]
            gain = per_a * table[a, other] - per_b * table[b, other] + (per_a + per_b) * among
            out[j] += after + 2 * gain
        return
    moved = 0
    for sign, units in ((-1.0, leaving), (1.0, arriving), (1.0, partners)):
        for unit in units:
            for image in range(first[unit], first[unit + 1]):
                _inner_products(points, image, block, products[:moved])
                among = np.float64(norms[image])
                for j in range(moved):
                    among += sign * signs[j] * products[j]
                gain = sign * (per_a * table[a, image] - per_b * table[b, image])
                after += 2 * (gain + (per_a + per_b) * among)
                _load(points, block, in_block, moved, image)
                signs[moved] = sign
                moved = moved + 1
    out[0] += after


def _commit(
    header: Array, a: int, b: int, size_a: int, size_b: int, leaving: Array, arriving: Array
) -> None:
    points = slot(header, 0, np.float32)
    first = slot(header, 1, np.int64)[0]
    table = slot(header, 2, np.float64)
    n = points.shape[1]
    products = slot(header, 4, np.float32)[0, :n]
    in_a = table[a]
    in_b = table[b]
    for sign, units in ((-1.0, leaving), (1.0, arriving)):
        for unit in units:
            for image in range(first[unit], first[unit + 1]):
                _inner_products(points, image, points, products)
                in_a[n + SUM] += products[image] + 2 * sign * in_a[image]
                in_b[n + SUM] += products[image] - 2 * sign * in_b[image]
                for j in range(n):
                    in_a[j] += sign * products[j]
                    in_b[j] -= sign * products[j]
    weight = in_a[n + WEIGHT]
    in_a[n + COST] = weight * in_a[n + SUM] / size_a**2
    in_b[n + COST] = weight * in_b[n + SUM] / size_b**2


class _TablePricer(Pricer):
    """A fold's row holds each image's summed G to it, then their sum, its cost and the weight."""

    def __init__(self, space: Space, points: Array, mean_distances: Array, weight: float) -> None:
        super().__init__()
        self.price = compiled(_price, PRICE)
        self.commit = compiled(_commit, COMMIT)
        order = np.argsort(space.units, kind="stable")
        columns = np.column_stack([points, mean_distances - mean_distances.mean() / 2])[order]
        self._points = np.array(columns.T, np.float32, order="C")
        self._first = np.append(0, np.cumsum(space.unit_sizes))
        self._sizes = space.unit_sizes
        self._table = np.zeros((space.n_folds + 1, space.n_images + 3))  # one row for no fold
        self._weight = weight
        width = len(self._points)
        size = np.square(space.unit_sizes).sum() / space.n_images
        self.call_cost = 20 * width * size**2
        self.partner_cost = 3 + 0.1 * width
        self.commit_cost = size * space.n_images * (2 + 0.2 * width)

    def arrays(self) -> list[Array]:
        room = max(PARTNERS, int(np.sort(self._sizes)[-8:].sum()))
        block = np.zeros((len(self._points), room), np.float32)
        products = np.zeros((1, max(room, self._points.shape[1])), np.float32)
        return [
            self._points,
            self._first[None],
            self._table,
            block,
            products,
            np.full((2, room), -1.0),
        ]

    def cost(self) -> float:
        return float(self._table[:-1, -2].sum())

    def reset(self, genes: Array) -> None:
        self._table[:] = 0
        self._table[:, -1] = self._weight
        for k in range(len(self._table) - 1):
            units = np.flatnonzero(genes == k)
            self.apply(k, len(self._table) - 1, self._sizes[units].sum(), 1, units[:0], units)
