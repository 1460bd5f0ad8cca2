"""exp, sine and cosine as polynomials that inline and vectorise, good to a few last bits.

A call into the C library costs more than the arithmetic, since it spills every register.
"""

import math

import numpy as np

from fewstep.core.jit import float_from_bits, jitable

# Each constant is split so that its first half times a small whole number is exact.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_PI = (3.1415926534682512, 1.2154201013012384e-10)

_EXP = tuple(1.0 / math.factorial(n) for n in range(14))
_SIN = tuple((-1.0) ** n / math.factorial(2 * n + 1) for n in range(11))
_COS = tuple((-1.0) ** n / math.factorial(2 * n) for n in range(11))


@jitable(fuse=True)
def _series(c: tuple[float, ...], x: float) -> float:
    """The first 11 terms, grouped by Estrin's scheme so that few products wait on each other."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + x2 * (c[2] + c[3] * x)
    middle = (c[4] + c[5] * x) + x2 * (c[6] + c[7] * x)
    high = (c[8] + c[9] * x) + x2 * c[10]
    return low + x4 * middle + (x4 * x4) * high


@jitable(fuse=True)
def _exp_near_zero(x: float) -> float:
    return _EXP[0] + x * (_EXP[1] + x * _series(_EXP[2:], x))


@jitable
def exp(x: float) -> float:
    """e**x for x up to 709; exactly zero from -709 down, where the exponent's bits all vanish."""
    within = x if x > -709.0 else -709.0
    doublings = np.rint(within * (1.0 / math.log(2.0)))
    series = _exp_near_zero(within - doublings * _LN2[0] - doublings * _LN2[1])
    return series * float_from_bits((int(np.int32(doublings)) + 1023) << 52)


@jitable
def sin_cos(x: float) -> tuple[float, float]:
    """The sine and cosine of an angle of up to a million radians."""
    sign = 1.0
    if abs(x) > math.pi / 2:
        half_turns = math.floor(x * (1.0 / math.pi) + 0.5)
        x = x - half_turns * _PI[0] - half_turns * _PI[1]
        sign = 1.0 - 2.0 * (half_turns & 1)
    return sign * x * _series(_SIN, x * x), sign * _series(_COS, x * x)


@jitable
def clip(x: float, reach: float) -> float:
    """``x``, brought within ``reach`` of zero."""
    return max(-reach, min(x, reach))
