"""Dot products and scaled sums of short dense vectors, in whole vector registers.

LLVM vectorises a long loop well, but among nested loops of small sizes it picks the wrong one.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from fewstep.core.jit.fusing import multiply_add
from fewstep.core.jit.parts import jitable


def _registers(context: Any, builder: Any, kind: Any, x: Any, data: Any = None) -> Any:
    """Yield each register's worth of x, with a pointer to the matching entries of ``data``."""
    own = _data(context, builder, kind.types[0], builder.extract_value(x, 0))
    done, size = 0, kind.types[1].literal_value
    while done < size:
        width = min(8, 1 << (size - done).bit_length() - 1)
        wide = ir.VectorType(ir.DoubleType(), width).as_pointer()
        ours, its = (
            builder.bitcast(cgutils.gep(builder, a, done), wide) for a in (own, data or own)
        )
        yield builder.load(ours, align=8), its
        done += width


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _dot(context: Any, builder: Any, call: Any, args: Any) -> Any:
    """Given no weights, x with itself."""
    sums, data = None, _data(context, builder, call.args[1], args[1]) if args[1:] else None
    for x, place in _registers(context, builder, call.args[0], args[0], data):
        weights = builder.load(place, align=8)
        if sums is None:
            sums = builder.fmul(x, weights)
        else:
            sums = multiply_add(builder, x, weights, _folded(builder, sums, x.type.count))
    return builder.extract_element(_folded(builder, sums, 1), ir.IntType(32)(0))


def _folded(builder: Any, sums: Any, width: int) -> Any:
    """Add the halves of a register together until it is this narrow."""
    while sums.type.count > width:
        half = sums.type.count // 2
        picks = (ir.VectorType(ir.IntType(32), half)([*range(k, k + half)]) for k in (0, half))
        low, high = (builder.shuffle_vector(sums, sums, pick) for pick in picks)
        sums = builder.fadd(low, high)
    return sums


def _add(context: Any, builder: Any, call: Any, args: Any) -> Any:
    number = context.cast(builder, args[1], call.args[1], types.float64)
    data = _data(context, builder, call.args[0], args[0])
    for x, weights in _registers(context, builder, call.args[2], args[2], data):
        scale = x.type(ir.Undefined)
        for lane in range(x.type.count):
            scale = builder.insert_element(scale, number, ir.IntType(32)(lane))
        total = multiply_add(builder, scale, x, builder.load(weights, align=8))
        builder.store(total, weights, align=8)
    return context.get_dummy_value()


def _with_registers[F: Callable[..., Any]](
    lower_short: Any, result: Any, vector_at: int, **rounding: bool
) -> Callable[[F], F]:
    """Like ``jitable``, but a dense part of a fixed size takes ``lower_short`` instead."""

    def decorate(function: F) -> F:
        general: Any = vars(jitable(**rounding)(function)).pop("_numba_type_", None)

        def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
            x = call.args[vector_at]
            if x.fields == ("amounts", "size") and isinstance(x.types[1], types.Literal):
                return lower_short(context, builder, call, args)
            general.dispatcher.compile(call.args)
            compiled = general.dispatcher.overloads[call.args]
            context.add_linking_libs([compiled.library])
            return context.call_internal(builder, compiled.fndesc, compiled.signature, args)

        type_callable(function)(lambda context: functools.wraps(function)(lambda *args: result))
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return decorate


dot_product = _with_registers(_dot, types.float64, vector_at=0, reorder=True)
sum_of_squares = _with_registers(_dot, types.float64, vector_at=0, reorder=True)
scaled_sum = _with_registers(_add, types.none, vector_at=2, fuse=True)
