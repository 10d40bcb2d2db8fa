"""How a fitness term brings its own compiled code to the annealing kernels.

A *pricer* is two C functions over some arrays. `price` says what a move would change, and `commit`
makes it. The kernels reach them by address, so a new term needs no edit to a kernel, and its code
is compiled only when a search uses it.

A move sends the units `leaving` from fold a to fold b, and the units `arriving` the other way.
`price` adds to `out[j]` the change in cost if `partners[j]` arrives too. The sizes are those after
the move. Two threads may use one pricer on different folds, each with scratch of its own.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wdes_research._kernels.jit import callback, inner, leaf
from wdes_research._utils.arrays import Array

PARTNERS = 256  # the most that one call prices
SLOTS = 6  # the most arrays of one pricer
# A header holds three addresses of code, and then each array's address, rows and columns.
HEADER_WORDS = 3 + 3 * SLOTS
UNITS = types.int64[::1]
VECTOR = types.float64[::1]
MATRIX = types.float64[:, ::1]
MOVE = (UNITS, *[types.int64] * 4, UNITS, UNITS)  # header, a, b, their sizes, leaving, arriving
PRICE = types.void(*MOVE, UNITS, VECTOR)
COMMIT = types.void(*MOVE)


def caller(signature: Any) -> Any:
    """A function for kernels, `call(address, arguments)`, of C functions with this signature."""

    @intrinsic
    def call(typing: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            kinds = [context.get_value_type(kind) for kind in signature.args]
            returns = context.get_value_type(signature.return_type)
            function = builder.inttoptr(values[0], ir.FunctionType(returns, kinds).as_pointer())
            given = [builder.extract_value(values[1], n) for n in range(len(kinds))]
            return builder.call(function, given)

        return signature.return_type(types.int64, types.Tuple(signature.args)), generate

    return call


@intrinsic
def pointer(typing: Any, address: Any) -> Any:
    """An address as a pointer."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@intrinsic
def slot(typing: Any, header: Any, n: Any, dtype: Any) -> Any:
    """The n-th array of the pricer with this header. `numba.carray` would count references."""
    kind = types.Array(dtype.dtype, 2, "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words = context.make_array(header)(context, builder, values[0]).data
        first = builder.mul(values[1], values[1].type(3))
        address, rows, columns = (
            builder.load(builder.gep(words, [builder.add(first, first.type(k))])) for k in (3, 4, 5)
        )
        memory = cgutils.alloca_once(builder, context.get_value_type(kind), zfill=True)
        array = context.make_array(kind)(context, builder, ref=memory)
        size = rows.type(kind.dtype.bitwidth // 8)
        data = builder.inttoptr(address, array.data.type)
        strides = [builder.mul(columns, size), size]
        context.populate_array(
            array, data=data, shape=[rows, columns], strides=strides, itemsize=size, meminfo=None
        )
        return builder.load(memory)

    return kind(header, types.int64, dtype), generate


_call_price = caller(PRICE)
_call_commit = caller(COMMIT)


@inner
def price_all(pricers: Array, move: Any, partners: Array, out: Array) -> None:
    """Add every pricer's changes to `out`."""
    a, b, size_a, size_b, leaving, arriving = move
    for n in range(len(pricers)):
        header = pricers[n]
        _call_price(header[0], (header, a, b, size_a, size_b, leaving, arriving, partners, out))


@inner
def commit_all(pricers: Array, move: Any) -> None:
    """Tell every pricer of a move that is made."""
    a, b, size_a, size_b, leaving, arriving = move
    for n in range(len(pricers)):
        header = pricers[n]
        _call_commit(header[1], (header, a, b, size_a, size_b, leaving, arriving))


@leaf
def _commit_now(pricers: Array, move: Any) -> None:
    commit_all(pricers, move)


@functools.cache
def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """A function as a C function, compiled now or loaded from disk."""
    return callback(function, signature)


class Pricer:
    """The base of pricers. The costs are in the kernels' elementary steps, roughly nanoseconds."""

    price: Any
    commit: Any
    helper = 0  # an address for its own use, in header[2]
    call_cost = 0.0
    partner_cost = 0.0
    commit_cost = 0.0

    def __init__(self) -> None:
        self._genes: Array | None = None
        self._lanes: dict[int, tuple[list[Array], Array]] = {}

    def arrays(self) -> list[Array]:
        """The 2-D arrays that its code finds by `slot`. Scratch is made anew in each call."""
        raise NotImplementedError

    def reset(self, genes: Array) -> None:
        """Set the arrays to those of a split, in place."""
        raise NotImplementedError

    def cost(self) -> float:
        """The cost of the split that the arrays now stand for."""
        raise NotImplementedError

    def apply(self, a: int, b: int, size_a: int, size_b: int, *units: Array) -> None:
        """Commit a move from Python."""
        _commit_now(headers([self]), (int(a), int(b), int(size_a), int(size_b), *units))

    def follow(self, genes: Array) -> None:
        """Before a kernel runs: catch up, unless the last kernel left off at these genes."""
        if self._genes is None or not np.array_equal(genes, self._genes):
            self.reset(genes)
        self._genes = None

    def remember(self, genes: Array) -> None:
        """After a kernel has run: these are the genes that it left."""
        self._genes = genes.copy()

    def header(self, lane: int) -> Array:
        """The addresses that a kernel needs, for one thread."""
        if lane not in self._lanes:
            arrays = self.arrays()
            header = np.zeros(HEADER_WORDS, np.int64)
            addresses = [n for array in arrays for n in (array.ctypes.data, *array.shape)]
            words = [self.price.address, self.commit.address, self.helper, *addresses]
            header[: len(words)] = words
            self._lanes[lane] = arrays, header  # the arrays must outlive their addresses
        return self._lanes[lane][1]


def headers(pricers: Sequence[Pricer], lane: int = 0) -> Array:
    """Pricers as a kernel takes them."""
    rows = [pricer.header(lane) for pricer in pricers]
    return np.array(rows, np.int64).reshape(-1, HEADER_WORDS)
