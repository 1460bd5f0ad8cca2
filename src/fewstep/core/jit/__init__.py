"""Compilation. This package alone imports Numba.

``@jitable``
    A function that compiled code may call. From Python it stays an ordinary function.
``@part``
    A NamedTuple whose methods compiled code may call. Parts nest, and the compiler fuses a nest
    into one loop. Whatever changes lives in arrays that were allocated up front.
``@kernel``
    A function that Python calls and that runs compiled, without the GIL, cached on disk.
``@lane_kernel``
    A kernel that is written for one run and makes several at once (``lanes``).

The library's own compiled code has no bounds checks and cannot allocate (not even ``x.max()`` or
``a[:] = b``): take scratch and output arrays as arguments. Slices and tuples are free, but an array
can be returned only inside a tuple or a part.
Code from outside the package may allocate, has its bounds checked and is never cached.

>>> from typing import NamedTuple
>>> @part
... class Line(NamedTuple):
...     slope: float
...     def at(self, x):
...         return self.slope * x
>>> Line(2.0).at(3.0)
6.0
"""

from fewstep.core.jit.dense import dot_product, scaled_sum, sum_of_squares
from fewstep.core.jit.kernels import (
    Entry,
    Kernel,
    arrays_apart,
    brief_kernel,
    contents,
    hot_kernel,
    interpreted,
    is_interpreted,
    kernel,
)
from fewstep.core.jit.lanes.library import lane_kernel, reconverge
from fewstep.core.jit.lanes.memory import Lanes
from fewstep.core.jit.parts import PARTS, Fixed, Uncompiled, fixed_if_small, jitable, part
from fewstep.core.jit.pipelines import on_compile
from fewstep.core.jit.primitives import (
    as_point,
    call_address,
    float_from_bits,
    from_row,
    prefetch,
    replaced,
    wrapping_add,
)

__all__ = [
    "PARTS",
    "Entry",
    "Fixed",
    "Kernel",
    "Lanes",
    "Uncompiled",
    "arrays_apart",
    "as_point",
    "brief_kernel",
    "call_address",
    "contents",
    "dot_product",
    "fixed_if_small",
    "float_from_bits",
    "from_row",
    "hot_kernel",
    "interpreted",
    "is_interpreted",
    "jitable",
    "kernel",
    "lane_kernel",
    "on_compile",
    "part",
    "prefetch",
    "reconverge",
    "replaced",
    "scaled_sum",
    "sum_of_squares",
    "wrapping_add",
]
