"""Exact conversions between vectors of int64 and of float64.

Only AVX-512 has these as instructions, and elsewhere LLVM would convert one lane at a time. Both
take the two halves of 32 bits apart, and use that a whole number added to 2**52 is its last bits.
"""

_TO_FLOAT = """
%low = and LONG %x, splat (i64 4294967295)
%low.biased = or LONG %low, splat (i64 u0x4330000000000000)
%low.float = bitcast LONG %low.biased to REAL
%high = lshr LONG %x, splat (i64 32)
%high.biased = xor LONG %high, splat (i64 u0x4530000080000000)
%high.float = bitcast LONG %high.biased to REAL
%high.unbiased = fsub REAL %high.float, splat (double 0x4530000080100000)
%y = fadd REAL %high.unbiased, %low.float
"""
_TO_WHOLE = """
%whole = call REAL @llvm.trunc(REAL %x)
%scaled = fmul REAL %whole, splat (double 0x3DF0000000000000)
%high = call REAL @llvm.floor(REAL %scaled)
%high.worth = fmul REAL %high, splat (double 4294967296.0)
%low = fsub REAL %whole, %high.worth
%high.biased = fadd REAL %high, splat (double 0x4338000000000000)
%high.bits = bitcast REAL %high.biased to LONG
%high.placed = shl LONG %high.bits, splat (i64 32)
%low.biased = fadd REAL %low, splat (double 0x4330000000000000)
%low.bits = bitcast REAL %low.biased to LONG
%low.placed = and LONG %low.bits, splat (i64 4294967295)
%y = or LONG %high.placed, %low.placed
"""
_BODIES = {("sitofp", "i64", "double"): _TO_FLOAT, ("fptosi", "double", "i64"): _TO_WHOLE}


def conversion(operation: str, given: str, wanted: str) -> str | None:
    """The definition of a function named for the ``operation``, if it is one of these two."""
    if (body := _BODIES.get((operation, given, wanted))) is None:
        return None
    body = body.replace("LONG", "<LANES x i64>").replace("REAL", "<LANES x double>")
    given, wanted = f"<LANES x {given}>", f"<LANES x {wanted}>"
    return (
        f"define internal {wanted} @{operation}({given} %x) alwaysinline {{{body}ret {wanted} %y }}"
    )
