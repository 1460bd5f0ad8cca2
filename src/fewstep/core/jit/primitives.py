"""The few operations that Python and compiled code must spell differently."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, overload, type_callable
from numpy.typing import NDArray


def replaced(point: tuple[float, ...], place: int, value: float) -> tuple[float, ...]:
    """A copy of ``point`` with ``value`` at ``place``."""
    return (*point[:place], float(value), *point[place + 1 :])


def as_point(state: Any) -> tuple[float, ...]:
    """A state, discrete or not, as a tuple of floats."""
    return state if isinstance(state, tuple) else (float(state),)


def from_row(like: Any, row: NDArray[np.float64]) -> Any:
    """The state at the start of ``row``, of the same kind and length as ``like``."""
    return tuple(row[: len(like)].tolist()) if isinstance(like, tuple) else int(row[0])


def wrapping_add(a: np.uint64, b: np.uint64) -> np.uint64:
    """``a + b`` modulo 2**64."""
    return np.uint64((int(a) + int(b)) % 2**64)


def float_from_bits(bits: int) -> float:
    """The float64 with this bit pattern."""
    return float(np.int64(bits).view(np.float64))


def call_address(address: int, data: NDArray[np.float64]) -> int:
    """Call the C function ``int64 f(void *)`` at ``address``, which may read and write ``data``."""
    return int(ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(address)(data.ctypes.data))


def prefetch(array: NDArray[Any], place: int) -> None:
    """Start loading ``array[place]`` into the cache. Any ``place`` is safe, and none is read."""


type_callable(prefetch)(lambda context: lambda array, place: types.none)
type_callable(replaced)(lambda context: lambda point, place, value: point)
type_callable(wrapping_add)(lambda context: lambda a, b: types.uint64)
type_callable(float_from_bits)(lambda context: lambda bits: types.float64)
type_callable(call_address)(lambda context: lambda address, data: types.int64)


_INLINE = {"forceinline": True, "_nrt": False}


def _as_point(state: Any) -> Any:
    if isinstance(state, types.BaseTuple):
        return lambda state: state
    return lambda state: (float(state),)


def _from_row(like: Any, row: Any) -> Any:
    def point(like: Any, row: Any) -> Any:
        for place in range(len(like)):
            like = replaced(like, place, row[place])
        return like

    return point if isinstance(like, types.BaseTuple) else lambda like, row: int(row[0])


def _replaced(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    point, place, value = args
    memory = cgutils.alloca_once_value(builder, point)
    value = context.cast(builder, value, signature.args[2], signature.args[0].dtype)
    builder.store(value, builder.gep(memory, [place.type(0), place], inbounds=True))
    return builder.load(memory)


def _call_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[1])(context, builder, args[1]).data
    function = ir.FunctionType(ir.IntType(64), [data.type]).as_pointer()
    return builder.call(builder.inttoptr(args[0], function), [data])


def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    address = builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.uintp)])
    address, word = builder.bitcast(address, cgutils.voidptr_t), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep, as data
    return context.get_dummy_value()


overload(as_point, jit_options=_INLINE, strict=False)(_as_point)
overload(from_row, jit_options=_INLINE, strict=False)(_from_row)
lower_builtin(prefetch, types.Array, types.Integer)(_prefetch)
lower_builtin(replaced, types.UniTuple, types.Integer, types.Number)(_replaced)
lower_builtin(call_address, types.Integer, types.Array)(_call_address)
lower_builtin(wrapping_add, types.Integer, types.Integer)(
    lambda context, builder, signature, args: builder.add(*args)
)
lower_builtin(float_from_bits, types.Integer)(
    lambda context, builder, signature, args: builder.bitcast(args[0], ir.DoubleType())
)
