"""Asking the processor for memory before it is needed."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray


def prefetch(array: NDArray[Any], place: int) -> None:
    """Start loading ``array[place]`` into the cache. Any ``place`` is safe, and none is read."""


def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    address = builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.uintp)])
    address, word = builder.bitcast(address, cgutils.voidptr_t), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep, as data
    return context.get_dummy_value()


type_callable(prefetch)(lambda context: lambda array, place: types.none)
lower_builtin(prefetch, types.Array, types.Integer)(_prefetch)
