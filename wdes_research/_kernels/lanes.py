"""Sixteen floats that a kernel keeps in vector registers, which Numba does for no array."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    """The type of the values that the functions below pass around."""


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_KIND = _Lanes("lanes")


def _address(context: Any, builder: Any, kind: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, row).data
    return builder.bitcast(data, _VECTOR.as_pointer())


@intrinsic
def zeros(typing: Any) -> Any:
    """Lanes of 0."""
    return _KIND(), lambda *_: _VECTOR([0.0] * LANES)


@intrinsic
def plus(typing: Any, lanes: Any, rows: Any, n: Any) -> Any:
    """`lanes` plus the n-th run of LANES floats in a contiguous array."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        row = builder.gep(_address(context, builder, rows, values[1]), [values[2]])
        return builder.fadd(values[0], builder.load(row, align=8))

    return _KIND(lanes, rows, types.int64), generate


@intrinsic
def plus_area(typing: Any, lanes: Any, width: Any, heights: Any) -> Any:
    """`lanes + width * abs(heights)`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        first = ir.IntType(32)(0)
        absolute = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f64")
        one = builder.insert_element(_VECTOR(ir.Undefined), values[1], first)
        widths = builder.shuffle_vector(one, one, ir.VectorType(first.type, LANES)([0] * LANES))
        return builder.fadd(values[0], builder.fmul(widths, builder.call(absolute, values[2:])))

    return _KIND(lanes, types.float64, heights), generate


@intrinsic
def store(typing: Any, row: Any, lanes: Any) -> Any:
    """`row[:LANES] = lanes`, for a contiguous array."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[1], _address(context, builder, row, values[0]), align=8)

    return types.void(row, lanes), generate
