"""Dot products and scaled sums of short dense vectors, in whole vector registers.

LLVM vectorises a long loop well, but among nested loops of small sizes it picks the wrong one.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from fewstep.core.jit.parts import jitable

_FAST = ("reassoc", "contract", "nsz")


def _registers(context: Any, builder: Any, call: Any, args: Any, x_at: int, array_at: int) -> Any:
    """Yield each register's worth of x, with a pointer to the array's matching entries."""
    amounts_type, size = call.args[x_at].types[0], call.args[x_at].types[1].literal_value
    x = context.make_array(amounts_type)(context, builder, builder.extract_value(args[x_at], 0))
    array = context.make_array(call.args[array_at])(context, builder, args[array_at])
    done = 0
    while done < size:
        width = min(8, 1 << (size - done).bit_length() - 1)
        kind = ir.VectorType(ir.DoubleType(), width).as_pointer()
        ours, its = (builder.bitcast(cgutils.gep(builder, a.data, done), kind) for a in (x, array))
        yield builder.load(ours, align=8), its
        done += width


def _dot(context: Any, builder: Any, call: Any, args: Any) -> Any:
    sums = None
    for x, weights in _registers(context, builder, call, args, x_at=0, array_at=1):
        products = builder.fmul(x, builder.load(weights, align=8), flags=_FAST)
        if sums is not None:
            products = builder.fadd(_folded(builder, sums, x.type.count), products, flags=_FAST)
        sums = products
    return builder.extract_element(_folded(builder, sums, 1), ir.IntType(32)(0))


def _folded(builder: Any, sums: Any, width: int) -> Any:
    """Add the halves of a register together until it is this narrow."""
    while sums.type.count > width:
        half = sums.type.count // 2
        picks = (ir.VectorType(ir.IntType(32), half)([*range(k, k + half)]) for k in (0, half))
        low, high = (builder.shuffle_vector(sums, sums, pick) for pick in picks)
        sums = builder.fadd(low, high, flags=_FAST)
    return sums


def _add(context: Any, builder: Any, call: Any, args: Any) -> Any:
    number = context.cast(builder, args[1], call.args[1], types.float64)
    for x, weights in _registers(context, builder, call, args, x_at=2, array_at=0):
        scale = x.type(ir.Undefined)
        for lane in range(x.type.count):
            scale = builder.insert_element(scale, number, ir.IntType(32)(lane))
        step = builder.fmul(scale, x, flags=_FAST)
        total = builder.fadd(builder.load(weights, align=8), step, flags=_FAST)
        builder.store(total, weights, align=8)
    return context.get_dummy_value()


def _with_lanes[F: Callable[..., Any]](
    lower_short: Any, result: Any, vector_at: int
) -> Callable[[F], F]:
    """Like ``jitable``, but a dense part of a fixed size takes ``lower_short`` instead."""

    def decorate(function: F) -> F:
        general: Any = vars(jitable(reorder=True)(function)).pop("_numba_type_", None)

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


dot_product = _with_lanes(_dot, types.float64, vector_at=0)
scaled_sum = _with_lanes(_add, types.none, vector_at=2)
