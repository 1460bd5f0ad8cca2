"""Fusing products into sums where the source has them side by side, and nowhere else.

Left to LLVM, what is fused depends on the code around it, and so would the last bit of a result.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

FUSED = ("contract",)


def fuse_products(module: Any) -> None:
    """Rewrite the instructions that have just the ``FUSED`` flags, and clear those."""
    for block in (block for function in module.functions for block in function.blocks):
        marked = [it for it in block.instructions if _flags(it) == {*FUSED}]
        products = {id(it) for it in marked if it.opname == "fmul"}
        for it in marked:
            getattr(it, "fastmath", it.flags).clear()
            if it.opname in ("fadd", "fsub") and products & {*map(id, it.operands)}:
                _fuse(block, it, last=id(it.operands[1]) in products)


def _flags(instruction: Any) -> set[str]:
    return {*getattr(instruction, "fastmath", instruction.flags)}


def _fuse(block: Any, total: Any, last: bool) -> None:
    builder = ir.IRBuilder(block)
    builder.position_before(total)
    (a, b), other = total.operands[last].operands, total.operands[not last]
    if total.opname == "fsub":
        a, other = (builder.fneg(a), other) if last else (a, builder.fneg(other))
    # The sum stays for whatever refers to it. Adding -0 changes nothing, and LLVM drops it.
    total.opname, total.operands = "fadd", (multiply_add(builder, a, b, other), total.type(-0.0))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, rounded once if the processor can do that."""
    name = f"llvm.fmuladd.{f'v{a.type.count}' if hasattr(a.type, 'count') else ''}f64"
    kind = ir.FunctionType(a.type, [a.type] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])
