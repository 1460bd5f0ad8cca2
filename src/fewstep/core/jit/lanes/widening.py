"""Writing a function out again, with a vector of lanes for each number that differs among them."""

import itertools
import re
from collections import Counter

from fewstep.core.jit.lanes.conversions import conversion
from fewstep.core.jit.lanes.flow import Flow
from fewstep.core.jit.lanes.listing import (
    BINARY,
    BYTES,
    CASTS,
    DIVISIONS,
    Instruction,
    Listing,
    Operand,
)

SPARE_BYTES = 64
"""Each lane has this much room before an array, where it reads and writes while it is idle."""

# LANES stands for their number until the text is complete.
_ALL, _MASK = "splat (i1 true)", "<LANES x i1>"
_FLAGGED = ("llvm.abs", "llvm.ctlz", "llvm.cttz")  # Their last operand is a flag, and no number.

type Terms = Counter[str]
"""A sum of multiples of values. The constant is the multiple of "1"."""


def widened(listing: Listing, header: str, lanes: int) -> str:
    """A module with the function that ``header`` begins. It sets ``%answer`` if no lane fails."""
    return _Writer(listing, lanes).module(header).replace("LANES", str(lanes))


class _Writer:
    """Values pass between blocks through slots on the stack, which LLVM then makes registers."""

    def __init__(self, listing: Listing, lanes: int) -> None:
        self._lanes = lanes
        self._arrays, self._flow = listing.arrays, Flow(listing.blocks)
        placed = [(label, it) for label, b in listing.blocks.items() for it in b.instructions]
        self._made_by = {it.name: it for _, it in placed if it.name}
        self._home = {it.name: label for label, it in placed if it.name}
        self._lines: list[str] = []
        self._slots: dict[str, tuple[str, str]] = {}  # the type, and the block that it serves
        self._definitions: set[str] = set()
        self._fresh = (f"%${k}" for k in itertools.count())
        self._label, self._mask = "", _ALL
        self._places: dict[object, list[str]] = {}

    def module(self, header: str) -> str:
        for label in self._flow.order:
            self._block(label)
        start = [f"{slot} = alloca {kind}" for slot, (kind, _) in self._slots.items()]
        start += [*self._cleared({*self._flow.order}), f"br label {self._flow.order[0]}"]
        body = []
        for line in self._lines:
            kept = re.fullmatch(r"store .* ptr (\S+\$kept)", line)
            if line in self._flow.loops:
                body += self._cleared(self._flow.loops[line] - {line})
            elif not kept or kept[1] in self._slots:  # Most values never leave their block.
                body.append(line)
        end = ["failed:", "store i8 0, ptr %answer", "ret i32 0", "}"]
        return "\n".join([header + " {", "start:", *start, *body, *end, *sorted(self._definitions)])

    def _cleared(self, labels: set[str]) -> list[str]:
        """No lane is in these blocks yet, and nothing in them need outlive the last round."""
        return [
            f"store {kind} {'zeroinitializer' if slot.endswith('$mask') else 'undef'}, ptr {slot}"
            for slot, (kind, label) in self._slots.items()
            if label in labels
        ]

    def _block(self, label: str) -> None:
        flow, block = self._flow, self._flow.blocks[label]
        self._label, self._mask, self._places = label, _ALL, {}
        self._lines.append(f"{label[1:]}:")
        if flow.waiting[label]:
            self._mask = self._new(f"load {_MASK}, ptr {self._slot(label, 'mask', _MASK, label)}")
            if label in flow.maybe_empty:
                self._go_on_if(self._any(self._mask), "ne", flow.after(label, []))
        if label in flow.loops:
            self._lines.append(label)  # ``module`` clears the loop's slots here.
        for it in block.instructions:
            self._instruction(it)
        if not block.successors:
            self._lines += ["store i8 1, ptr %answer", "ret i32 0"]
        elif block.condition in flow.varying:
            for successor, side in zip(block.successors, ("true", "false"), strict=True):
                self._enter(successor, self._where(block.condition, side))
            self._lines.append(f"br label {flow.after(label, block.successors)}")
        else:
            edges = [next(self._fresh) for _ in block.successors]
            test = f"i1 {self._value(block.condition)}, " if block.condition else ""
            self._lines.append(f"br {test}" + ", ".join(f"label {edge}" for edge in edges))
            for edge, successor in zip(edges, block.successors, strict=True):
                self._lines.append(f"{edge[1:]}:")
                self._enter(successor, self._mask)
                self._lines.append(f"br label {flow.after(label, [successor])}")

    def _enter(self, label: str, lanes: str) -> None:
        """Send these ``lanes`` to a block, each with its values for the block's phis."""
        is_join = label in self._flow.joins and label not in self._flow.loops
        for phi in self._flow.blocks[label].instructions:
            if phi.operation == "phi":
                kind, given = self._kind(phi), phi.operands[phi.detail.split().index(self._label)]
                value = self._wide(given) if self._varies(phi.name) else self._value(given.value)
                slot = self._slot(phi.name, "next", kind, label)
                self._store(kind, value, slot, lanes if is_join else _ALL)
        if self._flow.waiting[label]:
            slot = self._slot(label, "mask", _MASK, label)
            if is_join:
                lanes = self._new(f"or {_MASK} {lanes}, {self._new(f'load {_MASK}, ptr {slot}')}")
            self._store(_MASK, lanes, slot, _ALL)

    def _instruction(self, it: Instruction) -> None:
        kind = self._kind(it)
        if it.operation == "guard":
            self._go_on_if(self._any(self._where(it.operands[0].value, it.detail)), "eq", "%failed")
            return
        if it.operation == "store":
            self._scatter(it)
            return
        if it.operation == "phi":
            text = f"load {kind}, ptr {self._slot(it.name, 'next', kind, self._label)}"
        else:
            text = self._gather(it) if it.operation == "load" else self._computed(it)
        self._lines += [f"{it.name} = {text}", f"store {kind} {it.name}, ptr {it.name}$kept"]

    def _computed(self, it: Instruction) -> str:
        wide, kind = self._varies(it.name), self._kind(it)
        kinds = [_vector(k) if wide else k for k, _ in it.operands]
        values = [self._wide(o) if wide else self._value(o.value) for o in it.operands]
        if it.detail in _FLAGGED:
            kinds[-1], values[-1] = "i1", "false"
        if wide and it.operation in DIVISIONS and values[1][0] == "%":
            values[1] = self._select(self._mask, kind, values[1], f"splat ({it.kind} 1)")
        typed = ", ".join(map(" ".join, zip(kinds, values, strict=True)))
        if wide and (own := conversion(it.operation, it.operands[0].kind, it.kind)):
            self._definitions.add(own)
            return f"call {kind} @{it.operation}({typed})"
        if it.operation in (*BINARY, "icmp", "fcmp"):
            return f"{it.operation} {it.detail} {kinds[0]} {values[0]}, {values[1]}"
        if it.operation == "call":
            return f"call {kind} @{it.detail}({typed})"
        return f"{it.operation} {typed}" + f" to {kind}" * (it.operation in CASTS)

    def _gather(self, it: Instruction) -> str:
        kind, places = _vector(it.kind), self._addresses(it)
        if len(places) == 1:
            return f"load {kind}, ptr {places[0]}, align {BYTES[it.kind]}"
        found = "poison"
        for lane, place in enumerate(places):
            entry = self._new(f"load {it.kind}, ptr {place}")
            found = self._new(f"insertelement {kind} {found}, {it.kind} {entry}, i32 {lane}")
        return f"bitcast {kind} {found} to {kind}"

    def _scatter(self, it: Instruction) -> None:
        kind, places, value = _vector(it.kind), self._addresses(it), self._wide(it.operands[0])
        if len(places) == 1:
            place = f"ptr {places[0]}, align {BYTES[it.kind]}"
            if self._mask != _ALL:  # Volatile, or it becomes a masked store: slow on AMD.
                old = self._new(f"load volatile {kind}, {place}")
                value = self._select(self._mask, kind, value, old)
            self._lines.append(f"store {kind} {value}, {place}")
            return
        for lane, place in enumerate(places):
            entry = self._new(f"extractelement {kind} {value}, i32 {lane}")
            self._store(it.kind, entry, place, _ALL)

    def _addresses(self, it: Instruction) -> list[str]:
        """One for all the lanes if they agree on the entry, and otherwise one for each.

        Neighbouring entries, as in a row of a table, share the work of finding each lane's.
        """
        offset = it.operands[-1]
        array = self._arrays[offset.value]
        if not self._varies(offset.value):
            return [self._moved(array, self._new(f"mul i64 {self._value(offset.value)}, LANES"))]
        terms, long = self._terms(offset.value), _vector("i64")
        near = terms["1"] % SPARE_BYTES
        terms["1"] -= near
        key = frozenset(terms.items())
        if key not in self._places:
            start = self._new(f"sub {long} {self._wide(offset)}, splat (i64 {near})")
            start = self._select(self._mask, long, start, f"splat (i64 {-SPARE_BYTES})")
            start = self._new(f"mul {long} {start}, splat (i64 LANES)")
            starts = (
                self._new(f"extractelement {long} {start}, i32 {k}") for k in range(self._lanes)
            )
            self._places[key] = [self._moved(array, start) for start in starts]
        return [
            self._moved(place, str(near * self._lanes + lane * BYTES[it.kind]))
            for lane, place in enumerate(self._places[key])
        ]

    def _terms(self, value: str) -> Terms:
        if value.lstrip("-").isdigit():
            return Counter({"1": int(value)})
        it = self._made_by.get(value)
        if it is not None and it.operation == "add":
            terms = self._terms(it.operands[0].value)
            terms.update(self._terms(it.operands[1].value))
            return terms
        if it is not None and it.operation in ("mul", "shl") and it.operands[1].value.isdigit():
            by = int(it.operands[1].value)
            by = by if it.operation == "mul" else 2**by
            return Counter({k: by * v for k, v in self._terms(it.operands[0].value).items()})
        return Counter([value])

    def _varies(self, value: str) -> bool:
        return value in self._flow.varying

    def _kind(self, it: Instruction) -> str:
        return _vector(it.kind) if self._varies(it.name) else it.kind

    def _value(self, value: str) -> str:
        if self._arrays.get(value) == value:
            return "0"
        if (home := self._home.get(value, self._label)) == self._label:
            return value
        kind = self._kind(self._made_by[value])
        return self._new(f"load {kind}, ptr {self._slot(value, 'kept', kind, home)}")

    def _wide(self, operand: Operand) -> str:
        kind, value = _vector(operand.kind), self._value(operand.value)
        if self._varies(operand.value):
            return value
        if not value.startswith("%"):
            return f"splat ({operand.kind} {value})"
        first = self._new(f"insertelement {kind} poison, {operand.kind} {value}, i32 0")
        return self._new(
            f"shufflevector {kind} {first}, {kind} poison, {_vector('i32')} zeroinitializer"
        )

    def _where(self, condition: str, side: str) -> str:
        """The lanes of this block in which ``condition`` is that."""
        wide = self._wide(Operand("i1", condition))
        chosen = self._new(f"icmp eq {_MASK} {wide}, splat (i1 {side})")
        return self._select(self._mask, _MASK, chosen, "zeroinitializer")

    def _any(self, lanes: str) -> str:
        return self._new(f"bitcast {_MASK} {lanes} to iLANES")

    def _go_on_if(self, bits: str, relation: str, otherwise: str) -> None:
        test, onward = self._new(f"icmp {relation} iLANES {bits}, 0"), next(self._fresh)
        self._lines += [f"br i1 {test}, label {onward}, label {otherwise}", f"{onward[1:]}:"]

    def _select(self, lanes: str, kind: str, chosen: str, other: str) -> str:
        if lanes == _ALL:
            return chosen
        return self._new(f"select {_MASK} {lanes}, {kind} {chosen}, {kind} {other}")

    def _store(self, kind: str, value: str, place: str, lanes: str) -> None:
        if lanes != _ALL:
            value = self._select(lanes, kind, value, self._new(f"load {kind}, ptr {place}"))
        self._lines.append(f"store {kind} {value}, ptr {place}")

    def _moved(self, pointer: str, by: str) -> str:
        return self._new(f"getelementptr i8, ptr {pointer}, i64 {by}")

    def _slot(self, name: str, purpose: str, kind: str, label: str) -> str:
        self._slots[slot := f"{name}${purpose}"] = kind, label
        return slot

    def _new(self, text: str) -> str:
        self._lines.append(f"{(name := next(self._fresh))} = {text}")
        return name


def _vector(kind: str) -> str:
    return f"<LANES x {kind}>"
