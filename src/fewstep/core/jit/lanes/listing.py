"""An LLVM function as plain lists of instructions on single numbers.

A pointer becomes a byte offset into one of the function's arrays, a short vector becomes its
entries, and a branch toward an error becomes a ``guard``.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8}
_BITWISE = ("shl", "lshr", "ashr", "and", "or", "xor")
DIVISIONS = ("sdiv", "udiv", "srem", "urem")
BINARY = ("add", "sub", "mul", "fadd", "fsub", "fmul", "fdiv", "frem", *_BITWISE, *DIVISIONS)
CASTS = ("trunc", "zext", "sext", "fptosi", "fptoui", "sitofp", "uitofp", "fpext", "bitcast")
_ON_VECTORS = ("extractelement", "insertelement", "shufflevector")

_NAME = re.compile(r'%("[^"]*"|[\w.$-]+)')
_NOISE = re.compile(
    r", !.*|, align \d+| #\d+|\b(range|nofpclass)\([^)]*\) "
    r"|\b(nsw|nuw|nusw|exact|nneg|samesign|inbounds|tail|noundef|nnan|ninf|nsz) "
)
_OPEN_ROUNDING = re.compile(r" (reassoc|contract|arcp|afn|fast) ")
_NO_EFFECT = re.compile(r"call void @(reconverge|llvm\.(assume|prefetch|lifetime|experimental))")
_OPERAND = re.compile(r"(?:<[^>]*>|\([^)]*\)|\[[^\]]*\]|[^,])+")
_CALL = re.compile(r"(.*) @(?:llvm\.([\w.]+)\.\w+|(sqrt|log|exp|exp2|pow|sin|cos))\((.*)\)")
_TYPED = re.compile(r"\s*(<[^>]*>|\w+) (.*)")
_VECTOR = re.compile(r"<(\d+) x (\w+)>")


class UnfitError(Exception):
    """The function cannot run in lanes, or might then round differently."""


class Operand(NamedTuple):
    kind: str
    value: str


class Instruction(NamedTuple):
    name: str
    operation: str
    kind: str
    operands: list[Operand]
    detail: str = ""
    """A comparison's predicate, a call's function, or the block for each operand of a phi."""


@dataclass
class Block:
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)
    condition: str = ""
    """With two successors, whether to take the first."""


class Listing(NamedTuple):
    blocks: dict[str, Block]
    """The first is the entry."""
    arrays: dict[str, str]
    """For each offset, the argument that it points into."""


def read(text: str, arrays: Mapping[str, int]) -> Listing:
    """``arrays`` gives the size of an entry for each argument that points at an array's data."""
    blocks: dict[str, Block] = {}
    lines = (line.partition(";")[0].strip() for line in text[text.index("{\n") + 2 :].splitlines())
    doomed, names = set(), {name: name for name in re.findall(r"%given\.\d+", text)}
    for line in lines:
        line = line.replace("= or disjoint", "= add").replace("= uitofp nneg", "= sitofp")
        line = f"%{line}" if line.endswith(":") else line
        line = _NAME.sub(lambda name: names.setdefault(name[0], f"%v{len(names)}"), line)
        line = _NOISE.sub("", line)
        if line.endswith(":"):
            block = blocks[label := line[:-1]] = Block()
        elif line.startswith("br "):
            block.successors = re.findall(r"label ([^,]+)", line)
            block.condition = line.split()[2].rstrip(",") if block.successors[1:] else ""
        elif line.startswith("call void @give_up"):
            doomed.add(label)
        elif line not in ("", "}", "ret void", "unreachable") and not _NO_EFFECT.match(line):
            block.instructions += _parsed(line, f"{label}${len(block.instructions)}")
    _guard(blocks, doomed)
    return Listing(blocks, _as_offsets(blocks, arrays))


def _parsed(line: str, unique: str) -> Iterator[Instruction]:
    if _OPEN_ROUNDING.search(line):
        raise UnfitError(line)
    name, _, rest = line.rpartition(" = ")
    operation, _, rest = rest.partition(" ")
    detail = ""
    if operation in ("icmp", "fcmp"):
        detail, _, rest = rest.partition(" ")
    if operation in (*BINARY, "icmp", "fcmp"):
        first, second = _OPERAND.findall(rest)
        operands = [left := _typed(first), Operand(left.kind, second.strip())]
        kind = re.sub(r"\w+(?=>?$)", "i1", left.kind) if detail else left.kind
    elif operation in (*CASTS, "ptrtoint", "inttoptr"):
        rest, _, kind = rest.rpartition(" to ")
        operands = [_typed(rest)]
    elif operation == "phi":
        kind, rest = _typed(rest)
        pairs = re.findall(r"\[ (.*?), (%[\w.]+) \]", rest)
        operands, detail = [Operand(kind, v) for v, _ in pairs], " ".join(b for _, b in pairs)
    elif operation in ("load", "getelementptr"):
        kind, *others = _OPERAND.findall(rest)
        operands = [*map(_typed, others)]
    elif call := _CALL.fullmatch(rest):
        kind, detail = call[1], f"llvm.{call[2] or call[3]}"
        operands = [*map(_typed, _OPERAND.findall(call[4]))]
    elif operation in ("select", "fneg", "freeze", "store", *_ON_VECTORS):
        operands = [*map(_typed, _OPERAND.findall(rest))]
        kind = operands[operation == "select"].kind
    else:
        raise UnfitError(line)
    yield from _by_entry(Instruction(name, operation, kind, operands, detail), unique)


def _typed(text: str) -> Operand:
    if not (found := _TYPED.fullmatch(text)):
        raise UnfitError(text)
    return Operand(found[1], found[2])


def _by_entry(whole: Instruction, unique: str) -> Iterator[Instruction]:
    """The instruction, once for each entry if it works on a vector."""
    name, operation, kind, operands, detail = whole
    vector = _VECTOR.fullmatch(kind)
    if operation == "bitcast" and len(_entries(operands[0])) != (int(vector[1]) if vector else 1):
        raise UnfitError(whole)
    if vector is None:
        yield whole
        return
    count, kind, columns = int(vector[1]), vector[2], [*map(_entries, operands)]
    if operation in ("extractelement", "insertelement") and not operands[-1].value.isdigit():
        raise UnfitError(whole)
    if operation == "extractelement":
        yield Instruction(name, "bitcast", kind, [columns[0][int(operands[1].value)]])
    elif operation in ("insertelement", "shufflevector"):
        picks = [count if str(k) == operands[2].value else k for k in range(count)]
        if operation == "shufflevector":
            picks = [int(pick) if pick.isdigit() else 0 for _, pick in columns[2]]
        for k, pick in enumerate(picks):
            yield Instruction(f"{name}$e{k}", "bitcast", kind, [(columns[0] + columns[1])[pick]])
    else:
        for k in range(count):
            own = [column[k % len(column)] for column in columns]
            if operation in ("load", "store"):
                place = f"{unique}$at{k}"
                yield Instruction(place, "getelementptr", kind, [own[-1], Operand("i64", str(k))])
                own[-1] = Operand("ptr", place)
            yield Instruction(name and f"{name}$e{k}", operation, kind, own, detail)


def _entries(operand: Operand) -> list[Operand]:
    kind, value = operand
    if not (vector := _VECTOR.fullmatch(kind)):
        return [operand]
    if value.startswith("<"):
        return [*map(_typed, value[1:-1].split(","))]
    if value.startswith("splat"):
        return [_typed(value[7:-1])] * int(vector[1])
    if value == "zeroinitializer":
        return [Operand(vector[2], "0" if vector[2].startswith("i") else "0.0")] * int(vector[1])
    suffixes = (f"$e{k}" if value.startswith("%") else "" for k in range(int(vector[1])))
    return [Operand(vector[2], value + suffix) for suffix in suffixes]


def _guard(blocks: dict[str, Block], doomed: set[str]) -> None:
    """Drop the blocks that lead only to an error. A guard holds the condition for going on."""
    while more := {
        label
        for label, block in blocks.items()
        if label not in doomed and block.successors and doomed.issuperset(block.successors)
    }:
        doomed |= more
    if next(iter(blocks)) in doomed:
        raise UnfitError("It always fails.")
    for label in doomed:
        del blocks[label]
    for block in blocks.values():
        if not doomed.isdisjoint(block.successors):
            failing = "true" if block.successors[0] in doomed else "false"
            condition = [Operand("i1", block.condition)]
            block.instructions.append(Instruction("", "guard", "i1", condition, failing))
            block.successors, block.condition = [*{*block.successors} - doomed], ""


def _as_offsets(blocks: dict[str, Block], sizes: Mapping[str, int]) -> dict[str, str]:
    everything = [it for block in blocks.values() for it in block.instructions]
    arrays, known = {name: name for name in sizes}, 0
    while len(arrays) > known:
        known = len(arrays)
        for it in everything:
            into = {arrays[value] for _, value in it.operands if value in arrays}
            if len(into) > 1 or (into and it.operation == "store" and it.kind == "ptr"):
                raise UnfitError(it)
            if into and it.operation not in ("load", "store", "icmp"):
                arrays[it.name] = into.pop()
    for it in everything:
        if any(value.startswith("@") or value == "null" for _, value in it.operands):
            raise UnfitError(it)
        if it.operation in ("load", "store"):
            array = arrays.get(it.operands[-1].value)
            if array is None or BYTES.get(it.kind) != sizes[array]:
                raise UnfitError(it)
    for block in blocks.values():
        block.instructions = [new for it in block.instructions for new in _without_pointers(it)]
    return arrays


def _without_pointers(it: Instruction) -> Iterator[Instruction]:
    operands = [Operand(kind.replace("ptr", "i64"), value) for kind, value in it.operands]
    if it.operation == "getelementptr":
        if it.kind not in BYTES or [kind for kind, _ in operands] != ["i64", "i64"]:
            raise UnfitError(it)
        size, scaled = Operand("i64", str(BYTES[it.kind])), Operand("i64", f"{it.name}$bytes")
        yield Instruction(scaled.value, "mul", "i64", [operands[1], size])
        yield Instruction(it.name, "add", "i64", [operands[0], scaled])
    else:
        operation = "bitcast" if it.operation in ("ptrtoint", "inttoptr") else it.operation
        yield Instruction(it.name, operation, it.kind.replace("ptr", "i64"), operands, it.detail)
