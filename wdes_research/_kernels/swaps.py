"""Annealing by swaps of single images, with O(C) deltas.

A fold's W1 in one column is the sum over levels of width * |error| / size, where the error is the
fold's number of images above the level less its fair share. Swapping two images moves the error
by one, on the levels between their values. So for a pair of folds (a, b) two running sums over
the levels price every swap: `up` if a gains the higher value, `down` if the lower. The cost is
convex, so the right one is the larger: max(up[j] - up[i], down[i] - down[j]), with no branch.
The sums are scaled to integers, which add fast and identically on every processor.
"""

from typing import NamedTuple

import numpy as np

from wdes_research._kernels.coverage import Coverage, coverage_change
from wdes_research._kernels.jit import below, inner, leaf, tolerated
from wdes_research._kernels.pricers import commit_all, price_all
from wdes_research._utils.arrays import Array

ONE = np.float32(1)
TRIES = 8  # the most partners of one image that a plug-in is asked about


class SwapTables(NamedTuple):
    """A problem and a fitness, as the swap search reads them. Classes are the first columns."""

    first: Array  # image n's entries are first[n]:first[n + 1] of the next three
    column: Array
    level: Array
    value: Array
    start: Array  # column c's levels are start[c]:start[c + 1] of the next two
    width: Array  # weighted
    above: Array  # the share of all images that lie above the level
    mean: Array  # by class
    mean_weight: Array
    reach: float  # the most that one swap can change a fold's cost, times the fold's size
    unit: Array  # by image: its unit, or -1 if it is pinned or in a group, and so stands still


class Pricing(NamedTuple):
    """The terms that bring their own code, and their work for a call, a partner and a commit."""

    pricers: Array  # these price all of an image's partners at once
    plugins: Array  # these are asked only about the swaps that the other terms like
    guards: Array  # a user's constraints, asked only about the swaps that would be made
    work: tuple[float, float, float]
    plugin_work: float
    asks: int  # the most questions to the plug-ins


class Folds(NamedTuple):
    """The state of the folds under search."""

    name: Array
    size: Array
    members: Array  # the free images, `movable` of them in each fold
    movable: Array
    error: Array  # by fold and level: its images above the level, less its fair share of them
    totals: Array  # by fold and class: pixels
    present: Array  # by fold and class: the images that hold it
    trained: Array  # by class: the images in training folds that hold it


class Pair(NamedTuple):
    """Running sums for two folds, and a block of candidate partners from the second."""

    up: Array
    down: Array
    rise: Array  # the terms of `up` and `down`
    fall: Array
    level: Array  # this and the next five: by column and partner
    value: Array
    weighted: Array
    partner_up: Array
    partner_down: Array
    alone: Array  # the column's delta for an image that lacks it, as most do
    base: Array  # by partner: the sum of `alone`


class Scratch(NamedTuple):
    """Working space."""

    delta: Array  # by partner: the change in cost, scaled to an integer
    cost: Array  # by partner
    coverage_costs: Array  # by partner
    units: Array  # by partner
    offered: Array  # by class: the pixels of the image that is on offer
    scarce: Array  # the classes whose coverage one swap could change
    stale: Array  # by column: the range of levels whose errors have changed, or -1
    asked: Array  # the last answer of the plug-ins or the constraints
    pick: Array  # the unit that leaves, and the one that arrives


def _folds_of(tables: SwapTables, training: Array, genes: Array, names: Array) -> Folds:
    n = len(names)
    classes = len(tables.mean)
    slot = np.full(len(training), -1, np.int64)
    slot[names] = np.arange(n)
    size = np.bincount(genes, minlength=len(training))[names].astype(np.int64)
    folds = Folds(
        name=names,
        size=size,
        members=np.zeros((n, size.max()), np.int64),
        movable=np.zeros(n, np.int64),
        error=np.zeros((n, len(tables.width)), np.float32),
        totals=np.zeros((n, classes)),
        present=np.zeros((n, classes), np.int64),
        trained=np.zeros(classes, np.int64),
    )
    _fill(tables, folds, training, genes, slot)
    return folds


@leaf
def _fill(tables: SwapTables, folds: Folds, training: Array, genes: Array, slot: Array) -> None:
    first = tables.first
    column = tables.column
    level = tables.level
    value = tables.value
    _, size, members, movable, error, totals, present, trained = folds
    classes = len(tables.mean)
    for image, fold in enumerate(genes):
        k = slot[fold]
        if k >= 0 and tables.unit[image] >= 0:
            members[k, movable[k]] = image
            movable[k] += 1
        for e in range(first[image], first[image + 1]):
            c = column[e]
            if c < classes:
                trained[c] += training[fold]
            if k >= 0:
                error[k, level[e]] += 1
                if c < classes:
                    totals[k, c] += value[e]
                    present[k, c] += 1
    above = tables.above
    for k in range(len(size)):
        for c in range(len(tables.start) - 1):
            higher = 0.0
            for g in range(tables.start[c + 1] - 1, tables.start[c] - 1, -1):
                here = error[k, g]
                error[k, g] = higher - size[k] * above[g]
                higher += here


@inner
def _update_sums(
    tables: SwapTables, folds: Folds, pair: Pair, a: int, b: int, c: int, low: int, high: int
) -> None:
    """Bring column c's running sums up to date with the errors on levels low to high."""
    scale = _scale(tables, folds, a, b)
    per_a = np.float32(scale / folds.size[a])
    per_b = np.float32(scale / folds.size[b])
    in_a = folds.error[a, low:high]
    in_b = folds.error[b, low:high]
    width = tables.width[low:high]
    rise, fall = pair.rise[low:high], pair.fall[low:high]
    for g in range(len(width)):
        x = in_a[g]
        y = in_b[g]
        now = abs(x) * per_a + abs(y) * per_b
        rise[g] = np.int32(width[g] * (abs(x + ONE) * per_a + abs(y - ONE) * per_b - now))
        fall[g] = np.int32(width[g] * (abs(x - ONE) * per_a + abs(y + ONE) * per_b - now))
    last_up, last_down = pair.up[high], pair.down[high]
    sum_up, sum_down = pair.up[low], pair.down[low]
    up = pair.up[low + 1 : high + 1]
    down = pair.down[low + 1 : high + 1]
    for g in range(len(width)):
        sum_up = np.int32(sum_up + rise[g])
        sum_down = np.int32(sum_down + fall[g])
        up[g], down[g] = sum_up, sum_down
    end = tables.start[c + 1]
    up, down = pair.up[high + 1 : end], pair.down[high + 1 : end]
    for g in range(len(up)):
        up[g] += sum_up - last_up
        down[g] += sum_down - last_down


@inner
def _scale(tables: SwapTables, folds: Folds, a: int, b: int) -> float:
    return 2.0**28 / (tables.reach * (1 / folds.size[a] + 1 / folds.size[b]))


@inner
def _add_column(
    tables: SwapTables, folds: Folds, pair: Pair, a: int, b: int, c: int, entry: int, out: Array
) -> None:
    """Add column c's delta by partner, for the image with that entry (-1: for one without)."""
    image_level = tables.level[entry] if entry >= 0 else tables.start[c]
    image_up = pair.up[image_level]
    image_down = pair.down[image_level]
    up = pair.partner_up[c]
    down = pair.partner_down[c]
    alone = pair.alone[c]
    for j in range(len(out)):
        out[j] += max(np.int32(up[j] - image_up), np.int32(image_down - down[j])) - alone[j]
    if c < len(tables.mean) and tables.mean_weight[c] > 0:
        scale = _scale(tables, folds, a, b)
        weight = tables.mean_weight[c]
        per_a = np.float32(scale / folds.size[a])
        per_b = np.float32(scale / folds.size[b])
        x = np.float32(weight * (folds.totals[a, c] - folds.size[a] * tables.mean[c]))
        y = np.float32(weight * (folds.totals[b, c] - folds.size[b] * tables.mean[c]))
        now = abs(x) * per_a + abs(y) * per_b
        mine = np.float32(weight * tables.value[entry] if entry >= 0 else 0)
        theirs = pair.weighted[c]
        for j in range(len(out)):
            gain = theirs[j] - mine
            out[j] += np.int32(abs(x + gain) * per_a + abs(y - gain) * per_b - now)


@inner
def _update_partners(
    tables: SwapTables, folds: Folds, pair: Pair, a: int, b: int, c: int, scratch: Array
) -> None:
    """Bring the partners' view of column c up to date with the running sums."""
    level = pair.level[c]
    up = pair.partner_up[c]
    down = pair.partner_down[c]
    all_up = pair.up
    all_down = pair.down
    alone = pair.alone[c]
    base = pair.base
    for j in range(len(scratch)):
        up[j] = all_up[level[j]]
        down[j] = all_down[level[j]]
        scratch[j] = 0
    _add_column(tables, folds, pair, a, b, c, np.int64(-1), scratch)
    for j in range(len(scratch)):
        alone[j] += scratch[j]
        base[j] += scratch[j]


@inner
def _enter_partner(tables: SwapTables, pair: Pair, image: int, j: int) -> None:
    """Enter an image's non-zero columns as partner j's."""
    for e in range(tables.first[image], tables.first[image + 1]):
        c = tables.column[e]
        pair.level[c, j] = tables.level[e]
        if c < len(tables.mean):
            pair.value[c, j] = tables.value[e]
            pair.weighted[c, j] = tables.value[e] * tables.mean_weight[c]


@inner
def _shuffle_front(members: Array, front: int, stream: Array) -> None:
    for n in range(front):
        other = n + below(stream, len(members) - n)
        members[n], members[other] = members[other], members[n]


def anneal_swaps(
    tables: SwapTables,
    pricing: Pricing,
    coverage: Coverage,
    before: Array,
    genes: Array,
    names: Array,
    temperature: float,
    work: float,
    moves: int,
    rows: int,
    partners: int,
    margin: Array,
    stream: Array,
) -> tuple[int, float]:
    """Anneal the folds `names` of `before`, writing each swap to `genes`.

    Pair by pair of folds, each of `rows` images meets its best of `partners`. `work` counts
    elementary steps, roughly nanoseconds; at most `moves` swaps are priced.

    `margin` holds the usual size of the plug-ins' changes. A swap that costs the other terms less
    than this may still pay, so the plug-ins are asked about it.

    Returns the swaps priced and the change in cost. That is NaN if a plug-in ended the search.
    """
    folds = _folds_of(tables, coverage.training, before, names)
    columns = len(tables.start) - 1
    classes = len(tables.mean)
    levels = len(tables.width)
    most_partners = max(1, min(partners, folds.movable.max()))
    shape = (columns, most_partners)
    # Allocated here, since a kernel that allocates takes far longer to compile.
    pair = Pair(
        up=np.zeros(levels, np.int32),
        down=np.zeros(levels, np.int32),
        rise=np.zeros(levels, np.int32),
        fall=np.zeros(levels, np.int32),
        level=np.zeros(shape, np.uint32),
        value=np.zeros(shape),
        weighted=np.zeros(shape, np.float32),
        partner_up=np.zeros(shape, np.int32),
        partner_down=np.zeros(shape, np.int32),
        alone=np.zeros(shape, np.int32),
        base=np.zeros(most_partners, np.int32),
    )
    scratch = Scratch(
        delta=np.zeros(most_partners, np.int32),
        cost=np.zeros(most_partners),
        coverage_costs=np.zeros(most_partners),
        units=np.zeros(most_partners, np.int64),
        offered=np.zeros(classes),
        scarce=np.zeros(classes, np.int64),
        stale=np.zeros((columns, 2), np.int64),
        asked=np.zeros(1),
        pick=np.zeros(2, np.int64),
    )
    state = tables, pricing, coverage, folds, pair, scratch, genes
    return _anneal(*state, temperature, work, moves, rows, partners, margin, stream)


@leaf
def _anneal(
    tables: SwapTables,
    pricing: Pricing,
    coverage: Coverage,
    folds: Folds,
    pair: Pair,
    scratch: Scratch,
    genes: Array,
    temperature: float,
    work: float,
    moves: int,
    rows: int,
    partners: int,
    margin: Array,
    stream: Array,
) -> tuple[int, float]:
    first = tables.first
    column = tables.column
    start = tables.start
    names = folds.name
    columns = len(start) - 1
    classes = len(tables.mean)
    levels = len(tables.width)
    deltas, cost, coverage_costs, units, offered, scarce, stale, asked, pick = scratch
    priced = 0
    change = 0.0
    asks = pricing.asks
    while work > 0 and asks > 0 and priced < moves:
        # Draw two folds, and a block of partners from the second.
        a = below(stream, len(names))
        b = (a + 1 + below(stream, len(names) - 1)) % len(names)
        mine = folds.members[a, : folds.movable[a]]
        theirs = folds.members[b, : folds.movable[b]]
        width = min(len(theirs), partners, moves - priced)
        work -= 500 + 0.7 * levels + 3 * columns * width
        if width == 0:
            continue
        _shuffle_front(mine, min(rows, len(mine)), stream)
        _shuffle_front(theirs, width, stream)
        delta = deltas[:width]
        unit = 1 / _scale(tables, folds, a, b)
        sides = np.int64(names[a]), np.int64(names[b]), folds.size[a], folds.size[b]
        offer = (*sides, pick[:1], pick[:0])
        for c in range(columns):
            stale[c, 0] = start[c]
            stale[c, 1] = start[c + 1] - 1
            level = pair.level[c]
            value = pair.value[c]
            weighted = pair.weighted[c]
            lowest = start[c]
            for j in range(width):
                level[j] = lowest
                value[j] = 0
                weighted[j] = 0
        for j in range(width):
            _enter_partner(tables, pair, theirs[j], j)
            units[j] = tables.unit[theirs[j]]

        is_stale = True  # the running sums, and the list of scarce classes
        n_scarce = 0
        n_rows = min(rows, len(mine), (moves - priced) // width)
        for row in range(n_rows):
            if is_stale:
                for c in range(columns):
                    if stale[c, 0] >= 0:
                        _update_sums(tables, folds, pair, a, b, c, stale[c, 0], stale[c, 1])
                        _update_partners(tables, folds, pair, a, b, c, delta)
                        stale[c, 0] = -1
                n_scarce = _find_scarce(folds, coverage, a, b, scarce)
                is_stale = False

            # Price the swap of this image with each partner.
            image = mine[row]
            base = pair.base
            for j in range(width):
                delta[j] = base[j]
            for e in range(first[image], first[image + 1]):
                _add_column(tables, folds, pair, a, b, np.int64(column[e]), e, delta)
            for j in range(width):
                cost[j] = delta[j] * unit
            priced += width
            work -= 100 + (first[image + 1] - first[image]) * (20 + 0.15 * width) + 0.4 * width
            pick[0] = tables.unit[image]
            price_all(pricing.pricers, offer, units[:width], cost[:width])
            work -= pricing.work[0] + pricing.work[1] * width
            if n_scarce:
                for c in range(classes):
                    offered[c] = 0
                for e in range(first[image], first[image + 1]):
                    if column[e] < classes:
                        offered[column[e]] = tables.value[e]
                _add_coverage(
                    folds, coverage, pair, a, b, scarce[:n_scarce], offered, coverage_costs[:width]
                )
                for j in range(width):
                    cost[j] += coverage_costs[j]
                work -= n_scarce * (15 + 0.1 * width)

            # Find the cheapest swap that the Metropolis rule and the constraints accept.
            limit = tolerated(stream, temperature)
            j = -1
            for _ in range(min(TRIES, asks)):
                j = _choose(cost[:width], limit + margin[0], margin[0] > 0)
                if j < 0:
                    break
                asked[0] = 0.0
                if len(pricing.plugins):
                    asks -= 1
                    work -= pricing.plugin_work
                    price_all(pricing.plugins, offer, units[j : j + 1], asked)
                    margin[0] += 0.01 * (abs(asked[0]) - margin[0])
                    cost[j] += asked[0]
                if cost[j] < limit and cost[j] != 0:
                    asked[0] = 0.0
                    price_all(pricing.guards, offer, units[j : j + 1], asked)
                    if asked[0] <= 0:
                        break
                if np.isnan(asked[0]):
                    return priced, np.nan
                cost[j] = np.inf
                j = -1
            if j < 0:
                continue

            # Make that swap.
            pick[1] = units[j]
            units[j] = pick[0]
            move = (*sides, pick[:1], pick[1:])
            commit_all(pricing.pricers, move)
            commit_all(pricing.plugins, move)
            commit_all(pricing.guards, move)
            work -= pricing.work[2]
            change += cost[j]
            mine[row] = theirs[j]
            theirs[j] = image
            genes[mine[row]] = names[a]
            genes[image] = names[b]
            work -= _swap(tables, folds, pair, coverage, a, b, mine[row], image, j, stale)
            for c in range(columns):
                if stale[c, 0] >= 0:
                    work -= 40 + 1.2 * width
            is_stale = True
    return priced, change


@inner
def _choose(cost: Array, limit: float, allows_ties: bool) -> int:
    """The cheapest partner under the limit, or -1. A tie is a swap that changes nothing."""
    acceptable = 0
    for j in range(len(cost)):
        acceptable += (cost[j] < limit) & (allows_ties | (cost[j] != 0))
    best = -1
    if acceptable:
        for j in range(len(cost)):
            if cost[j] < limit and (allows_ties or cost[j] != 0):
                best = j
                limit = cost[j]
    return best


@inner
def _find_scarce(folds: Folds, coverage: Coverage, a: int, b: int, scarce: Array) -> int:
    """List the classes whose coverage one swap could change, and return their number."""
    listed = 0
    for c in range(len(scarce)):
        in_a, in_b = folds.present[a, c], folds.present[b, c]
        if min(in_a, in_b) <= 1 and in_a + in_b > 0 and coverage.absent[folds.name[a], c] > 0:
            scarce[listed] = c
            listed += 1
    return listed


@inner
def _add_coverage(
    folds: Folds,
    coverage: Coverage,
    pair: Pair,
    a: int,
    b: int,
    scarce: Array,
    offered: Array,
    out: Array,
) -> None:
    """Put each partner's change in the cost of coverage in `out`.

    These costs are so large that they are summed on their own: they would round the fitness away.
    """
    for j in range(len(out)):
        out[j] = 0
    for c in scarce:
        holds = offered[c] > 0
        value = pair.value[c]
        state = folds.present[a, c], folds.present[b, c], folds.trained[c]
        moved = -1 if holds else 1
        price = coverage_change(coverage, c, folds.name[a], folds.name[b], *state, moved)
        if price != 0:
            for j in range(len(out)):
                out[j] += price if (value[j] > 0) != holds else 0.0


@inner
def _swap(
    tables: SwapTables,
    folds: Folds,
    pair: Pair,
    coverage: Coverage,
    a: int,
    b: int,
    arrives: int,
    leaves: int,
    j: int,
    stale: Array,
) -> float:
    """Move the image `arrives` to fold a, and `leaves` to fold b, where it becomes partner j.

    Returns the work done.
    """
    first = tables.first
    column = tables.column
    classes = len(tables.mean)
    trains = coverage.training[folds.name[a]] - coverage.training[folds.name[b]]
    coming = first[arrives]
    going = first[leaves]
    work = 100.0
    while coming < first[arrives + 1] or going < first[leaves + 1]:
        next_coming = np.int64(column[coming]) if coming < first[arrives + 1] else len(stale)
        next_going = np.int64(column[going]) if going < first[leaves + 1] else len(stale)
        c = min(next_coming, next_going)
        new = old = tables.start[c]
        gain = 0.0
        moved = 0
        if next_coming == c:
            new = np.int64(tables.level[coming])
            gain = tables.value[coming]
            moved = 1
            coming += 1
        if next_going == c:
            old = np.int64(tables.level[going])
            gain = gain - tables.value[going]
            moved = moved - 1
            going += 1
        pair.level[c, j] = tables.start[c]
        pair.value[c, j] = 0
        pair.weighted[c, j] = 0
        if c < classes:
            folds.totals[a, c] += gain
            folds.totals[b, c] -= gain
            folds.present[a, c] += moved
            folds.present[b, c] -= moved
            folds.trained[c] += moved * trains
        low = min(old, new)
        high = max(old, new)
        step = ONE if new > old else -ONE
        in_a = folds.error[a, low:high]
        in_b = folds.error[b, low:high]
        for g in range(high - low):
            in_a[g] += step
            in_b[g] -= step
        stale[c, 0] = low
        stale[c, 1] = high
        work += 100 + 0.8 * (high - low) + 0.05 * (tables.start[c + 1] - high)
    _enter_partner(tables, pair, leaves, j)
    return work
